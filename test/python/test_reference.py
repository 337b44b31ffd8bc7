"""The references themselves, against PyTorch and against cases worked out on paper."""

import itertools
import math

import numpy as np
import pytest
import torch
from torch.nn.functional import gumbel_softmax, scaled_dot_product_attention

import generator
import neighborhood_reference
import reference
from checks import assert_close
from gradients import assert_gradients, differentiate
from inputs import each_causality, normal, qkv
from neighborhood_inputs import on_grid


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


@pytest.mark.parametrize(
    ("window", "rows"),
    [
        ((3, 1, 1, False), "012 012 123 234 345 456 456"),
        ((4, 1, 1, False), "0123 0123 0123 1234 2345 3456 3456"),
        ((3, 1, 2, False), "024 135 024 135 246 135 246"),
        ((3, 2, 1, False), "012 012 234 234 456 456 456"),
        ((2, 2, 1, False), "01 01 23 23 45 45 56"),
        ((3, 1, 1, True), "0 01 012 123 234 345 456"),
        ((3, 2, 1, True), "0 01 12 123 34 345 456"),
        ((2, 1, 3, True), "0 1 2 03 14 25 36"),
    ],
    ids=str,
)
def test_windows_on_an_axis_of_seven(window, rows):
    seen = [neighborhood_reference.seen_on_axis(i, 7, *window) for i in range(7)]
    assert " ".join("".join(map(str, keys)) for keys in seen) == rows


def test_the_two_neighborhoods_agree_with_each_other():
    """One gathers what the other masks. The bias is looked up here pair by pair."""
    window = {"kernel_size": (2, 3), "dilation": (2, 1)}
    grid = on_grid("cpu", torch.float64, (5, 4), bias_dtype=torch.float64, extra=1, **window)
    members, bias = [], []
    for y, x in itertools.product(range(5), range(4)):
        rows = neighborhood_reference.seen_on_axis(y, 5, 2, 1, 2, False)
        columns = neighborhood_reference.seen_on_axis(x, 4, 3, 1, 1, False)
        for i, j in itertools.product(rows, columns):
            members.append(4 * i + j)
            bias.append(grid["position_bias"][:, (i - y) // 2 + 1, j - x + 2])

    found = neighborhood_reference.indexed_neighborhood(
        *(grid[name].flatten(1, 2).transpose(1, 2) for name in "qkv"),
        torch.tensor(members).view(1, 20, 6),
        bias=torch.stack(bias, 1).view(1, 2, 20, 6),
        blank_k=grid["extra_k"][0, 0],
        blank_v=grid["extra_v"][0, 0],
    )
    for listed, masked in zip(found, neighborhood_reference.neighborhood(**grid), strict=True):
        torch.testing.assert_close(listed.transpose(1, 2), masked.flatten(1, 2))
