"""`merge` joins results over disjoint keys."""

import math

import pytest
import torch

import attn_mlir
import reference
from checks import assert_attention, check_merge
from gradients import assert_gradients, check_merge_gradients, differentiate, result_grads
from inputs import BF16, FP16, FP32, cases, each_dtype, each_kernel_dtype, normal, qkv


def parts(device, dtype, count, shape=(2, 3, 77, 128)):
    outs = [normal(device, dtype, *shape) for _ in range(count)]
    return outs, [3 * normal(device, torch.float32, *shape[:-1]) for _ in range(count)]


@each_dtype
def test_parts_of_the_keys_join_to_the_whole(device, dtype):
    q, k, v = qkv(device, dtype, 200, 500)
    sink = torch.tensor([4.0, 6.0], device=device)
    near = attn_mlir.dense(q, k[:, :, :130], v[:, :, :130], sink=sink, return_lse=True)
    far = attn_mlir.dense(q, k[:, :, 130:], v[:, :, 130:], return_lse=True)
    out, lse = check_merge([near[0], far[0]], [near[1], far[1]])
    assert_attention(out, lse, reference.dense(q, k, v, sink=sink))


@pytest.mark.parametrize(
    ("dtype", "count", "shape"),
    [
        (torch.bfloat16, 1, (2, 3, 77, 64)),
        pytest.param(torch.float16, 5, (301, 3, 1), marks=pytest.mark.memcheck),
        (torch.float32, 3, (1000, 255)),
    ],
    ids=str,
)
def test_counts_and_ranks(device, dtype, count, shape):
    check_merge(*parts(device, dtype, count, shape))


@each_dtype
def test_parts_that_saw_no_key(device, dtype):
    """Rows 20 to 29 are empty in both."""
    outs, lses = parts(device, dtype, 2)
    for out, lse, rows in zip(outs, lses, [slice(10, 30), slice(20, 40)], strict=True):
        out[:, :, rows], lse[:, :, rows] = 0, -math.inf
    check_merge(outs, lses)


@pytest.mark.parametrize(
    "offsets", [(1e4, 1e4), (-1e4, -1e4), (0, 500), (torch.finfo().min,) * 2], ids=str
)
@each_kernel_dtype
def test_lse_far_from_zero(device, dtype, offsets):
    outs, lses = parts(device, dtype, 2)
    check_merge(outs, [lse + offset for lse, offset in zip(lses, offsets, strict=True)])


def test_every_run_gives_the_same_bits(device):
    outs, lses = parts(device, torch.bfloat16, 2)
    torch.testing.assert_close(attn_mlir.merge(outs, lses), check_merge(outs, lses), rtol=0, atol=0)


@pytest.mark.parametrize("through", [["out", "lse"], ["out"], ["lse"]], ids="+".join)
@cases("dtype count", [(BF16, 2)], wide=[(FP16, 5), (FP32, 3)])
def test_gradients(device, dtype, count, through):
    outs, lses = parts(device, dtype, count)
    check_merge_gradients(outs, lses, grads=result_grads(outs[0], outs[0], through))


@pytest.mark.memcheck
@cases("dtype count shape", [(FP32, 3, (301, 3, 1))], wide=[(BF16, 1, (100, 255))])
def test_gradients_of_other_ranks(device, dtype, count, shape):
    check_merge_gradients(*parts(device, dtype, count, shape))


def test_gradients_of_parts_that_saw_no_key(device):
    """What such a part holds has no effect. Rows 20 to 29 are empty in both."""
    outs, lses = parts(device, BF16, 2)
    lses[0][:, :, 10:30] = lses[1][:, :, 20:40] = -math.inf
    grads = result_grads(outs[0], outs[0])
    expected = check_merge_gradients(outs, lses, grads=grads)

    outs[0][:, :, 10:30] = outs[1][:, :, 20:40] = math.nan
    _, found = differentiate(attn_mlir.merge, {"outs": outs, "lses": lses}, grads)
    torch.testing.assert_close(found, expected, rtol=0, atol=0)


@pytest.mark.parametrize("offsets", [(1e4, 1e4), (-1e4, -1e4), (0, 40)], ids=str)
def test_gradients_with_lse_far_from_zero(device, offsets):
    outs, lses = parts(device, BF16, 2)
    check_merge_gradients(outs, [lse + offset for lse, offset in zip(lses, offsets, strict=True)])


@each_kernel_dtype
def test_gradients_of_the_parts_join_to_those_of_the_whole(device, dtype):
    def split(q, k, v):
        halves = zip(k.split(170, 2), v.split(170, 2), strict=True)
        results = [attn_mlir.dense(q, *half, return_lse=True) for half in halves]
        return attn_mlir.merge(*map(list, zip(*results, strict=True)))

    q, k, v = qkv(device, dtype, 130, 300, batch=1)
    arguments, grads = {"q": q, "k": k, "v": v}, result_grads(q, v)
    _, found = differentiate(split, arguments, grads)
    _, expected = differentiate(reference.dense, arguments, grads, convert=reference.exact)
    assert_gradients(found, expected, arguments, exact_zeros=True)
