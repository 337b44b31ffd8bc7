"""Where the random ops get their seed, and that they behave as PyTorch's own do."""

import pytest
import torch
from torch.utils.checkpoint import checkpoint

import attn_mlir
from attn_mlir import _loader
from calls import (
    assert_same,
    both_passes,
    each_device,
    every_random_op,
    forget_modules,
    qkv,
    require_gradients,
)

pytestmark = pytest.mark.usefixtures("_repeatable")


def generator_state(device):
    return torch.cuda.get_rng_state() if device == "cuda" else torch.get_rng_state()


@each_device
@every_random_op
@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
def test_each_call_draws_and_manual_seed_repeats_the_draws(op, is_compiled, device):
    def twice(q, k, v):
        return op(q, k, v), op(q, k, v)

    function = torch.compile(twice, fullgraph=True, backend="aot_eager") if is_compiled else twice
    arguments = qkv(device)
    torch.manual_seed(1)
    first, second = both_passes(function, arguments), both_passes(function, arguments)
    outs = torch.stack([*first[0], *second[0]])
    assert len(outs.flatten(1).float().cpu().sum(1).unique()) == 4
    torch.manual_seed(1)
    assert_same(both_passes(twice, arguments), first)


@each_device
@every_random_op
@pytest.mark.parametrize("seed", [0, -1, -(2**63), 2**63 - 1])
def test_a_number_and_a_tensor_are_the_same_seed_and_draw_nothing(op, seed, device):
    arguments = qkv(device, length=20)
    before = generator_state(device)
    expected = both_passes(op, {**arguments, "seed": seed})
    tensor = torch.tensor(seed, device=device)
    assert_same(both_passes(op, {**arguments, "seed": tensor}), expected)
    assert torch.equal(generator_state(device), before)


@every_random_op
def test_one_module_serves_every_kind_of_seed(op, monkeypatch):
    forget_modules(monkeypatch)
    for seed in None, 1, -2, torch.tensor(3):
        both_passes(op, {**qkv("cpu", length=4), "seed": seed})
    assert len(_loader._modules) == 2


@pytest.mark.parametrize(("op", "off"), [(attn_mlir.gumbel, "noise"), (attn_mlir.dense, "dropout")])
def test_without_randomness_nothing_is_drawn_and_the_module_has_no_seed(op, off, monkeypatch):
    forget_modules(monkeypatch)
    arguments = {**qkv("cpu", length=4), off: 0}
    before = generator_state("cpu")
    assert_same(op(**arguments), op(**arguments, seed=5))
    assert torch.equal(generator_state("cpu"), before)
    [(source, _)] = _loader._modules
    assert b"seed" not in source


@each_device
@every_random_op
@pytest.mark.parametrize("reentrant", [False, True], ids=["hooks", "reentrant"])
def test_checkpointing_changes_no_gradient(op, reentrant, device):
    variables = require_gradients(qkv(device))

    def gradients(function):
        torch.manual_seed(1)
        out = function(*variables)
        torch.rand(1, device=device)  # Later layers move the generator on.
        out.backward(out.detach())
        found = [variable.grad for variable in variables]
        for variable in variables:
            variable.grad = None
        return out, found

    expected = gradients(op)
    assert_same(gradients(lambda *qkv: checkpoint(op, *qkv, use_reentrant=reentrant)), expected)


@each_device
def test_a_compiled_checkpoint_recomputes_the_same_choices(device):
    def layer(q, k, v):
        return checkpoint(attn_mlir.gumbel, q, k, v, return_index=True, use_reentrant=False)

    q, k, v = require_gradients(qkv(device))
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    out, index = compiled(q, k, v)
    [dv] = torch.autograd.grad(out, v, torch.ones_like(out))
    # With these gradients, dv counts how often each key was chosen.
    counts = (index[..., None] == torch.arange(v.shape[2], device=device)).sum(2)
    assert torch.equal(dv[..., 0].long(), counts)


@each_device
def test_noise_is_made_on_the_named_device_or_else_the_seeds(device):
    shape, seed = (1, 2, 3, 4), torch.tensor(5)
    expected = attn_mlir.gumbel_noise(seed.to(device), shape)
    assert expected.device.type == device
    assert_same(attn_mlir.gumbel_noise(seed, shape, device=device), expected)
    assert_same(attn_mlir.gumbel_noise(5, shape, device=device), expected)
    with torch.device(device):
        assert_same(attn_mlir.gumbel_noise(5, shape), expected)
