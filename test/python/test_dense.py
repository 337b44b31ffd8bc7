"""`dense` over types and sizes, plain and causal."""

import pytest
import torch

import attn_mlir
import reference
from checks import assert_close, check_dense
from inputs import BF16, FP16, FP32, each_causality, each_dtype, each_kernel_dtype, plant, qkv

LENGTHS = [1, 127, 128, 256, 500, 512, 1024]


@pytest.mark.parametrize("length", LENGTHS)
@pytest.mark.parametrize(
    ("dtype", "dim"),
    [(BF16, 64), (BF16, 128), (FP16, 64), (FP16, 128), (FP32, None)],
    ids=["bf16-64", "bf16-128", "fp16-64", "fp16-128", "fp32"],
)
@each_causality
def test_lengths(device, dtype, causal, dim, length):
    check_dense(*qkv(device, dtype, length, batch=1, dim=dim), causal=causal)


@pytest.mark.parametrize(("queries", "keys"), [(1, 1000), (1000, 1), (129, 383), (385, 65)])
@each_dtype
def test_unequal_lengths(device, dtype, queries, keys):
    check_dense(*qkv(device, dtype, queries, keys))


@pytest.mark.parametrize(
    ("heads", "key_heads"), [(1, 1), (4, 4), (32, 32), (4, 1), (32, 8), (6, 2)]
)
@each_causality
@each_dtype
def test_heads(device, dtype, causal, heads, key_heads):
    dim = None if dtype == FP32 else 64
    check_dense(*qkv(device, dtype, 150, heads=heads, key_heads=key_heads, dim=dim), causal=causal)


@pytest.mark.parametrize("dim", [48, 72, 256])
@pytest.mark.parametrize(
    ("dtype", "causal"),
    [(BF16, False), (BF16, True), (FP16, True), (FP32, True)],
    ids=["bf16-full", "bf16-causal", "fp16-causal", "fp32-causal"],
)
def test_head_sizes(device, dtype, causal, dim):
    for length in (1, 127, 500, 512):
        check_dense(*qkv(device, dtype, length, batch=1, dim=dim), causal=causal)


@pytest.mark.parametrize(
    ("dim", "value_dim"), [(1, 1), (8, 8), (20, 20), (80, 80), (100, 100), (192, 128), (40, 255)]
)
@each_kernel_dtype
def test_unusual_head_sizes(device, dtype, dim, value_dim):
    check_dense(*qkv(device, dtype, 200, 333, batch=1, dim=dim, value_dim=value_dim))


@pytest.mark.parametrize("scale", [0.0, -0.1, 0.03])
@each_causality
@each_dtype
def test_scale(device, dtype, causal, scale):
    check_dense(*qkv(device, dtype, 300), causal=causal, scale=scale)


@pytest.mark.parametrize("rise", [4.0, 30.0, 900.0, -30.0])
@each_dtype
def test_maximum_moves_along_the_keys(device, dtype, rise):
    """A kernel may put off rescaling while the maximum grows slowly, but not for ever."""
    q, k, v = qkv(device, dtype, 130, 1000)
    ramp = torch.linspace(0, rise, 1000)[None]
    plant(q, k, ramp - ramp.max(), rows=130, columns=1)
    check_dense(q, k, v)


@each_dtype
def test_maximum_leaps_in_a_few_rows(device, dtype):
    q, k, v = qkv(device, dtype, 300, 700)
    for query, key in [(0, 699), (77, 130), (127, 384), (200, 511), (299, 64)]:
        k[:, :, key] = 1.5 * q[:, :, query]
    check_dense(q, k, v)


@pytest.mark.too_large_to_emulate
@pytest.mark.parametrize("dim", [64, 128, 256])
@each_causality
def test_more_tiles_than_multiprocessors(device, causal, dim):
    """Each block of a persistent kernel takes several tiles, with odd and even counts of keys."""
    tensors = qkv(device, BF16, 260, batch=7, heads=32, key_heads=4, dim=dim)
    check_dense(*tensors, causal=causal)


def test_long_keys(device):
    check_dense(*qkv(device, BF16, 70, 33_000, batch=1, heads=1))


@each_kernel_dtype
def test_without_lse(device, dtype):
    q, k, v = qkv(device, dtype, 200)
    out = attn_mlir.dense(q, k, v)
    assert_close(out, reference.dense(q, k, v).out)
    assert torch.equal(out, attn_mlir.dense(q, k, v, return_lse=True)[0])


@each_causality
@each_dtype
def test_every_run_gives_the_same_bits(device, dtype, causal):
    q, k, v = qkv(device, dtype, 400, batch=1, heads=5)
    first, *others = (attn_mlir.dense(q, k, v, causal=causal, return_lse=True) for _ in range(4))
    for other in others:
        torch.testing.assert_close(other, first, rtol=0, atol=0)


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("dtype", "dim", "causal"),
    [
        (BF16, 64, True),
        (BF16, 128, False),
        (FP16, 256, True),
        (FP16, 72, False),
        (BF16, 20, False),
        (FP32, 72, True),
    ],
    ids=str,
)
def test_ragged_ends(device, dtype, dim, causal):
    for length in (1, 129, 193):
        check_dense(*qkv(device, dtype, length, key_heads=1, dim=dim), causal=causal)
