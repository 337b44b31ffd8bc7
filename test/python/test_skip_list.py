"""`skip_list`: the output over the tiles that a list names, and the list that it writes."""

import math

import pytest
import torch

import attn_mlir
import reference
from checks import assert_close, check_skip_list
from inputs import (
    FAINT,
    each_causality,
    each_direction,
    each_dtype,
    each_kernel_dtype,
    patchy_qkv,
    plant,
    qkv,
    random_list,
    uniform_list,
)

# Head size 256 leaves room for only part of a list's tile at a time.
each_tiling = pytest.mark.parametrize(
    ("dtype", "dim"),
    [(torch.bfloat16, 64), (torch.bfloat16, 128), (torch.bfloat16, 256), (torch.float32, 24)],
    ids=["bf16-64", "bf16-128", "bf16-256", "fp32-24"],
)


def noiseless_qkv(device, dtype, levels, *, rows=128, columns=128, **sizes):
    """Inputs whose scores are `levels`, up to the rounding of k."""
    queries, keys = levels.shape[-2] * rows, levels.shape[-1] * columns
    q, k, v = qkv(device, dtype, queries, keys, **{"batch": 1, "heads": 1, **sizes})
    plant(q.zero_(), k, levels, rows=rows, columns=columns)
    return q, k, v


def only_row(write_list):
    count, *values = write_list.flatten().tolist()
    assert set(values[count:]) == {-1}
    return [count, *values[:count]]


@each_dtype
def test_documented_example(device, dtype):
    q, k, v = qkv(device, dtype, 128, 1024, batch=1, heads=1)
    plant(q, k, FAINT * torch.tensor([[1, 1, 0, 0, 0, 1, 1, 0]]))
    _, upward = check_skip_list(q, k, v)
    assert only_row(upward) == [4, 0, 5, 7, 8]
    _, downward = check_skip_list(q, k, v, upward, descending=True)
    assert only_row(downward) == [4, 7, 6, 4, 1]


@pytest.mark.parametrize("length", [1, 127, 128, 256, 500, 512, 1024])
@each_direction
@each_causality
@each_dtype
def test_lengths(device, dtype, causal, descending, length):
    q, k, v = patchy_qkv(device, dtype, length, batch=1, heads=2 if length > 512 else 4)
    options = {"causal": causal, "descending": descending, "must_drop": length >= 500}
    check_skip_list(q, k, v, uniform_list(q, k), **options)


@pytest.mark.parametrize(("heads", "key_heads"), [(1, 1), (4, 4), (32, 32), (32, 8), (6, 1)])
@each_direction
@each_dtype
def test_heads(device, dtype, descending, heads, key_heads):
    q, k, v = patchy_qkv(device, dtype, 130, 700, batch=1, heads=heads, key_heads=key_heads)
    check_skip_list(q, k, v, random_list(q, k), descending=descending, must_drop=True)


@pytest.mark.parametrize("dim", [48, 64, 72, 256])
@pytest.mark.parametrize(
    ("dtype", "descending"),
    [
        (torch.bfloat16, False),
        (torch.bfloat16, True),
        (torch.float16, True),
        (torch.float32, False),
    ],
    ids=["bf16-up", "bf16-down", "fp16-down", "fp32-up"],
)
def test_head_sizes(device, dtype, descending, dim):
    q, k, v = patchy_qkv(device, dtype, 300, 900, batch=1, dim=dim)
    check_skip_list(q, k, v, random_list(q, k), descending=descending, must_drop=True)


@pytest.mark.parametrize(("dim", "value_dim"), [(20, 100), (192, 128), (256, 256)])
def test_causal_with_other_head_sizes(device, dim, value_dim):
    q, k, v = patchy_qkv(device, torch.bfloat16, 700, dim=dim, value_dim=value_dim)
    for descending in (False, True):
        options = {"causal": True, "descending": descending, "must_drop": True}
        check_skip_list(q, k, v, random_list(q, k), **options)


@pytest.mark.parametrize("list_descends", [False, True], ids=["list_up", "list_down"])
@each_direction
@each_causality
@each_dtype
def test_lists_with_several_ranges(device, dtype, causal, descending, list_descends):
    q, k, v = patchy_qkv(device, dtype, 900, batch=1)
    read_list = random_list(q, k, share=0.6, descending=list_descends)
    assert read_list[..., 0].max() >= 6
    check_skip_list(q, k, v, read_list, causal=causal, descending=descending, must_drop=True)


@pytest.mark.parametrize(
    "row",
    [
        pytest.param([6, 4, 6, 0, 2, 3, 4], id="out_of_order"),
        pytest.param([6, 0, 4, 2, 5, 3, 0], id="overlapping"),
        pytest.param([4, 2, 2, 4, 5], id="empty_range"),
        pytest.param([3, 0, 2, 4, 6], id="unpaired_value"),
        pytest.param([4, -32768, 1, 32767, 3], id="outside"),
        pytest.param([32767, 0, 1, 2, 3, 5, 6, 4], id="count_past_the_row"),
        pytest.param([-4, 0, 6], id="negative_count"),
        pytest.param([0, 0, 6], id="nothing"),
    ],
)
@each_direction
def test_only_the_set_matters(device, descending, row):
    q, k, v = patchy_qkv(device, torch.bfloat16, 200, 700)
    check_skip_list(q, k, v, uniform_list(q, k, row), descending=descending)


@each_dtype
def test_no_list_names_every_tile(device, dtype):
    q, k, v = patchy_qkv(device, dtype, 300, 500)
    results = check_skip_list(q, k, v, must_drop=True)
    for row in ([2, 0, 4], [2, 3, -1]):
        *same, _ = attn_mlir.skip_list(q, k, v, uniform_list(q, k, row), return_lse=True)
        torch.testing.assert_close(tuple(same), results, rtol=0, atol=0)


@each_kernel_dtype
def test_skipped_tiles_are_not_read(device, dtype):
    q, k, v = patchy_qkv(device, dtype, 200, 600)
    read_list = uniform_list(q, k, [4, 1, 2, 3, 4])
    results = check_skip_list(q, k, v, read_list)
    for start in (0, 256, 512):
        k[:, :, start : start + 128] = v[:, :, start : start + 128] = math.nan
    *same, _ = attn_mlir.skip_list(q, k, v, read_list, return_lse=True)
    torch.testing.assert_close(tuple(same), results, rtol=0, atol=0)


def test_steps_that_each_read_the_last_list(device):
    q, k, v = patchy_qkv(device, torch.bfloat16, 700, 1100, batch=1)
    read_list = None
    for step in range(3):
        options = {"descending": step % 2 == 1, "must_drop": step < 2}
        _, read_list = check_skip_list(q, k, v, read_list, **options)

    out, _ = attn_mlir.skip_list(q, k, v, read_list)
    assert_close(out, reference.dense(q, k, v).out)


@each_tiling
def test_threshold_counts_powers_of_two(device, dtype, dim):
    levels = math.log(2) * torch.tensor([[0, -9.8, -10.2, 3, -6.8, -7.2]])
    q, k, v = noiseless_qkv(device, dtype, levels, dim=dim)
    _, write_list = check_skip_list(q, k, v, uniform_list(q, k))
    assert only_row(write_list) == [4, 0, 2, 3, 5]


@each_direction
@each_tiling
def test_vote_uses_the_true_maximum_before_the_tile(device, dtype, dim, descending):
    """Along the walk, each tile rises by 3 powers of two, and so each of its halves by less."""
    ramp = math.log(2) * torch.linspace(-15, 0, 640)[None]
    levels = ramp.flip(1) if descending else ramp
    q, k, v = noiseless_qkv(device, dtype, levels, columns=1, dim=dim)
    for threshold, tiles in [(2.5, range(5)), (3.5, [4 if descending else 0])]:
        options = {"threshold": threshold, "descending": descending}
        _, write_list = check_skip_list(q, k, v, uniform_list(q, k), **options)
        assert write_list.flatten().tolist() == reference.list_row(tiles, 5, descending)


@each_tiling
def test_one_score_keeps_a_tile(device, dtype, dim):
    """In head h, only query h has a score in the second tile that is not faint."""
    levels = torch.tensor([[0, FAINT, FAINT]])
    q, k, v = noiseless_qkv(device, dtype, levels, heads=128, dim=dim)
    each = torch.arange(128)
    k[..., 0] = 0
    q[0, each, each, 0] = 8
    k[0, each, 128 + 37 * each % 128, 0] = -FAINT * dim**0.5 / 8
    _, write_list = check_skip_list(q, k, v, uniform_list(q, k))
    assert write_list.flatten(0, 2).tolist() == [[2, 0, 2, -1, -1]] * 128


@pytest.mark.parametrize("threshold", [-math.inf, -30.0, 0.0, 10.0, math.inf])
@each_direction
@each_kernel_dtype
def test_thresholds(device, dtype, descending, threshold):
    """A tile that a high threshold drops is far from negligible, and still counts in this call."""
    q, k, v = patchy_qkv(device, dtype, 200, 900)
    options = {"threshold": threshold, "descending": descending, "must_drop": threshold >= 0}
    check_skip_list(q, k, v, random_list(q, k), **options)


@each_kernel_dtype
def test_a_tie_with_the_threshold_drops_the_tile(device, dtype):
    q, k, v = qkv(device, dtype, 100, 500, batch=1, heads=1)
    out, write_list, _ = attn_mlir.skip_list(q, k, v, scale=0.0, threshold=0.0, return_lse=True)
    assert only_row(write_list) == [2, 0, 1]
    assert_close(out, reference.dense(q, k, v, scale=0.0).out)


@each_causality
@each_dtype
def test_zero_and_negative_scale(device, dtype, causal):
    q, k, v = patchy_qkv(device, dtype, 500, scale=-0.1)
    check_skip_list(q, k, v, random_list(q, k), causal=causal, scale=-0.1, must_drop=True)
    check_skip_list(q, k, v, random_list(q, k), causal=causal, scale=0.0)


@each_kernel_dtype
def test_options_as_tensors(device, dtype):
    q, k, v = patchy_qkv(device, dtype, 200, 700)
    for threshold, descending in [(-10.0, False), (10.0, True)]:
        check_skip_list(
            q,
            k,
            v,
            threshold=torch.tensor(threshold, device=device),
            descending=torch.tensor(descending, device=device),
            must_drop=True,
        )


@pytest.mark.parametrize(
    ("must_keep", "row"),
    [
        ([(256, 384), (0, 0)], [4, 0, 1, 2, 3]),
        ([(255, 257), (0, 0)], [2, 0, 3]),
        ([(300, 300), (699, 700)], [4, 0, 1, 5, 6]),
        ([(512, 2**40), (130, 131)], [4, 0, 2, 4, 6]),
        ([(384, 512), (0, 0)], [2, 0, 1]),
    ],
    ids=["one_tile", "two_tiles", "last_token", "past_the_end", "not_walked"],
)
@each_dtype
def test_must_keep(device, dtype, must_keep, row):
    q, k, v = qkv(device, dtype, 100, 700, batch=1, heads=1)
    plant(q, k, FAINT * torch.tensor([[0, 1, 1, 1, 1, 1]]))
    read_list = uniform_list(q, k, [4, 0, 3, 4, 6])
    _, write_list = check_skip_list(q, k, v, read_list, must_keep=must_keep)
    assert only_row(write_list) == row
    check_skip_list(q, k, v, read_list, must_keep=must_keep, descending=True, threshold=10.0)


@pytest.mark.parametrize("tile", [(256, 128), (128, 256)], ids=str)
@each_causality
@each_kernel_dtype
def test_larger_tiles(device, dtype, causal, tile):
    """The levels change within a list's tile, so that its parts vote differently."""
    q, k, v = patchy_qkv(device, dtype, 1100, batch=1, heads=3)
    for descending in (False, True):
        read_list = random_list(q, k, tile=tile, share=0.85)
        options = {"tile": tile, "causal": causal, "descending": descending}
        check_skip_list(q, k, v, read_list, **options, must_drop=True)


@each_direction
def test_long_rows(device, descending):
    """A row has more tiles, and more ranges, than a warp has lanes."""
    q, k, v = patchy_qkv(device, torch.bfloat16, 40, 300 * 128 - 5, batch=1, heads=1)
    _, write_list = check_skip_list(q, k, v, random_list(q, k), descending=descending)
    assert write_list[..., 0].item() > 128


@pytest.mark.too_large_to_emulate
@pytest.mark.parametrize("dim", [64, 128, 256])
def test_more_tiles_than_multiprocessors(device, dim):
    """Each block of a persistent kernel takes rows of all lengths, and empty ones between them."""
    q, k, v = patchy_qkv(device, torch.bfloat16, 130, 400, batch=8, heads=32, key_heads=2, dim=dim)
    check_skip_list(q, k, v, random_list(q, k, share=0.45), must_drop=True)


@each_dtype
def test_every_run_gives_the_same_bits(device, dtype):
    q, k, v = patchy_qkv(device, dtype, 500, batch=1, heads=5)
    read_list = random_list(q, k)
    first, *others = (attn_mlir.skip_list(q, k, v, read_list, return_lse=True) for _ in range(4))
    for other in others:
        torch.testing.assert_close(other, first, rtol=0, atol=0)


@pytest.mark.memcheck
@each_direction
@each_tiling
def test_list_of_random_values(device, dtype, dim, descending):
    """Values from all of int16 mostly name no tile or every tile, so small ones are tried too."""
    q, k, v = patchy_qkv(device, dtype, 130, 650, dim=dim)
    for low, high in [(-(2**15), 2**15), (-3, 10)]:
        read_list = torch.randint(low, high, (2, 2, 2, 8), dtype=torch.int16).to(device)
        check_skip_list(q, k, v, read_list, descending=descending)
