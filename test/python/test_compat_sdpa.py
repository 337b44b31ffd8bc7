"""`compat.sdpa` against PyTorch's own function in float64."""

import pytest
import torch
from torch.nn import functional

from attn_mlir.compat.sdpa import scaled_dot_product_attention as sdpa
from calls import Recorder, each_device, op_names
from checks import assert_close
from gradients import GRADIENT_BOUND
from inputs import BF16, FP32, coin_flips, native_normal, normal
from reference import exact

pytestmark = each_device

D = 32


def tensors(device, q, k=None, v=None, queries=21, keys=37):
    """With these leading axes."""
    k = q if k is None else k
    v = k if v is None else v
    return [native_normal(device, *x) for x in ((*q, queries, D), (*k, keys, D), (*v, keys, D))]


def check(*inputs, gradients=True, **options):
    floats = [x for x in inputs if x.is_floating_point()] if gradients else []
    out = sdpa(*[x.requires_grad_(gradients and x.is_floating_point()) for x in inputs], **options)
    wide = [exact(x) if x.is_floating_point() else x.cpu() for x in inputs]
    expected = functional.scaled_dot_product_attention(*wide, **options)
    assert out.dtype == inputs[0].dtype
    assert_close(out, expected.detach())
    if gradients:
        dout = torch.randn_like(out)
        found = torch.autograd.grad(out, floats, dout)
        wanted = torch.autograd.grad(expected, floats, exact(dout))
        for grad, wanted_grad in zip(found, wanted, strict=True):
            assert_close(grad, exact(wanted_grad), GRADIENT_BOUND[out.dtype], exact_zeros=False)


@pytest.mark.parametrize(
    "leading",
    [
        [()],
        [(3,)],
        [(2, 3)],
        [(2, 2, 3)],
        [(), (2, 3)],
        [(2, 3), (1, 3)],
        [(2, 3), (2, 1)],
        [(2, 1), (2, 3)],
        [(1, 3), (1, 3), (2, 3)],
        [(2, 1, 3), (4, 1), (3,)],
        [(0, 3)],
    ],
    ids=str,
)
def test_leading_axes_broadcast(device, leading):
    check(*tensors(device, *leading))


@pytest.mark.parametrize(
    "heads", [[(2, 6), (2, 2)], [(2, 6), (2, 2), (2, 3)], [(4,), (2,)]], ids=str
)
def test_grouped_heads(device, heads):
    check(*tensors(device, *heads), enable_gqa=True, scale=0.3)


@pytest.mark.parametrize(("queries", "keys"), [(21, 21), (2, 5), (5, 2), (1, 9)])
def test_causal_is_top_left(device, queries, keys):
    q, k, v = tensors(device, (2, 3), queries=queries, keys=keys)
    check(q, k, v, is_causal=True, gradients=queries > 1)


@pytest.mark.parametrize("shape", [(), (3,), (2, 1, 1), (4, 1), (2, 4, 3)], ids=str)
def test_masks_broadcast(device, shape):
    inputs = tensors(device, (2, 4, 3))
    mask = coin_flips(device, *shape, 21, 37)
    mask[..., 5, :] = False
    check(*inputs, mask)
    check(*inputs, native_normal(device, *shape, 21, 37))


def test_a_mask_of_minus_infinity_in_float32(device):
    mask = torch.zeros(21, 37, device=device).masked_fill(coin_flips(device, 21, 37), -torch.inf)
    mask[5] = -torch.inf
    check(*tensors(device, (2, 3)), mask, gradients=False)


def test_a_mask_and_causality_both_hold(device):
    inputs, mask = tensors(device, (2, 3)), coin_flips(device, 21, 37)
    expected = functional.scaled_dot_product_attention(*map(exact, inputs), mask.cpu().tril())
    assert_close(sdpa(*inputs, mask, is_causal=True), expected)


def test_causal_biases(device):
    from torch.nn.attention.bias import causal_lower_right, causal_upper_left

    inputs = tensors(device, (2, 3))
    for bias, diagonal in (causal_upper_left(21, 37), 0), (causal_lower_right(21, 37), 16):
        mask = torch.ones(21, 37, dtype=torch.bool).tril(diagonal)
        expected = functional.scaled_dot_product_attention(*map(exact, inputs), mask)
        assert_close(sdpa(*inputs, bias), expected)
    with pytest.raises(ValueError, match=r"lengths \[21, 37\], got \[21, 36\]"):
        sdpa(*inputs, causal_lower_right(21, 36))


def test_one_query_decodes(device):
    inputs = tensors(device, (2, 6), (2, 2), queries=1)
    with Recorder() as recorder:
        check(*inputs, enable_gqa=True, gradients=False)
    assert op_names(recorder) == ["decode"]
    check(*inputs, enable_gqa=True)
    check(*inputs, coin_flips(device, 2, 1, 1, 37), enable_gqa=True)
    check(*inputs, coin_flips(device, 2, 6, 1, 37), enable_gqa=True)


def test_dropout_keeps_its_share_and_follows_the_seed(device):
    q = native_normal(device, 4, 4, 64, D) * 0
    v = torch.eye(D).to(q).expand(4, 4, D, D)
    out = sdpa(q, v, v, dropout_p=0.25)
    kept = out[out != 0].float()
    torch.testing.assert_close(kept, torch.full_like(kept, 1 / D / 0.75), rtol=1e-2, atol=0)
    assert kept.numel() / out.numel() == pytest.approx(0.75, abs=0.01)
    assert not torch.equal(out, sdpa(q, v, v, dropout_p=0.25))
    torch.manual_seed(0)
    native_normal(device, 4, 4, 64, D)
    assert torch.equal(out, sdpa(q, v, v, dropout_p=0.25))


def test_jagged_tensors(device):
    rows = native_normal(device, 30, 2, D).requires_grad_()
    offsets = torch.tensor([0, 7, 30], device=device)
    x = torch.nested.nested_tensor_from_jagged(rows, offsets).transpose(1, 2)
    out = sdpa(x, x, x, is_causal=True)
    assert out.shape == x.shape
    out = out.transpose(1, 2).values()

    parts = [part.transpose(0, 1) for part in exact(rows).split([7, 23])]
    parts = [functional.scaled_dot_product_attention(p, p, p, is_causal=True) for p in parts]
    expected = torch.cat(parts, 1).transpose(0, 1)
    assert_close(out, expected.detach())
    found, wanted = (torch.autograd.grad(y.sum(), rows)[0] for y in (out, expected))
    assert_close(found, exact(wanted), GRADIENT_BOUND[rows.dtype])


def test_jagged_heads_are_refused(device):
    offsets = torch.tensor([0, 7, 30], device=device)
    x = torch.nested.nested_tensor_from_jagged(native_normal(device, 30, 2, D), offsets)
    with pytest.raises(ValueError, match=r"query must be .* ragged on axis 2, got axis 1"):
        sdpa(x, x, x)


def test_autocast_and_compile(device):
    q, k, v = (normal(device, dtype, 2, 3, 21, D) for dtype in (FP32, FP32, BF16))
    compiled = torch.compile(sdpa, fullgraph=True, dynamic=True, backend="aot_eager")
    with torch.autocast(device, BF16):
        out = compiled(q[None], k[:1], v, coin_flips(device, 21, 21) | True)
    expected = functional.scaled_dot_product_attention(*(exact(x.to(BF16)) for x in (q, k[:1], v)))
    assert out.dtype == BF16
    assert_close(out, expected[None])


@pytest.mark.parametrize(
    ("leading", "options", "message"),
    [
        ([(2, 6), (2, 2)], {}, r"must broadcast.* got \[\[2, 6\], \[2, 2\], \[2, 2\]\]"),
        ([(2, 6), (2, 4)], {"enable_gqa": True}, "key must .* divides the query's 6, got 4"),
        ([(1, 3)], {"attn_mask": torch.ones(2, 1, 21, 37)}, r"attn_mask .* \[1, 3, 21, 37\]"),
        ([(2, 3)], {"dropout_p": 1.5}, "dropout must be from 0 to 1, got 1.5"),
    ],
)
def test_bad_arguments(device, leading, options, message):
    with pytest.raises(ValueError, match=message):
        sdpa(*tensors(device, *leading), **options)
