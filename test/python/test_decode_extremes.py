"""Extreme values and sizes for `decode`, and lengths and page tables that hold anything."""

import math

import pytest
import torch

import reference
from checks import assert_close
from inputs import far_apart, plant
from serving_checks import cache, check_decode, in_pages, int32, with_transposed_v

INT32_ENDS = [-(2**31), 2**31 - 1]


@pytest.mark.memcheck
@pytest.mark.parametrize(
    "store", [dict, with_transposed_v, lambda x: in_pages(x, 48)], ids=["plain", "v_t", "paged"]
)
def test_lengths_are_clamped(device, store):
    lengths = [-1, 97, 2**16 + 5, 2**30, *INT32_ENDS]
    check_decode(store(cache(device, lengths, 96, tokens=3)), splits=2)


@pytest.mark.memcheck
@pytest.mark.parametrize("page", [16, 128])
def test_a_page_out_of_range_is_masked(device, page):
    """The pages that clamping would reach are NaN, and some numbers wrap to an offset of 0."""
    arguments = in_pages(cache(device, [8 * page - 3] * 4, 8 * page, tokens=2), page)
    table = arguments["page_table"]
    missing = int32(device, [-1, len(arguments["k"]), 2**20, 2**25, 2**28, -(2**28), *INT32_ENDS])
    table[0] = missing
    table[1, ::2] = missing[::2]
    table[2, 1::2] = missing[1::2]
    table[3, :7] = missing[:7]
    _, lse = check_decode(arguments, splits=3)
    assert (lse[0] == -math.inf).all()


@pytest.mark.memcheck
@pytest.mark.parametrize(
    "view",
    [
        lambda x: x.T.contiguous().T,
        lambda x: x.repeat_interleave(3, 1)[:, 2::3],
        lambda x: x[:1].clone().expand_as(x),
    ],
    ids=["transposed", "sliced", "broadcast"],
)
def test_a_table_may_have_any_strides(device, view):
    arguments = in_pages(cache(device, [250] * 3, 256), 16)
    check_decode(arguments | {"page_table": view(arguments["page_table"])}, splits=2)


@pytest.mark.memcheck
def test_a_table_holds_anything_past_the_length(device):
    arguments = in_pages(cache(device, [40, 64, 0], 256), 16)
    arguments["page_table"][:, 4:] = torch.randint(*INT32_ENDS, (3, 12))
    arguments["page_table"][:, 5] = 0
    check_decode(arguments, splits=2)


@pytest.mark.memcheck
def test_empty_axes(device):
    check_decode(cache(device, [], 64), splits=2)
    check_decode(cache(device, [0, 5], 0), splits=2)
    paged = in_pages(cache(device, [0, 20], 32), 16)
    check_decode(paged | {"page_table": paged["page_table"][:, :0]}, splits=2)
    check_decode(paged | {name: paged[name][:0] for name in "kv"}, splits=2)


@pytest.mark.parametrize("dim", [48, 80])
def test_head_sizes_that_are_no_power_of_two(device: str, dim: int) -> None:
    """The channels that follow each row in memory are NaN."""
    arguments = cache(device, [130, 0, 67], 130, tokens=3, dim=dim)
    for name in "qkv":
        padded = torch.nn.functional.pad(arguments[name], (0, 128 - dim), value=math.nan)
        arguments[name] = padded[..., :dim]
    check_decode(arguments, splits=2)


@pytest.mark.parametrize("key", [-32, 32])
def test_equal_scores_far_from_zero(device, key):
    arguments = cache(device, [200], 200)
    arguments["q"].fill_(32)
    arguments["k"].fill_(key)
    out, _ = check_decode(arguments, splits=5)
    assert_close(out[:, ::4], reference.exact(arguments["v"]).mean(2, keepdim=True))


@pytest.mark.parametrize("rise", [30.0, 900.0, -900.0])
@pytest.mark.parametrize("splits", [1, 4])
def test_maximum_moves_along_the_keys(device, rise, splits):
    arguments = cache(device, [1000], 1000)
    ramp = torch.linspace(0, rise, 1000)[None]
    plant(arguments["q"], arguments["k"], ramp - ramp.max(), columns=1)
    check_decode(arguments, splits=splits)


def test_new_tokens_are_causal_among_themselves(device):
    """With equal scores, the softmax's sum counts the visible keys."""
    _, lse = check_decode(cache(device, [66, 2], 70, tokens=4), scale=0.0, splits=2)
    assert lse[:, 0].exp().round().tolist() == [[63, 64, 65, 66], [0, 0, 1, 2]]


@pytest.mark.too_large_to_emulate
def test_the_most_splits(device):
    check_decode(cache(device, [300], 300, heads=1, key_heads=1), splits=4096)


@pytest.mark.gpu
@pytest.mark.parametrize(("batch", "heads"), [(65_536, 1), (1, 65_536)])
def test_more_heads_than_a_grid_axis_holds(batch, heads):
    check_decode(cache("cuda", [2] * batch, 2, heads=heads, key_heads=heads), splits=2)


@pytest.mark.usefixtures("takes_gigabytes")
def test_batches_or_pages_2_to_the_30_apart(device):
    arguments = cache(device, [80, 64, 17], 80)
    arguments |= zip("qkv", far_apart(*(arguments[name] for name in "qkv")), strict=True)
    check_decode(arguments, splits=2)
    check_decode(arguments, page_table=int32(device, [[0], [1], [2]]), splits=2)
