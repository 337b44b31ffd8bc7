"""The gradients of `skip_list`, for which the set of tiles is a constant."""

import math

import pytest
import torch

from gradients import check_skip_list_gradients, differentiate, result_grads, skip_list
from inputs import BF16, FP16, FP32, cases, each_direction, qkv, random_list, uniform_list

each_kernel = cases(
    "dtype dim form",
    [(BF16, 128, "default"), (FP32, 24, "default")],
    wide=[(FP16, 64, "default"), (BF16, 256, "default"), (BF16, 128, "deterministic")],
)


@pytest.mark.parametrize(("heads", "key_heads"), [(2, 2), (3, 1)])
@each_kernel
def test_random_lists(device, dtype, dim, form, heads, key_heads):
    """The heads of a group name different tiles of the keys that they share."""
    q, k, v = qkv(device, dtype, 270, 520, batch=1, heads=heads, key_heads=key_heads, dim=dim)
    check_skip_list_gradients(q, k, v, random_list(q, k, share=0.5))


@each_direction
def test_dropped_tiles_still_count(device, descending):
    """The gradients follow the list that was read, not the one that is written."""
    q, k, v = qkv(device, BF16, 130, 520, heads=1)
    read_list = random_list(q, k, descending=not descending)
    check_skip_list_gradients(q, k, v, read_list, descending=descending, threshold=math.inf)


@pytest.mark.memcheck
@each_kernel
def test_list_of_random_values(device, dtype, dim, form):
    """Ranges overlap, so a tile that is named twice must still count once."""
    q, k, v = qkv(device, dtype, 130, 520, heads=1, dim=dim)
    for low, high in [(-(2**15), 2**15), (-3, 9)]:
        read_list = torch.randint(low, high, (2, 1, 2, 7), dtype=torch.int16).to(device)
        check_skip_list_gradients(q, k, v, read_list)
    check_skip_list_gradients(q, k, v, uniform_list(q, k, [6, 0, 4, 2, 5, 3, 0]))


@each_kernel
def test_tiles_that_nothing_names(device, dtype, dim, form):
    """They are not read, and their gradients are zero. So are those of a row that names nothing."""
    q, k, v = qkv(device, dtype, 300, 600, batch=1, heads=1, dim=dim)
    read_list = uniform_list(q, k, [4, 1, 2, 3, 4])
    read_list[:, :, 1, 0] = 0
    grads = result_grads(q, v)
    expected = check_skip_list_gradients(q, k, v, read_list, grads=grads)

    for start in (0, 256, 512):
        k[:, :, start : start + 128] = v[:, :, start : start + 128] = math.nan
    _, found = differentiate(skip_list, {"q": q, "k": k, "v": v, "read_list": read_list}, grads)
    torch.testing.assert_close(found, expected)


def test_list_that_names_nothing(device):
    q, k, v = qkv(device, BF16, 130, 200)
    check_skip_list_gradients(q, k, v, uniform_list(q, k, [0]))


@pytest.mark.parametrize("scale", [0.0, -0.1])
def test_scale(device, scale):
    q, k, v = qkv(device, BF16, 130, 300, batch=1)
    check_skip_list_gradients(q, k, v, random_list(q, k), scale=scale)


@cases(
    "dtype dim tile form",
    [(FP16, 64, (256, 128), "default")],
    wide=[
        (BF16, 128, (128, 128), "default"),
        (BF16, 256, (128, 256), "default"),
        (BF16, 72, (256, 256), "deterministic"),
        (FP32, 24, (128, 256), "default"),
    ],
)
def test_causal_and_larger_tiles(device, dtype, dim, tile, form):
    """Through out alone. The lists also name tiles that `causal` hides."""
    q, k, v = qkv(device, dtype, 600, batch=1, key_heads=1, dim=dim)
    grads = result_grads(q, v, ["out"])
    read_list = random_list(q, k, tile=tile)
    check_skip_list_gradients(q, k, v, read_list, tile=tile, causal=True, grads=grads)


@pytest.mark.wide
@cases("dtype", [BF16, FP32])
def test_without_a_list(device, dtype):
    check_skip_list_gradients(*qkv(device, dtype, 200, 300, batch=1))


@pytest.mark.parametrize(("queries", "keys"), [(20, 40 * 128 - 5), (40 * 128 - 5, 130)])
def test_more_tiles_than_a_warp_has_lanes(device, queries, keys):
    q, k, v = qkv(device, BF16, queries, keys, batch=1, heads=1)
    check_skip_list_gradients(q, k, v, random_list(q, k))
