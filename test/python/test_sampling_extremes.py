"""Sizes, layouts and values of kinds that have broken other kernels that sample."""

import pytest
import torch
from torch.utils._pytree import tree_leaves

from calls import deterministic
from checks import assert_same_bits
from inputs import FP32, LAYOUTS, cases, far_apart
from sampling_checks import DEFORMABLE, POINTS, assert_right, each_sampler, emulated_once
from sampling_inputs import cloud, maps, out_grad, stored, values_in

pytestmark = emulated_once

each_form = cases("form", ["default", "deterministic"])


def with_each_batched(arguments, function):
    return {
        name: function(x) if torch.is_tensor(x) and x.ndim > 2 else x
        for name, x in arguments.items()
    }


@pytest.mark.memcheck
@pytest.mark.parametrize("axis", ["batch", "queries", "heads", "points"])
@each_sampler
@each_form
def test_empty_axes(device, sampler, form, axis):
    arguments = sampler.make(device, **{axis: 0})
    dout = out_grad(arguments)
    out, grads = sampler.found(arguments, dout)
    torch.testing.assert_close(out, torch.zeros_like(dout), atol=0, rtol=0)
    for name in sampler.variables:
        torch.testing.assert_close(grads[name], torch.zeros_like(arguments[name]), atol=0, rtol=0)


@pytest.mark.memcheck
@each_sampler
@each_form
def test_nan_in_rows_that_no_tap_reads(device, sampler, form):
    """Among them are the rows where a tap just off its map would land."""
    arguments = sampler.make(device, queries=3)
    dout = out_grad(arguments)
    expected = sampler.expected(arguments, dout)
    unread = ~sampler.rows_read(arguments, dout)
    assert unread[:, 0].any()
    values_in(arguments)[unread.to(device)] = torch.nan
    assert_right(sampler.found(arguments, dout), expected, arguments)


@each_sampler
@each_form
def test_gradient_with_all_strides_zero(device, sampler, form):
    """The backward of a sum makes one."""
    arguments = sampler.make(device)
    dout = out_grad(arguments)
    sampler.check(arguments, dout.new_ones(()).expand_as(dout))


@pytest.mark.memcheck
@each_sampler
@cases(
    "layout form",
    [(layout, "deterministic") for layout in ("heads_last", "transposed", "offset_1")],
    wide=[(layout, "default") for layout in LAYOUTS],
)
def test_layouts(device, sampler, layout, form):
    """Every tensor has the layout, the result's gradient too."""
    arguments = sampler.make(device)
    dout = out_grad(arguments)
    others = with_each_batched(arguments, lambda x: stored(LAYOUTS[layout], x))
    found, plain = sampler.check(others, LAYOUTS[layout](dout)), sampler.found(arguments, dout)
    compared = slice(None if torch.are_deterministic_algorithms_enabled() else 1)
    for x, y in zip(tree_leaves(found)[compared], tree_leaves(plain)[compared], strict=True):
        assert_same_bits(x.contiguous(), y.contiguous())


@pytest.mark.parametrize("axis", range(3), ids=["batch", "tokens", "heads"])
def test_broadcast_samples(device, axis):
    """Each copy gets its own gradient, which autograd then sums."""
    arguments = maps(device)
    for name in DEFORMABLE.variables[axis == 1 :]:
        arguments[name] = arguments[name].narrow(axis, 0, 1).expand_as(arguments[name])
    DEFORMABLE.check(arguments)


def test_positions_that_the_batch_shares(device):
    arguments = cloud(device)
    for name in ("query_pos", "key_pos"):
        arguments[name] = arguments[name][:1].expand_as(arguments[name])
    POINTS.check(arguments)


@pytest.mark.too_large_to_emulate
@cases(
    "batch heads form",
    [(65_536, 1, "default")],
    wide=[(65_536, 1, "deterministic"), (1, 65_536, "default"), (1, 65_536, "deterministic")],
)
def test_more_heads_than_a_grid_axis_holds(device, form, batch, heads):
    sizes = {"batch": batch, "heads": heads, "queries": 1}
    DEFORMABLE.check(maps(device, FP32, 1, shapes=[(2, 3)], points=1, **sizes))
    POINTS.check(cloud(device, FP32, 1, grid=(1, 1), keys=5, points=2, **sizes), constant=["tau"])


@pytest.mark.usefixtures("takes_gigabytes")
@each_sampler
def test_batch_stride_of_2_to_the_30(device, sampler):
    arguments = sampler.make(device, batch=3)
    arguments[sampler.variables[0]], dout = far_apart(values_in(arguments), out_grad(arguments))
    sampler.check(arguments, dout)
    # Any earlier, and PyTorch would fill the gaps.
    with deterministic():
        sampler.check(arguments, dout)


@pytest.mark.usefixtures("takes_gigabytes")
@each_form
def test_values_past_2_to_the_31_elements(device, form):
    """Every batch is the same, and the last is compared."""
    if device == "cpu":
        pytest.skip("too large for the CPU")
    if torch.cuda.mem_get_info()[0] < 24 * 2**30:
        pytest.skip("needs 24 GiB on the GPU")
    arguments = maps(device, channels=256, shapes=[(32, 32)], batch=1, heads=8)
    dout = out_grad(arguments)

    def repeated(x):
        return x.expand(1025, *x.shape[1:]).contiguous()

    out, grads = DEFORMABLE.found(with_each_batched(arguments, repeated), repeated(dout))
    assert grads["value"].numel() > 2**31
    last = out[-1:], with_each_batched(grads, lambda x: x[-1:])
    assert_right(last, DEFORMABLE.expected(arguments, dout), arguments)
