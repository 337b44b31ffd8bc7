"""The references themselves, against PyTorch and against cases worked out on paper."""

import math

import numpy as np
import pytest
import torch
from torch.nn.functional import gumbel_softmax, scaled_dot_product_attention

import generator
import reference
from checks import assert_close
from gradients import assert_gradients, differentiate
from inputs import each_causality, normal, qkv


@each_causality
def test_dense_agrees_with_pytorch(causal):
    q, k, v = qkv("cpu", torch.float64, 9, 13, heads=4, key_heads=2, dim=8, value_dim=5)
    expected = scaled_dot_product_attention(q, k, v, is_causal=causal, enable_gqa=True)
    torch.testing.assert_close(reference.dense(q, k, v, causal=causal).out, expected)


def test_gradients_agree_with_finite_differences():
    """The first query sees only the sink, and the second head has none."""

    def attend(q, k, v, bias, slopes, sink):
        options = {"causal": True, "align": "bottom_right", "softcap": 2, "dropout": 0.3, "seed": 0}
        sink = sink + torch.tensor([0, -math.inf])
        out, lse = reference.dense(q, k, v, bias=bias, slopes=slopes, sink=sink, **options)
        return out, lse.exp()

    tensors = qkv("cpu", torch.float64, 4, 3, batch=1, key_heads=1, dim=2)
    tensors += tuple(normal("cpu", torch.float64, size) for size in (3, 2, 2))
    assert torch.autograd.gradcheck(attend, [x.requires_grad_() for x in tensors])


def test_gumbel_agrees_with_pytorch():
    q, k, v = qkv("cpu", torch.float64, 9, 13, dim=8)
    arguments, grads = {"q": q, "k": k, "v": v}, [torch.randn_like(q)]
    torch.manual_seed(1)
    g = -torch.empty(2, 2, 9, 13, dtype=torch.float64).exponential_().log()
    index = reference.first_largest(reference.gumbel_scores(q, k, g))

    def ours(q, k, v):
        return [reference.gumbel(q, k, v, g, index, tau=0.5)]

    def theirs(q, k, v):
        torch.manual_seed(1)
        return [gumbel_softmax(q @ k.mT / 8**0.5, tau=0.5, hard=True) @ v]

    torch.testing.assert_close(*(differentiate(op, arguments, grads) for op in (ours, theirs)))


def test_generator_mixes_as_splitmix64_does():
    assert generator.mix(np.zeros(1, np.uint64)).item() == 0xE220A8397B1DCDAF


def test_options_apply_in_order():
    q, k = torch.ones(1, 1, 1, 1), torch.tensor([1.0, 2.0, 3.0]).view(1, 1, 3, 1)
    one = torch.ones(1)
    options = {"scale": 2, "softcap": 3, "bias": one, "slopes": one / 2, "sink": 4 * one}
    out, lse = reference.dense(q, k, k, window=(1, None), align="bottom_right", **options)

    second, third = math.exp(3 * math.tanh(4 / 3) + 1 - 0.5), math.exp(3 * math.tanh(6 / 3) + 1)
    total = second + third + math.exp(4)
    assert out.item() == pytest.approx((2 * second + 3 * third) / total)
    assert lse.item() == pytest.approx(math.log(total))


@pytest.mark.parametrize(
    ("row", "tiles"),
    [
        ([2, 0, 4, 9, 9, 9], {0, 1, 2, 3}),
        ([2, 3, -1, 9, 9, 9], {0, 1, 2, 3}),
        ([4, 2, 2, 3, 1, 9], {2, 3}),
        ([3, 0, 1, 2, 4, 9], {0}),
        ([99, -7, 1, 3, 50, 1], {0, 3}),
        ([-2, 0, 4, 0, 4, 0], set()),
    ],
)
def test_rows_name_tiles(row, tiles):
    assert reference.named_tiles(row, 4) == tiles


def test_rows_hold_the_longest_runs():
    assert reference.list_row({0, 1, 2, 3, 4, 7}, 8) == [4, 0, 5, 7, 8] + [-1] * 5
    assert reference.list_row({2, 3, 4, 7}, 8, descending=True) == [4, 7, 6, 4, 1] + [-1] * 5


@pytest.mark.parametrize(
    ("rows", "factor"), [(slice(None), 1.006), (7, 1.2), (7, math.nan)], ids=["all", "one", "nan"]
)
def test_a_wrong_result_is_noticed(rows, factor):
    expected = torch.randn(20_000, 16, dtype=torch.float64)
    out = expected.bfloat16()
    assert_close(out, expected)
    out[rows] *= factor
    with pytest.raises(AssertionError):
        assert_close(out, expected)


def test_a_wrong_gradient_is_noticed():
    expected = {"q": torch.randn(100, 16, dtype=torch.float64)}
    found = {"q": expected["q"].bfloat16()}
    assert_gradients(found, expected, found, exact_zeros=True)
    found["q"] *= 1.015
    with pytest.raises(AssertionError, match="the gradient of q"):
        assert_gradients(found, expected, found, exact_zeros=True)
