"""Small models of transformers, and their comparison with and without our attention."""

import copy

import pytest
import torch

from calls import Recorder, op_names
from gradients import GRADIENT_BOUND
from inputs import BF16, FP32
from places import RUNS_WIDE

transformers = pytest.importorskip("transformers")

VOCABULARY = 97

# Heads of 32, as in the other tests of compat, whose kernels these then share. With the usual small
# weights attention is nearly uniform, and a wrong score would not show.
_SIZES = {
    "vocab_size": VOCABULARY,
    "hidden_size": 128,
    "intermediate_size": 64,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "head_dim": 32,
    "initializer_range": 0.1,
    "pad_token_id": 0,
    "bos_token_id": None,
    "eos_token_id": None,
}


def wide(*values, **options):
    """A case that compiles more kernels."""
    runs = RUNS_WIDE or torch.cuda.is_available()
    skip = pytest.mark.skipif(not runs, reason="needs a GPU or ATTN_TEST_WIDE=1")
    return pytest.param(*values, marks=skip, **options)


def small(kind, auto="AutoModelForCausalLM", **options):
    """With its own eager attention, in float32."""
    config = transformers.AutoConfig.for_model(kind, **_SIZES | options)
    model = getattr(transformers, auto).from_config(config, attn_implementation="eager")
    for layer in model.modules():
        if isinstance(layer, torch.nn.Dropout):
            layer.p = 0.0
    return model


def with_backend(model):
    ours = copy.deepcopy(model)
    ours.set_attn_implementation("attn_mlir")
    return ours


def tokens(device, length=24):
    return torch.randint(1, VOCABULARY, (3, length), generator=torch.Generator()).to(device)


def padding(device, side, length=24):
    """The attention_mask of three sequences."""
    places = torch.arange(length, device=device)
    right = places < torch.tensor([[length], [length - 7], [3]], device=device)
    sides = {"none": right | True, "right": right, "left": right.flip(1)}
    sides["holes"] = right & (places != 1)
    return sides[side].long()


def gradients(model, loss):
    """By name. Those of keys' biases are left out: a softmax ignores them, so they are rounding."""
    model.zero_grad()
    loss.backward()
    ignored = ("k_proj.bias", "key.bias")
    parameters = [(name, x) for name, x in model.named_parameters() if not name.endswith(ignored)]
    return {name: x.grad.clone() for name, x in parameters if x.grad is not None}


def distance(x, expected):
    assert x.shape == expected.shape
    return (x.double() - expected.double()).norm().item()


def assert_same(found, expected, theirs=None):
    """Each of some tensors by name. `theirs` shows how much a narrower type may lose."""
    assert found.keys() == expected.keys()
    for name, x in expected.items():
        lost = 0 if theirs is None else distance(theirs[name], x)
        assert distance(found[name], x) <= GRADIENT_BOUND[FP32] * x.norm().item() + 3 * lost, name


def check_backend(model, device, run):
    """`run` gives the same tensors with the backend, on a GPU in bfloat16. Returns its ops."""
    expected, theirs = run(model.to(device)), None
    if device == "cuda":
        theirs = run(model.to(BF16))
    with Recorder() as recorder:
        found = run(with_backend(model))
    assert_same(found, expected, theirs)
    return {name for name in op_names(recorder) if not name.endswith("_backward")}
