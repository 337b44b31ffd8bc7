"""The references of the ops that sample, against cases worked out on paper."""

import math

import pytest
import torch

import sampling_reference


@pytest.mark.parametrize(
    ("sampling", "x", "y", "expected"),
    [
        ("bilinear", 0.5, 0.25, 2),
        ("bilinear", 2 / 3, 0.5, (2 + 3 + 5 + 6) / 4),
        ("bilinear", 1.0, 1.0, 6 / 4),
        ("bilinear", 1e20, 0.5, 0),
        ("bilinear", 0.5, math.nan, 0),
        ("discrete", 0.2, 0.2, 2),
        ("discrete", -1e20, 1.0, 4),
        ("discrete", math.inf, 0.5, 0),
    ],
)
def test_one_sample_of_a_map(sampling, x, y, expected):
    value = torch.arange(1.0, 7.0).view(1, 6, 1, 1)
    locations, weights = torch.tensor([x, y]).view(1, 1, 1, 1, 1, 2), -torch.ones(1, 1, 1, 1, 1)
    out = sampling_reference.deformable(value, [(2, 3)], locations, weights, sampling=sampling)
    assert out.item() == pytest.approx(-expected)


def test_nearest4_agrees_with_sorting_in_unbounded_integers():
    low, high = -(2**31), 2**31 - 1
    points = [(low, low), (high, high), (2, 0), (low, high), (0, 0), (low, low)]
    table = sampling_reference.nearest4(torch.tensor([points]), (2, 3))
    for cell, found in enumerate(table[0].tolist()):
        distances = [(x - cell % 3) ** 2 + (y - cell // 3) ** 2 for x, y in points]
        assert found == sorted(range(6), key=distances.__getitem__)[:4]


def test_one_sample_among_points():
    key_pos = torch.tensor([[[9.0, 0], [1, 0], [3, 0], [1, 3], [4, 4]]])
    values = torch.tensor([1e6, 1, 2, 3, 4]).view(1, 5, 1, 1)
    query_pos, offsets = torch.tensor([[[0.0, 2]]]), torch.tensor([1.0, -2]).view(1, 1, 1, 1, 2)
    out = sampling_reference.deformable_points(
        query_pos, key_pos, offsets, torch.ones(1, 1, 1, 1), values, 0.5, (5, 10)
    )
    shares = [math.exp(-0.5 * distance) for distance in (1e-3, 2, 3, 5)]
    expected = sum(value * share for value, share in enumerate(shares, 1)) / sum(shares)
    assert out.item() == pytest.approx(expected, rel=1e-5)
