"""`neighborhood` and its gradients, over types, windows, sizes and options."""

import math

import pytest
import torch

import attn_mlir
from checks import assert_same_bits
from inputs import BF16, FP16, FP32, cases
from neighborhood_checks import GRID, check_visible_keys, grads_for
from neighborhood_inputs import image, on_grid

VIDEO = {
    "kernel_size": (3, 6, 5),
    "stride": (2, 3, 5),
    "dilation": (1, 1, 2),
    "causal": (True, False, False),
}


@pytest.mark.memcheck
@pytest.mark.parametrize("grid", [(7, 8), (19, 21), (8, 70), (41, 9)], ids=str)
@cases("dtype", [BF16], wide=[FP32])
def test_an_image_with_every_option_but_a_stride(device, dtype, grid):
    GRID.check(image(device, dtype, grid))


@pytest.mark.memcheck
def test_a_video_with_strides(device):
    for grid in (3, 6, 10), (5, 11, 13):
        GRID.check(on_grid(device, FP16, grid, heads=1, dim=64, **VIDEO))
    check_visible_keys(device, FP16, (7, 19, 23), dim=64, **VIDEO)


@pytest.mark.wide
@cases("dtype stride causal", [(BF16, 1, False), (FP16, 7, True), (FP32, 50, False)])
def test_a_sequence_with_a_window_of_several_tiles(device, dtype, stride, causal):
    window = {"kernel_size": 300, "stride": stride, "dilation": 2, "causal": causal}
    for length in 600, 1111:
        GRID.check(on_grid(device, dtype, [length], heads=1, dim=128, **window))
    check_visible_keys(device, dtype, [901], dim=128, **window)


@pytest.mark.wide
@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("kernel_size", "stride", "grids"),
    [
        (40, 1, [(45, 51)]),
        (32, 16, [(48, 48), (41, 55)]),
        ((6, 16, 16), (4, 8, 8), [(8, 16, 24), (7, 19, 17)]),
    ],
    ids=["sliding", "tiled", "video"],
)
def test_windows_that_hold_whole_tiles(device, kernel_size, stride, grids):
    """Some tiles need no mask, and with such strides none may."""
    window = {"kernel_size": kernel_size, "stride": stride}
    for grid in grids:
        GRID.check(on_grid(device, BF16, grid, heads=1, dim=128, **window))
        check_visible_keys(device, BF16, [2 * side for side in grid], dim=128, **window)


@pytest.mark.wide
@cases("dilation bias_dtype", [(1, None), (3, BF16)])
def test_a_small_window_as_in_training(device, dilation, bias_dtype):
    """Through out alone. Asking for neither a gradient nor lse changes no bit."""
    window = {"kernel_size": 7, "dilation": dilation}
    arguments = on_grid(device, BF16, (23, 28), batch=2, bias_dtype=bias_dtype, **window)
    GRID.check(arguments, grads_for(arguments, ["out"]))
    assert_same_bits(attn_mlir.neighborhood(**arguments), GRID.op(**arguments)[0])


@pytest.mark.parametrize(("heads", "key_heads"), [(1, 1), (4, 1), (6, 2)])
def test_heads(device, heads, key_heads):
    GRID.check(image(device, grid=(9, 10), batch=2, heads=heads, key_heads=key_heads))


@pytest.mark.parametrize("extra", [0, 1, 200])
def test_numbers_of_extra_keys(device, extra):
    GRID.check(image(device, grid=(9, 17), extra=extra))


def test_a_bias_of_minus_infinity_hides_keys(device):
    """Only the key to the left is left. The first column has none, so its rows are empty."""
    arguments = image(device, grid=(9, 10), extra=0)
    arguments["position_bias"][:] = -math.inf
    arguments["position_bias"][:, 6, 2] = 0
    GRID.check(arguments)
    out, lse = GRID.op(**arguments)
    torch.testing.assert_close(out[:, :, 2:], arguments["v"][:, :, :-2])
    assert not out[:, :, :2].any()
    assert (lse[:, :, :2] == -math.inf).all()


def test_the_bias_is_read_only_where_a_key_can_lie(device):
    """On the causal axis, no key lies after its query."""
    arguments = image(device, grid=(9, 10))
    arguments["position_bias"][:, :, 4:] = math.nan
    assert not GRID.check(arguments)["position_bias"][:, :, 4:].any()


def test_axes_that_are_not_stored_in_order(device):
    arguments = image(device, grid=(9, 10))
    for store in (
        lambda x: x.transpose(1, 2).contiguous().transpose(1, 2),
        lambda x: torch.cat([x, torch.full_like(x, math.nan)], 2)[:, :, :10],
    ):
        stored = arguments | {name: store(arguments[name]) for name in "qkv"}
        GRID.check(stored)
        assert_same_bits(GRID.op(**stored)[0], GRID.op(**arguments)[0])


@pytest.mark.parametrize("order", [(0, 1, 2, 3, 4), (0, 3, 1, 2, 4), (0, 3, 4, 1, 2)], ids=str)
def test_the_output_has_the_order_of_q(device, order):
    arguments = image(device, grid=(9, 10), batch=2)
    q = arguments["q"].permute(order).contiguous().movedim(tuple(range(5)), order)
    assert GRID.op(**arguments | {"q": q})[0].stride() == q.stride()


@pytest.mark.too_large_to_emulate
def test_more_tiles_than_multiprocessors(device):
    GRID.check(image(device, grid=(9, 17), batch=10, heads=16, key_heads=8))
