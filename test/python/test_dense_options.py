"""Each option of `dense`, alone and with all the others."""

import math

import pytest
import torch

from checks import check_dense
from inputs import (
    alibi,
    all_options,
    broadcast_shapes,
    coin_flips,
    each_alignment,
    each_dtype,
    normal,
    qkv,
)

BATCH, HEADS, QUERIES, KEYS = 2, 3, 200, 333
BROADCAST_SHAPES = broadcast_shapes(BATCH, HEADS, QUERIES, KEYS)


@pytest.fixture
def tensors(device, dtype):
    return qkv(device, dtype, QUERIES, KEYS, batch=BATCH, heads=HEADS, key_heads=1)


@each_alignment
@each_dtype
def test_causal_with_unequal_lengths(device, dtype, align):
    for queries, keys in [(1, 300), (130, 517), (517, 130), (256, 384)]:
        check_dense(*qkv(device, dtype, queries, keys), causal=True, align=align)


@pytest.mark.parametrize(
    "window", [(0, 0), (1, 0), (17, 40), (127, 128), (300, 0), (2**31 - 1, 2**40)], ids=str
)
@each_dtype
def test_window(device, dtype, window):
    check_dense(*qkv(device, dtype, 700, batch=1), window=window)


@pytest.mark.parametrize("dtype", [torch.bfloat16], ids=["bf16"])
@pytest.mark.parametrize("window", [(70, None), (None, 70), (20, 150)], ids=str)
@each_alignment
def test_window_with_unequal_lengths(device, dtype, align, window):
    """With many more queries than keys, whole tiles of queries see nothing."""
    for queries, keys in [(150, 600), (600, 150)]:
        check_dense(*qkv(device, dtype, queries, keys, batch=1), window=window, align=align)


@pytest.mark.parametrize("shape", BROADCAST_SHAPES, ids=str)
@each_dtype
def test_bias(device, dtype, tensors, shape):
    check_dense(*tensors, bias=normal(device, dtype, *shape))


@pytest.mark.parametrize("dtype", [torch.float16], ids=["fp16"])
def test_fp32_bias_is_not_rounded(device, tensors):
    check_dense(*tensors, bias=100 + normal(device, torch.float32, QUERIES, KEYS))


@each_dtype
def test_bias_of_minus_infinity_hides_keys(device, dtype, tensors):
    bias = normal(device, dtype, QUERIES, KEYS)
    bias[:100, :260] = bias[150] = bias[160:, 5:] = -math.inf
    check_dense(*tensors, bias=bias)


@pytest.mark.parametrize("shape", BROADCAST_SHAPES, ids=str)
@each_dtype
def test_mask(device, tensors, shape):
    check_dense(*tensors, mask=coin_flips(device, *shape))


@each_dtype
def test_mask_hides_whole_tiles(device, tensors):
    mask = torch.zeros(QUERIES, KEYS, dtype=torch.bool, device=device)
    mask[:50, -1] = mask[50:100, 0] = True
    check_dense(*tensors, mask=mask)


@each_dtype
def test_slopes(device, dtype, tensors):
    check_dense(*tensors, slopes=alibi(device, HEADS), align="top_left")
    check_dense(*tensors, slopes=alibi(device, HEADS), align="top_left", scale=0.0)


@pytest.mark.parametrize("softcap", [0.5, 3.0, 50.0])
@each_dtype
def test_softcap(tensors, softcap):
    check_dense(*tensors, softcap=softcap)
    check_dense(*tensors, softcap=softcap, scale=-0.1)


@pytest.mark.parametrize("sink", [[5.0, 6.0, 7.0], [-200.0, 0.0, 200.0], [-math.inf] * 3], ids=str)
@each_dtype
def test_sink(device, tensors, sink):
    check_dense(*tensors, sink=torch.tensor(sink, device=device))


@pytest.mark.parametrize(
    ("dtype", "dim"),
    [
        pytest.param(torch.bfloat16, 128, marks=pytest.mark.memcheck),
        pytest.param(torch.float32, 48, marks=pytest.mark.memcheck),
        (torch.float16, 64),
        (torch.bfloat16, 256),
    ],
    ids=str,
)
def test_all_options_together(device, dtype, dim):
    """With more queries than keys, the first rows see only the sink."""
    for queries, keys in [(200, 333), (333, 130)]:
        q, k, v = qkv(device, dtype, queries, keys, batch=2, heads=4, key_heads=2, dim=dim)
        check_dense(q, k, v, **all_options(q, k))
