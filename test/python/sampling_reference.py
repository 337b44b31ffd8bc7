"""The ops that sample, as their definitions read: in float64, on the CPU, and differentiable.

Arguments are those of `attn_mlir`. Nothing here is shared with the compiler.
"""

import itertools

import numpy as np
import torch
from torch.nn.functional import grid_sample

EPSILON = 1e-6


def _exact(x):
    return torch.as_tensor(x, dtype=torch.float64, device="cpu")


def _numbers(x):
    return torch.as_tensor(x).tolist()


def rows_of(values, rows):
    """`values[b, rows[b, q, h, ...], h]`, as [B, Q, H, ..., C]."""
    batch, _, heads, _ = values.shape
    rest = [1] * (rows.ndim - 3)
    b, h = torch.arange(batch).view(-1, 1, 1, *rest), torch.arange(heads).view(-1, *rest)
    return values[b, rows, h]


def _bilinear(level, height, width, at):
    batch, _, heads, channels = level.shape
    image = level.permute(0, 2, 3, 1).reshape(batch * heads, channels, height, width)
    # Whatever lies beyond these limits is off any map, and need not fit grid_sample's integers.
    grid = 2 * at.clamp(-2, 3).transpose(1, 2).flatten(0, 1) - 1
    samples = grid_sample(image, grid, "bilinear", "zeros", align_corners=False)
    return samples.unflatten(0, (batch, heads)).permute(0, 3, 1, 4, 2)


def _discrete(level, height, width, at):
    x = (at[..., 0] * width + 0.5).trunc().clamp(0, width - 1)
    y = (at[..., 1] * height + 0.5).trunc().clamp(0, height - 1)
    return rows_of(level, (y * width + x).long())


def deformable(
    value, shapes, locations, weights, *, level_start=None, points=None, sampling="bilinear"
):
    value, locations, weights = map(_exact, (value, locations, weights))
    shapes = _numbers(shapes)
    if level_start is None:
        level_start = [0, *itertools.accumulate(h * w for h, w in shapes[:-1])]
    if points is None:
        points = [weights.shape[4]] * len(shapes)
        locations, weights = locations.flatten(3, 4), weights.flatten(3, 4)

    finite = locations.isfinite().all(-1)
    places = locations.where(finite[..., None], 0).split(points, 3)
    sample = {"bilinear": _bilinear, "discrete": _discrete}[sampling]
    samples = [
        sample(value[:, start : start + h * w], h, w, at)
        for (h, w), start, at in zip(shapes, _numbers(level_start), places, strict=True)
    ]
    return (weights.where(finite, 0)[..., None] * torch.cat(samples, 3)).sum(3)


def _four_nearest(points, x, y):
    # Two squares can exceed int64, but not uint64.
    across = ((points[:, None, :, 0] - x[:, None]) ** 2).view(np.uint64)
    distances = across + ((points[:, None, :, 1] - y[:, None]) ** 2).view(np.uint64)
    table = []
    for _ in range(4):
        # Of equal distances, argmin gives the first.
        table.append(distances.argmin(-1, keepdims=True))
        np.put_along_axis(distances, table[-1], np.iinfo(np.uint64).max, -1)
    return torch.from_numpy(np.concatenate(table, -1)).int()


def nearest4(points, grid, cells=None):
    """Compares every cell, or each one in `cells`, with every point."""
    height, width = grid
    cells = np.arange(height * width) if cells is None else np.asarray(cells)
    points = points.cpu().long().numpy()
    parts = np.array_split(cells, 1 + len(cells) // 16)
    return torch.cat([_four_nearest(points, part % width, part // width) for part in parts], 1)


def _on_grid(positions, grid):
    height, width = grid
    last = _exact([width - 1, height - 1])
    return positions.detach().nan_to_num(0).clamp_min(0).minimum(last).long()


def deformable_points(query_pos, key_pos, offsets, logits, values, tau, grid, nearest=None):
    query_pos, key_pos, offsets, logits, values, tau = map(
        _exact, (query_pos, key_pos, offsets, logits, values, tau)
    )
    if nearest is None:
        nearest = nearest4(_on_grid(key_pos.round(), grid), grid)
    table = nearest.cpu().long().clamp(0, key_pos.shape[1] - 1)
    b = torch.arange(len(values)).view(-1, 1, 1, 1)

    at = query_pos[:, :, None, None] + offsets
    x, y = _on_grid((at + 0.5).floor(), grid).unbind(-1)
    keys = table[b, y * grid[1] + x]
    steps = key_pos.detach()[b[..., None], keys] - at[..., None, :]

    # Positions are computed in float32, so its range says which distances are finite.
    finite = steps.square().sum(-1).float().isfinite().all(-1, keepdim=True)
    distances = (steps.where(finite[..., None], 0).square().sum(-1) + EPSILON).sqrt()
    shares = (-(tau.clamp_min(0) + EPSILON) * distances).softmax(-1)
    weights = logits.softmax(-1)[..., None] * shares * finite
    return (weights[..., None] * rows_of(values, keys)).sum((3, 4))
