"""Arguments for the ops that sample, by name. The values come first.

Gradients jump at the centre of a pixel, and results at the border of a cell. So positions are
multiples of a small power of two, for which float32 and float64 agree on the side.
"""

import math

import torch

from inputs import BF16, FP32, normal

PYRAMID = [(9, 13), (5, 7), (3, 4), (1, 2), (2, 1)]

HOSTILE = [1e20, -1e20, 3e38, -3e38, math.inf, -math.inf, math.nan]


def _in_steps(x, bits):
    return (x * 2**bits).round() / 2**bits


def maps(
    device,
    dtype=BF16,
    channels=32,
    *,
    shapes=PYRAMID[:3],
    points=4,
    batch=2,
    queries=19,
    heads=3,
    sample_dtype=FP32,
):
    """For `deformable`, with a third of the locations off the maps. `points` may be a list."""
    per_level = isinstance(points, list)
    samples = (batch, queries, heads, *([sum(points)] if per_level else [len(shapes), points]))
    locations = _in_steps(1.2 * torch.rand(*samples, 2) - 0.1, 18)
    return {
        "value": normal(device, dtype, batch, sum(h * w for h, w in shapes), heads, channels),
        "shapes": shapes,
        "locations": locations.to(device, sample_dtype),
        "weights": normal(device, sample_dtype, *samples),
        **({"points": points} if per_level else {}),
    }


def with_tensors(arguments, dtype=torch.int64):
    """`shapes` and `level_start` as Deformable DETR passes them."""
    shapes = torch.tensor(arguments["shapes"], device=arguments["value"].device)
    sizes = shapes.prod(1)
    level_start = sizes.cumsum(0) - sizes
    return arguments | {"shapes": shapes.to(dtype), "level_start": level_start.to(dtype)}


def cloud(
    device,
    dtype=BF16,
    channels=32,
    *,
    grid=(7, 10),
    keys=30,
    points=4,
    batch=2,
    queries=19,
    heads=3,
    sample_dtype=FP32,
    position_dtype=FP32,
):
    """For `deformable_points`, with some keys and samples a little off the grid."""

    def positions(count):
        spread = torch.rand(batch, count, 2) * (torch.tensor(grid[::-1]) + 1) - 1
        return _in_steps(spread, 12).to(device, position_dtype)

    offsets = _in_steps(1.5 * torch.randn(batch, queries, heads, points, 2), 12)
    return {
        "values": normal(device, dtype, batch, keys, heads, channels),
        "query_pos": positions(queries),
        "key_pos": positions(keys),
        "offsets": offsets.to(device, sample_dtype),
        "logits": normal(device, sample_dtype, batch, queries, heads, points),
        "tau": torch.tensor(1.3, device=device),
        "grid": grid,
    }


def values_in(arguments):
    return next(iter(arguments.values()))


def out_grad(arguments):
    values = values_in(arguments)
    samples = arguments.get("weights", arguments.get("logits"))
    return normal(values.device, values.dtype, *samples.shape[:3], values.shape[3])


def make_hostile(positions):
    """Puts each hostile number in x, in y and in both, at random places."""
    pairs = positions.view(-1, 2)
    places = iter(torch.randperm(len(pairs)).tolist())
    for number in HOSTILE:
        for axes in ([0], [1], [0, 1]):
            pairs[next(places), axes] = torch.tensor(number).to(pairs)


def stored(store, x):
    """Applies a function of `LAYOUTS` to a tensor of any rank, and keeps its strides."""
    if x.ndim > 4:
        return store(x.flatten(0, -4)).unflatten(0, x.shape[:-3])
    return store(x[(None,) * (4 - x.ndim)])[(0,) * (4 - x.ndim)]
