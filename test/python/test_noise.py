"""`gumbel_noise` is the documented function, and it and the choices of `gumbel` look random.

The seeds are fixed. A sound generator would fail one of the statistical tests for about one set of
seeds in ten thousand.
"""

import math

import pytest
import torch

import attn_mlir
import generator
import reference
from checks import check_gumbel
from inputs import BF16, FP32, cases, qkv

ACCURACY = 5e-5
MAX_SIGMAS = 5.5


def noise(device, seed, *shape):
    g = attn_mlir.gumbel_noise(seed, shape, device=device)
    assert (g.dtype, g.device.type, g.shape) == (FP32, device, shape)
    return reference.exact(g)


def upper_tail(g):
    """The chance of a larger draw, which is uniform between 0 and 1."""
    return -torch.expm1(-torch.exp(-g))


def standardised(g):
    return 12**0.5 * (upper_tail(g) - 0.5)


def assert_counts_follow(counts, chances):
    """A chi-square test of each row of counts. One that fits too well fails too."""
    expected = chances * counts.sum(-1, keepdim=True)
    assert expected.min() >= 5
    statistic = ((counts - expected) ** 2 / expected).sum()
    freedom = torch.tensor(counts.numel() - counts[..., 0].numel()).double()
    assert 1e-6 < torch.special.gammainc(freedom / 2, statistic / 2) < 1 - 1e-6


def assert_uniform(values, bins):
    assert_counts_follow((values * bins).long().flatten().bincount(minlength=bins), 1 / bins)


def assert_mean_zero(samples):
    """The samples have a variance of 1."""
    assert abs(samples.sum()) < MAX_SIGMAS * samples.numel() ** 0.5


@pytest.mark.parametrize("seed", [0, 1, -1, 2**32, 2**63 - 1, -(2**63)])
def test_matches_the_definition(device, seed):
    shape = (2, 3, 50, 131)
    expected = generator.noise(seed, shape)
    torch.testing.assert_close(noise(device, seed, *shape), expected, rtol=0, atol=ACCURACY)


@pytest.mark.parametrize("axis", range(4), ids=["batch", "heads", "queries", "keys"])
def test_indices_past_16_bits(device, axis):
    shape = [70_000 if n == axis else 1 for n in range(4)]
    expected = generator.noise(3, shape)
    torch.testing.assert_close(noise(device, 3, *shape), expected, rtol=0, atol=ACCURACY)


@pytest.mark.parametrize(("batch", "heads"), [(65_536, 1), (1, 65_536)])
def test_more_heads_than_a_grid_axis_holds(device, batch, heads):
    shape = (batch, heads, 2, 3)
    expected = generator.noise(3, shape)
    torch.testing.assert_close(noise(device, 3, *shape), expected, rtol=0, atol=ACCURACY)


@pytest.mark.parametrize(
    "shape", [(0, 2, 5, 7), (2, 0, 5, 7), (2, 2, 0, 7), (2, 2, 5, 0), (0, 0, 0, 0)], ids=str
)
def test_empty_axes(device, shape):
    for seed in 3, torch.tensor(3, device=device):
        assert noise(device, seed, *shape).shape == shape


@pytest.mark.parametrize(
    ("seed", "index", "value"),
    [
        (0, (0, 0, 0, 0), 0.200863),
        (0, (0, 0, 0, 1), 2.403374),
        (0, (0, 0, 1, 0), 2.065325),
        (1, (0, 1, 0, 0), 1.625054),
        (-1, (1, 0, 0, 0), -0.830003),
        (123456789012345, (2, 3, 40, 500), -0.583849),
    ],
)
def test_values_never_change(device, seed, index, value):
    g = noise(device, seed, *(n + 1 for n in index))
    assert g[index].item() == pytest.approx(value, abs=ACCURACY)


@pytest.mark.parametrize(
    ("draw", "bits", "value"),
    [
        (generator.SMALLEST_BITS, 0, 33 * math.log(2)),
        (generator.LARGEST_BITS, 2**32 - 1, -math.log(23 * math.log(2))),
    ],
    ids=["smallest", "largest"],
)
def test_extreme_bits(device, draw, bits, value):
    shape, pair = (1, 1, 16, 1024), (0, 0, draw.query, draw.key)
    assert generator.bits(draw.seed, shape)[pair] == bits
    assert noise(device, draw.seed, *shape)[pair].item() == pytest.approx(value, abs=ACCURACY)

    tensors = qkv(device, BF16, 16, 1024, batch=1, heads=1)
    _, index = check_gumbel(*tensors, scale=0.0, noise=math.copysign(1, value), seed=draw.seed)
    assert index[pair[:3]] == draw.key


@pytest.mark.memcheck
def test_does_not_depend_on_the_shape(device):
    whole = noise(device, 5, 3, 4, 70, 300)
    for b, h, i, j in [(1, 1, 1, 1), (2, 4, 33, 129), (3, 2, 70, 7), (0, 4, 5, 5), (2, 2, 5, 0)]:
        assert torch.equal(noise(device, 5, b, h, i, j), whole[:b, :h, :i, :j])


def test_seed_in_a_tensor(device):
    seed = torch.tensor(-5, device=device)
    assert torch.equal(noise(device, seed, 1, 2, 3, 40), noise(device, -5, 1, 2, 3, 40))


def test_distribution(device):
    shape = (1, 2, 512, 1024)
    g = noise(device, 0, *shape)
    torch.testing.assert_close(g, generator.noise(0, shape), rtol=0, atol=ACCURACY)
    assert_uniform(upper_tail(g), 1024)
    for axis in (2, 3):
        assert_uniform(upper_tail(g.amax(axis) - math.log(shape[axis])), 32)
        assert_uniform(g.argmax(axis) / shape[axis], 32)


@pytest.mark.too_large_to_emulate
def test_upper_tail(device):
    """The bins halve down to a chance of 2^-20."""
    tail = upper_tail(noise(device, 1, 2, 2, 1024, 2048))
    counts = (-tail.log2()).long().clamp_max(20).flatten().bincount(minlength=21)
    assert_counts_follow(counts, 0.5 ** torch.arange(1, 22).clamp_max(20).double())


def assert_unrelated(x, y):
    """Neither the values go together, nor the rare large ones that pick winners."""
    assert_mean_zero(standardised(x) * standardised(y))
    rare_x, rare_y = ((upper_tail(g) < 1 / 16).double() - 1 / 16 for g in (x, y))
    assert_mean_zero(rare_x * rare_y * 256 / 15)


def test_neighbours_are_unrelated(device):
    g = noise(device, 2, 5, 5, 96, 160)
    for axis, size in enumerate(g.shape):
        for lag in (1, 2, 3, 4, 8, 64):
            if lag < size:
                assert_unrelated(g.narrow(axis, lag, size - lag), g.narrow(axis, 0, size - lag))
    assert_unrelated(g[..., 1:, 1:], g[..., :-1, :-1])
    assert_unrelated(g[..., 1:, :-1], g[..., :-1, 1:])

    # Exchanging the query and the key, or the batch and the head, gives other noise.
    assert_unrelated(g[..., :48, 48:96], g[..., 48:, :48].mT)
    assert_unrelated(g[0, 1:], g[1:, 0])

    # The bits start from a product of two progressions, which ties the corners of a rectangle.
    u = standardised(g)
    assert_mean_zero(u[..., 1:, 1:] * u[..., 1:, :-1] * u[..., :-1, 1:] * u[..., :-1, :-1])


def test_consecutive_seeds_are_unrelated(device):
    g = torch.stack([noise(device, seed, 2, 2, 32, 64) for seed in range(33)])
    assert_unrelated(g[1:], g[:-1])
    for axis in range(1, 5):
        assert_unrelated(g[1:], g[:-1].roll(1, axis))
        assert_unrelated(g[:-1], g[1:].roll(1, axis))


@cases("dtype", [BF16], wide=[FP32])
def test_choices_follow_the_softmax(device, dtype):
    """Each head has its own scores, the same for all of its queries."""
    queries, keys, seeds = 128, 150, 60
    q, k, v = qkv(device, dtype, 1, keys, batch=1)
    chances = reference.scaled_scores(q, k, 0.05).softmax(-1)[0, :, 0]
    q = q.repeat(1, 1, queries, 1)
    options = {"scale": 0.05, "return_index": True}
    choices = torch.cat(
        [attn_mlir.gumbel(q, k, v, seed=seed, **options)[1][0] for seed in range(seeds)], -1
    )
    counts = torch.stack([head.bincount(minlength=keys) for head in choices.cpu()])
    assert_counts_follow(counts, chances)
