"""`gumbel`: which key each query takes, and the row of v that it gets."""

import math

import pytest
import torch

import attn_mlir
from checks import assert_same_bits, check_gumbel
from inputs import (
    BF16,
    FP16,
    FP32,
    LAYOUTS,
    alibi,
    cases,
    each_kernel_dtype,
    qkv,
    small_integers,
)

each_kernel = cases("dtype", [BF16, FP32], wide=[FP16])


@pytest.mark.memcheck
@pytest.mark.parametrize(("queries", "keys"), [(1, 1), (1, 1000), (300, 1), (129, 383), (385, 65)])
@each_kernel
def test_lengths(device, dtype, queries, keys):
    check_gumbel(*qkv(device, dtype, queries, keys, batch=1))


@pytest.mark.parametrize(("heads", "key_heads"), [(4, 1), (6, 2)])
@each_kernel
def test_grouped_heads(device, dtype, heads, key_heads):
    """The heads of a group share their keys, but not their noise."""
    check_gumbel(*qkv(device, dtype, 150, heads=heads, key_heads=key_heads))


@cases(
    "dtype dim value_dim",
    [(FP16, 256, 72), (BF16, 8, 255)],
    wide=[(BF16, 64, 64), (FP16, 72, 1), (BF16, 192, 128), (BF16, 256, 256), (FP32, 100, 7)],
)
def test_head_sizes(device, dtype, dim, value_dim):
    check_gumbel(*qkv(device, dtype, 333, batch=1, dim=dim, value_dim=value_dim), causal=True)


@pytest.mark.parametrize("scale", [0.0, -0.1, 3.0])
@pytest.mark.parametrize("noise", [1e-3, -1.0, 1e4, -30.0])
@each_kernel
def test_scale_and_noise(device, dtype, noise, scale):
    check_gumbel(*qkv(device, dtype, 100, 400, batch=1), scale=scale, noise=noise)


@each_kernel
def test_without_noise_ties_go_to_the_lowest_key(device, dtype):
    """Products take few values, so most rows have their best in several lanes and tiles."""
    q, k, v = qkv(device, dtype, 200, 700, batch=1)
    q, k = small_integers(q, channels=3), small_integers(k)
    for scale in (1.0, -0.3, 0.0):
        check_gumbel(q, k, v, scale=scale, noise=0.0, exactly=True)


@each_kernel
def test_each_key_can_win_a_tie(device, dtype):
    """For query i, the keys from i on are equal and best."""
    q, k, v = qkv(device, dtype, 16, 16 * 20, batch=1, heads=20)
    first = torch.arange(16 * 20).view(20, 16, 1)
    q[...], k[...] = 0, 0
    q[..., :16], k[..., :16] = torch.eye(16), (torch.arange(16 * 20) >= first).mT
    _, index = check_gumbel(q, k, v, noise=0.0, exactly=True)
    assert torch.equal(index.cpu().flatten(), first.flatten().int())


@each_kernel
def test_rows_are_copied_bit_for_bit(device, dtype):
    """v holds random bits, with subnormals and NaNs of every payload, and -0 and infinities."""
    q, k, v = qkv(device, dtype, 200, 300, batch=1)
    v = torch.randint(256, v.view(torch.uint8).shape, dtype=torch.uint8).view(dtype)
    v[..., :3] = torch.tensor([-0.0, math.inf, -math.inf])
    out, _ = check_gumbel(q, k, v.to(device))
    assert out.isnan().any()


@cases("dtype align", [(BF16, "bottom_right")], wide=[(BF16, "top_left"), (FP32, "bottom_right")])
def test_alignment(device, dtype, align):
    for queries, keys in [(2, 5), (5, 2), (130, 517), (517, 130)]:
        tensors = qkv(device, dtype, queries, keys, dim=64)
        _, index = check_gumbel(*tensors, causal=True, align=align, slopes=alibi(device, 2, 2))
        empty_rows = max(queries - keys, 0) if align == "bottom_right" else 0
        assert (index == -1).sum() == 2 * 2 * empty_rows


@pytest.mark.parametrize("key", [-32, 32])
@each_kernel
def test_equal_scores_far_from_zero(device, dtype, key):
    q, k, v = qkv(device, dtype, 100, 200, batch=1)
    check_gumbel(q.fill_(32), k.fill_(key), v)
    check_gumbel(q, k, v, scale=2.0**100, noise=0.0, exactly=True)


@each_kernel
def test_nan_and_minus_infinity_never_win(device, dtype):
    q, k, v = qkv(device, dtype, 100, 300, batch=1, heads=1)
    q[..., 0], k[..., 0] = 1, 0
    k[:, :, :140:2, 0], k[:, :, 1:140:2, 0], k[:, :, -1, 0] = math.nan, -math.inf, math.nan
    q[:, :, 7] = math.nan
    out, index = attn_mlir.gumbel(q, k, v, seed=0, return_index=True)
    assert index[0, 0, 7] == -1
    assert not out[0, 0, 7].any()

    q[:, :, 7], k[:, :, :140, 0], k[:, :, -1, 0] = 1, -1e4, -1e4
    _, expected = check_gumbel(q, k, v)
    assert (index != expected).nonzero().tolist() == [[0, 0, 7]]


@each_kernel_dtype
def test_the_seed_decides(device, dtype):
    tensors = qkv(device, dtype, 100, batch=1)
    out, index = check_gumbel(*tensors, seed=-(2**63))
    assert_same_bits(out, attn_mlir.gumbel(*tensors, seed=-(2**63), tau=0.1))
    assert_same_bits(out, attn_mlir.gumbel(*tensors, seed=torch.tensor(-(2**63), device=device)))
    assert (check_gumbel(*tensors, seed=0)[1] != index).float().mean() > 0.8


@pytest.mark.parametrize("store", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(device, store):
    tensors = qkv(device, BF16, 70, 150, heads=4, key_heads=2)
    _, index = check_gumbel(*map(store, tensors))
    assert torch.equal(index, attn_mlir.gumbel(*tensors, seed=0, return_index=True)[1])


@pytest.mark.too_large_to_emulate
def test_more_tiles_than_multiprocessors(device):
    check_gumbel(*qkv(device, BF16, 130, batch=5, heads=32, key_heads=4))
