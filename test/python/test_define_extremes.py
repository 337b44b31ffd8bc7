"""Values, sizes and layouts that have broken other kernels, for a variant with three functions."""

import pytest
import torch

import attn_mlir
import reference
from checks import assert_close
from define_checks import check, on_whole_axes
from gradients import result_grads
from inputs import BF16, LAYOUTS, cases, far_apart, normal, qkv
from places import each_place

pytestmark = each_place(wide=["sm_89_emulated"])

FUNCTIONS = {
    "score": lambda s, b, h, i, j, bias, keep, gate: s + bias[b, h, i, j],
    "mask": lambda b, h, i, j, bias, keep, gate: keep[b, h, i, j],
    "output": lambda o, b, h, i, d, bias, keep, gate: o * gate[b, h, i, d],
}
VARIANT = attn_mlir.define(**FUNCTIONS)


def is_causal(b, h, i, j, shift):
    return j <= i + shift


CAUSAL = attn_mlir.define(mask=is_causal)


def arguments(device, queries, keys, dim=64, **sizes):
    """q, k, v, bias, keep and gate."""
    q, k, v = qkv(device, BF16, queries, keys, dim=dim, **sizes)
    pairs = (*q.shape[:3], keys)
    keep = (torch.rand(pairs) < 0.8).to(device)
    gate = normal(device, BF16, *q.shape[:3], v.shape[3])
    return [q, k, v, normal(device, BF16, *pairs), keep, gate]


def check_variant(tensors, grads=None):
    check(VARIANT, on_whole_axes(*tensors[:3], **FUNCTIONS), *tensors, grads=grads)


def mean_of(v, queries):
    return reference.exact(v).mean(2, keepdim=True).expand(-1, -1, queries, -1)


def test_mask_that_leaves_rows_empty(device):
    *_, keep, _ = tensors = arguments(device, 8, 8, batch=1, heads=1)
    keep.fill_(False)[..., :4, :4] = True
    check_variant(tensors)


def test_bias_of_the_lowest_finite_value(device):
    q, _, v, bias, keep, gate = tensors = arguments(device, 130, 150, batch=1)
    bias.fill_(torch.finfo(BF16).min), keep.fill_(True), gate.fill_(1)
    out, lse = VARIANT(q.requires_grad_(), *tensors[1:], return_lse=True)
    assert_close(out.detach(), mean_of(v, 130))
    assert torch.autograd.grad([out, lse], q, result_grads(q, v))[0].isfinite().all()


@pytest.mark.parametrize("key", [-32, 32])
def test_equal_scores_far_from_zero(device, key):
    q, k, v, bias, keep, gate = tensors = arguments(device, 130, 150, batch=1)
    q.fill_(32), k.fill_(key), bias.zero_(), keep.fill_(True), gate.fill_(1)
    assert_close(VARIANT(*tensors, return_lse=True)[0], mean_of(v, 130))


@pytest.mark.wide
@pytest.mark.parametrize(
    ("queries", "keys", "shift", "seen"),
    [(2, 5, 0, [1, 2]), (2, 5, 3, [4, 5]), (5, 2, 0, [1, 2, 2, 2, 2]), (5, 2, -3, [0, 0, 0, 1, 2])],
    ids=["2x5_top_left", "2x5_bottom_right", "5x2_top_left", "5x2_bottom_right"],
)
def test_causal_alignment(device, queries, keys, shift, seen):
    """With equal scores, the softmax's sum counts the visible keys."""
    q, k, v = qkv(device, BF16, queries, keys, dim=64)
    shift = torch.tensor(shift, dtype=torch.int32, device=device)
    check(CAUSAL, on_whole_axes(q, k, v, mask=is_causal), q, k, v, shift)
    out, lse = CAUSAL(torch.zeros_like(q), k, v, shift, return_lse=True)
    assert lse.exp().round().flatten(0, 1).tolist() == [seen] * 4
    assert not out[:, :, : seen.count(0)].any()


@pytest.mark.parametrize("layout", ["heads_last", "transposed", "offset_1", "offset_2", "offset_3"])
def test_layouts(device, layout):
    check_variant([LAYOUTS[layout](x) for x in arguments(device, 70, 130, batch=1)])


def test_gradient_with_all_strides_zero(device):
    q, _, v, *_ = tensors = arguments(device, 70, 130, batch=1)
    check_variant(tensors, [grad.new_ones(()).expand_as(grad) for grad in result_grads(q, v)])


@pytest.mark.parametrize(
    ("batch", "queries", "keys"), [(0, 5, 7), (2, 0, 7), (2, 130, 0), (2, 0, 0)], ids=str
)
def test_empty_axes(device, batch, queries, keys):
    check_variant(arguments(device, queries, keys, batch=batch))


@cases("dim value_dim", [(48, 48), (80, 80)], wide=[(8, 8), (72, 72), (192, 128)])
def test_head_sizes(device, dim, value_dim):
    check_variant(arguments(device, 70, 130, dim, value_dim=value_dim, batch=1))


def test_an_extra_tensor_of_the_largest_rank_and_size(device: str) -> None:
    """The bias is 0 only if the size, and an index from the end, are read as they are."""
    most = 2**31 - 1
    variant = attn_mlir.define(
        score=lambda s, b, h, i, j, t: s + j * (t[(0,) * 7][-1 - j] - (t.shape[7] == most).float())
    )
    q, k, v = qkv(device, BF16, 9, 20)
    ones = torch.ones((), device=device).expand(*[1] * 7, most)
    assert_close(variant(q, k, v, ones), reference.dense(q, k, v).out)


@pytest.mark.wide
@pytest.mark.too_large_to_emulate
@pytest.mark.parametrize(("batch", "heads"), [(65_536, 1), (1, 65_536)])
def test_more_heads_than_a_grid_axis_holds(device, batch, heads):
    check_variant(arguments(device, 1, 3, batch=batch, heads=heads))


@pytest.mark.usefixtures("takes_gigabytes")
def test_batch_stride_of_2_to_the_30(device):
    q, k, v, bias, keep, gate = arguments(device, 70, 70, batch=3, heads=1)
    q, k, v, bias, gate = far_apart(q, k, v, bias, gate)
    check_variant([q, k, v, bias, *far_apart(keep), gate])
