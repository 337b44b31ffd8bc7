"""Skip lists in a Wan transformer of diffusers."""

import copy
import math
import pickle

import pytest
import torch

pytest.importorskip("diffusers")

from attn_mlir.compat.diffusers import enable_skip_lists
from calls import Recorder, assert_same, each_device, op_names
from wan import TIMESTEPS, generate, prompt, small_wan


@pytest.fixture(autouse=True)
def _exact_convolutions(monkeypatch):
    monkeypatch.setattr(torch.backends.cudnn, "allow_tf32", False)


def skipping(device, **options):
    model = small_wan(device)
    return model, enable_skip_lists(model, **{"threshold": -2.0, **options})


@pytest.mark.parametrize("fused", [False, True], ids=["apart", "fused"])
@each_device
def test_with_nothing_skipped_it_is_the_models_own_attention(device, fused):
    model, inputs = small_wan(device), prompt(device, 1)
    if fused:
        model.fuse_qkv_projections()
    expected = generate(model, inputs)
    handle = enable_skip_lists(model, threshold=-math.inf, dense_steps=1)
    with Recorder() as recorder:
        torch.testing.assert_close(generate(model, inputs), expected, atol=2e-5, rtol=0)
    assert op_names(recorder) == ["dense"] * 2 + ["skip_list"] * 6
    assert handle.sparsity() == 0

    handle.remove()
    assert_same(generate(model, inputs), expected)


@each_device
def test_guidance_branches_stay_apart(device):
    prompts = prompt(device, 1), prompt(device, 2)
    model, handle = skipping(device)
    together = generate(model, *prompts)
    assert handle.sparsity() > 0.1
    for branch, inputs in enumerate(prompts):
        alone = generate(skipping(device)[0], inputs)
        assert_same([step[branch] for step in together], [step[0] for step in alone])
    unskipped = generate(small_wan(device), prompts[1])
    assert not torch.allclose(together[-1][1], unskipped[-1][0], atol=1e-3)


class Cancelled(Exception):
    pass


def cancel(*_):
    raise Cancelled


@pytest.mark.parametrize("steps", [0, 2])
@pytest.mark.parametrize("mid_call", [False, True], ids=["between_calls", "mid_call"])
@each_device
def test_a_generation_after_an_aborted_one_is_fresh(device, steps, mid_call):
    prompts = prompt(device, 1), prompt(device, 2)
    model, handle = skipping(device, dense_steps=0)
    other = prompt(device, 3), prompt(device, 4)
    generate(model, *other, timesteps=TIMESTEPS[: steps + (not mid_call)])
    if mid_call:
        hook = model.blocks[1].register_forward_pre_hook(cancel)
        with pytest.raises(Cancelled):
            generate(model, *other, timesteps=TIMESTEPS[steps:])
        hook.remove()
    elif steps == 0:
        handle.reset()  # Nothing else tells a repeated first timestep from one more branch.
    assert_same(generate(model, *prompts), generate(skipping(device, dense_steps=0)[0], *prompts))


def test_a_copy_has_lists_of_its_own():
    (model, handle), inputs = skipping("cpu"), prompt("cpu", 1)
    found = generate(copy.deepcopy(model), inputs)
    assert handle.sparsity() == 0
    assert_same(found, generate(model, inputs))


def test_neither_the_model_nor_a_part_is_pickled_until_the_lists_are_removed():
    (model, handle), inputs = skipping("cpu"), prompt("cpu", 1)
    for value in model, model.blocks[0], handle:
        with pytest.raises(TypeError, match=r"cannot be pickled; call remove\(\)"):
            pickle.dumps(value)
    assert list(model.state_dict()) == list(small_wan().state_dict())
    handle.remove()
    data = pickle.dumps(model)
    assert b"attn_mlir" not in data
    assert_same(generate(pickle.loads(data), inputs), generate(model, inputs))


def test_a_refused_timestep_loses_nothing():
    (model, _), inputs = skipping("cpu"), prompt("cpu", 1)
    expected = generate(model, inputs)
    with pytest.raises(ValueError, match="timestep must be a number, got nan"):
        generate(model, inputs, timesteps=[math.nan])
    assert_same(generate(model, inputs), expected)


def test_errors():
    model, _ = skipping("cpu")
    with pytest.raises(ValueError, match="already has skip lists"):
        enable_skip_lists(model)
    with pytest.raises(ValueError, match="must be a Wan transformer, got a Linear"):
        enable_skip_lists(torch.nn.Linear(1, 1))
    with pytest.raises(ValueError, match="dense_steps must be at least 0"):
        enable_skip_lists(small_wan(), dense_steps=-1)
    latents, text = prompt("cpu", 1)
    with pytest.raises(RuntimeError, match=r"must run inside model\(...\)"):
        model.forward(latents, torch.ones(1), text)
