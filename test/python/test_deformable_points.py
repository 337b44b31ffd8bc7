"""`deformable_points` and its five gradients."""

import pytest
import torch

import attn_mlir
import sampling_reference
from checks import assert_same_bits
from inputs import BF16, FP16, FP32, cases
from sampling_checks import POINTS, emulated_once
from sampling_inputs import cloud, make_hostile

pytestmark = emulated_once

check = POINTS.check

I16, I32, I64 = torch.int16, torch.int32, torch.int64


@cases(
    "dtype channels sample_dtype position_dtype form",
    [
        (BF16, 32, FP32, FP32, "default"),
        (FP32, 24, FP32, FP32, "default"),
        (FP16, 71, FP16, I32, "deterministic"),
    ],
    wide=[
        (FP16, 64, FP16, FP16, "default"),
        (FP16, 64, FP32, I16, "deterministic"),
        (BF16, 30, BF16, BF16, "default"),
        (BF16, 256, FP32, I64, "deterministic"),
        (FP32, 1, FP32, FP32, "deterministic"),
        (FP32, 256, FP32, I32, "default"),
    ],
)
def test_types_and_channels(device, dtype, channels, sample_dtype, position_dtype, form):
    check(cloud(device, dtype, channels, sample_dtype=sample_dtype, position_dtype=position_dtype))


@pytest.mark.parametrize("points", [1, 2, 3, 8, 33])
def test_points(device, points):
    check(cloud(device, FP32, 24, points=points))


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("grid", "keys", "queries", "heads"),
    [((1, 1), 4, 1, 1), ((1, 17), 9, 257, 1), ((17, 1), 9, 33, 6), ((32, 32), 200, 50, 2)],
    ids=str,
)
def test_sizes(device, grid, keys, queries, heads):
    check(cloud(device, grid=grid, keys=keys, queries=queries, heads=heads))


def test_samples_exactly_on_keys(device):
    arguments = cloud(device, FP32, 24)
    targets = arguments["key_pos"][:, torch.randint(30, (19, 3, 4))]
    arguments["offsets"] = targets - arguments["query_pos"][:, :, None, None]
    check(arguments)


def test_samples_off_the_grid_on_every_side(device):
    arguments = cloud(device, FP32, 24)
    arguments["offsets"] += torch.tensor([[12, 0], [-12, 0], [0, 9], [-12, -9]], device=device)
    check(arguments)


def test_halves_round_up_for_samples_and_to_even_for_keys(device):
    arguments = cloud(device, FP32, 24)
    for name in ("query_pos", "key_pos", "offsets"):
        arguments[name] = (2 * arguments[name]).round() / 2
    check(arguments)


@pytest.mark.parametrize("tau", [-2.0, -1e-7, 1e-3, 8.0])
def test_tau(device, tau):
    arguments = cloud(device, FP32, 24)
    out, grads = check(arguments | {"tau": torch.tensor(tau, device=device)})
    assert (grads["tau"] == 0) == (tau < 0)
    assert_same_bits(POINTS.op(**arguments | {"tau": tau}), out)


def test_tau_of_zero(device):
    """Its own gradient has a jump here."""
    check(cloud(device, FP32, 24) | {"tau": torch.zeros((), device=device)}, constant=["tau"])


def test_scores_far_from_zero(device):
    """Each exponential overflows or vanishes unless the largest score is taken off first."""
    arguments = cloud(device) | {"tau": torch.tensor(300.0, device=device)}
    arguments["logits"] += 1000 * torch.randn(2, 19, 3, 1).to(device)
    arguments["logits"][:, :, 0, 1] = -torch.inf
    check(arguments)


@pytest.mark.parametrize("variable", POINTS.variables)
def test_one_gradient_alone(device, variable):
    check(cloud(device), constant=set(POINTS.variables) - {variable})


def test_key_positions_are_constants(device):
    arguments = cloud(device)
    key_pos = arguments["key_pos"].requires_grad_()
    arguments["values"].requires_grad_()
    attn_mlir.deformable_points(**arguments).sum().backward()
    assert key_pos.grad is None or not key_pos.grad.any()


def test_a_table_of_the_rounded_keys_changes_no_bit(device):
    arguments = cloud(device)
    cells = arguments["key_pos"].round().clamp_min(0).minimum(torch.tensor([9, 6], device=device))
    nearest = attn_mlir.nearest4(cells.int(), (7, 10))
    assert_same_bits(check(arguments | {"nearest": nearest})[0], POINTS.op(**arguments))


@pytest.mark.memcheck
@cases("form", ["default", "deterministic"])
def test_entries_of_a_table_are_clamped(device, form):
    nearest = torch.randint(-5, 35, (2, 70, 4), dtype=I32)
    nearest[:, ::3, 0], nearest[:, ::4, 2] = -(2**31), 2**31 - 1
    check(cloud(device) | {"nearest": nearest.to(device)})


@pytest.mark.memcheck
@pytest.mark.parametrize("name", ["offsets", "query_pos"])
@cases("dtype channels form", [(FP32, 24, "default"), (BF16, 32, "deterministic")])
def test_hostile_samples_add_nothing(device, dtype, channels, form, name):
    arguments = cloud(device, dtype, channels)
    make_hostile(arguments[name])
    _, grads = check(arguments)
    assert not grads[name][~(arguments[name].abs() < 100).all(-1)].any()


@pytest.mark.memcheck
@cases("form", ["default", "deterministic"])
def test_samples_that_meet_a_hostile_key_add_nothing(device, form):
    arguments = cloud(device, keys=200)
    nearest = sampling_reference.nearest4(arguments["key_pos"].round(), (7, 10))
    make_hostile(arguments["key_pos"])
    check(arguments)
    check(arguments | {"nearest": nearest.to(device)})
