"""Extreme values and sizes, each of a kind that has broken other attention kernels."""

import math

import pytest
import torch

import attn_mlir
import reference
from checks import assert_attention, assert_close, check_dense, check_merge, check_skip_list
from inputs import coin_flips, each_dtype, each_kernel_dtype, far_apart, normal, qkv, random_list


def mean_of(v, queries):
    return reference.exact(v).mean(2, keepdim=True).expand(-1, -1, queries, -1)


@each_dtype
def test_mask_that_leaves_rows_empty(device, dtype):
    mask = torch.zeros(1, 1, 8, 8, dtype=torch.bool, device=device)
    mask[..., :4, :4] = True
    out, lse = check_dense(*qkv(device, dtype, 8, batch=1, heads=1), mask=mask)
    assert not out[0, 0, 4:].any()
    assert lse[0, 0, 4:].tolist() == [-math.inf] * 4


@pytest.mark.parametrize(
    ("dtype", "bias_dtype"),
    [(torch.bfloat16,) * 2, (torch.float16, torch.float32), (torch.float32,) * 2],
    ids=["bf16", "fp16", "fp32"],
)
def test_bias_of_the_lowest_finite_value(device, dtype, bias_dtype):
    """Left padding makes such a bias. It overflows when it is multiplied by log2(e)."""
    q, k, v = qkv(device, dtype, 300)
    bias = torch.zeros(300, 300, dtype=bias_dtype, device=device)
    bias[:140] = bias[:, :140] = torch.finfo(bias_dtype).min
    out, _ = check_dense(q, k, v, bias=bias)
    assert_close(out[:, :, :140], mean_of(v, 140))


@pytest.mark.parametrize("key", [-32, 32])
@each_dtype
def test_equal_scores_far_from_zero(device, dtype, key):
    q, k, v = qkv(device, dtype, 200, batch=1, dim=128)
    q.fill_(32)
    k.fill_(key)
    for check in (check_dense, check_skip_list):
        out, _ = check(q, k, v)
        assert_close(out, mean_of(v, 200))
    check_dense(q, k, v, causal=True)


@pytest.mark.parametrize(
    ("keys", "align", "seen"),
    [
        (5, "top_left", [1, 2]),
        (5, "bottom_right", [4, 5]),
        (2, "top_left", [1, 2, 2, 2, 2]),
        (2, "bottom_right", [0, 0, 0, 1, 2]),
    ],
    ids=str,
)
@each_dtype
def test_causal_alignment(device, dtype, keys, align, seen):
    """With equal scores, the softmax's sum counts the visible keys."""
    tensors = qkv(device, dtype, len(seen), keys, batch=1, heads=1)
    _, lse = check_dense(*tensors, causal=True, align=align, scale=0.0)
    assert lse.exp().flatten().tolist() == pytest.approx(seen, rel=1e-5)


@pytest.mark.parametrize(
    ("batch", "queries", "keys"), [(0, 5, 7), (2, 0, 7), (2, 130, 0), (2, 0, 0)], ids=str
)
@pytest.mark.parametrize(
    "dtype",
    [pytest.param(torch.bfloat16, marks=pytest.mark.memcheck), torch.float32],
    ids=["bf16", "fp32"],
)
def test_empty_axes(device, dtype, batch, queries, keys):
    q, k, v = qkv(device, dtype, queries, keys, batch=batch)
    out, lse = check_dense(q, k, v)
    check_dense(q, k, v, bias=normal(device, dtype, batch, 2, queries, keys))
    check_dense(q, k, v, sink=normal(device, torch.float32, 2))
    check_skip_list(q, k, v)
    check_skip_list(q, k, v, random_list(q, k))
    check_merge([out, out], [lse, lse])


@pytest.mark.too_large_to_emulate
@pytest.mark.parametrize(("batch", "heads"), [(65_536, 1), (1, 65_536)])
@each_kernel_dtype
def test_more_heads_than_a_grid_axis_holds(device, dtype, batch, heads):
    q, k, v = qkv(device, dtype, 1, 2, batch=batch, heads=heads, dim=48)
    expected = reference.dense(q, k, v)
    assert_attention(*attn_mlir.dense(q, k, v, return_lse=True), expected)

    read_list = torch.tensor([2, 0, 1], dtype=torch.int16, device=device).repeat(batch, heads, 1, 1)
    out, write_list, lse = attn_mlir.skip_list(q, k, v, read_list, return_lse=True)
    assert_attention(out, lse, expected)
    assert torch.equal(write_list, read_list)
    check_merge([out, q], [lse, -lse])


@pytest.mark.usefixtures("takes_gigabytes")
@each_kernel_dtype
def test_batch_stride_of_2_to_the_30(device, dtype):
    tensors = qkv(device, dtype, 130, batch=3)
    q, k, v, bias = far_apart(*tensors, normal(device, dtype, 3, 2, 130, 130))
    _, lse = check_dense(q, k, v)
    check_dense(q, k, v, bias=bias)
    check_skip_list(q, k, v)
    check_merge([q, v], [lse, lse.flip(0)])


@pytest.mark.usefixtures("takes_gigabytes")
@each_kernel_dtype
def test_tensors_past_2_to_the_31_elements(device, dtype):
    """Only the last head is compared."""
    if device == "cpu":
        pytest.skip("too large for the CPU")
    x = torch.randn(2**12 + 1, 32, 128, 128, dtype=dtype, device=device)
    mask = coin_flips(device, 128, 128).repeat(*x.shape[:2], 1, 1)
    assert min(x.numel(), mask.numel()) > 2**31

    def last(*tensors):
        return [tensor[-1:, -1:] for tensor in tensors]

    # With q equal to k, the default scale would leave each query attending only to itself.
    options = {"scale": 0.02, "return_lse": True}
    expected = reference.dense(*last(x, x, x), scale=0.02, mask=mask[0, 0])
    assert_attention(*last(*attn_mlir.dense(x, x, x, mask=mask, **options)), expected)

    out, write_list, lse = attn_mlir.skip_list(x, x, x, **options)
    assert_attention(*last(out, lse), reference.dense(*last(x, x, x), scale=0.02))
    assert write_list[-1, -1].tolist() == [[2, 0, 1]]

    expected = reference.merge(last(out, x), last(lse, lse))
    assert_attention(*last(*attn_mlir.merge([out, x], [lse, lse])), expected)
