"""Neighborhood attention as its definition reads, in the manner of reference.py."""

import math

import torch

from reference import Attention, attend, exact, scaled_scores


def seen_on_axis(i, length, kernel, stride, dilation, causal):
    """The keys that query i sees on one axis."""
    group, place = i % dilation, i // dilation
    last = math.ceil((length - group) / dilation) - 1
    if causal:
        lead = min(stride * (place // stride) + stride - 1, last)
        places = range(max(0, lead - kernel + 1), place + 1)
    else:
        lead = min(stride * (place // stride) + stride // 2, last)
        start = min(max(lead - kernel // 2, 0), last + 1 - kernel)
        places = range(start, start + kernel)
    return [group + dilation * j for j in places]


def visible_on_axis(length, *window):
    """bool [queries, keys]."""
    visible = torch.zeros(length, length, dtype=torch.bool)
    for i in range(length):
        visible[i, seen_on_axis(i, length, *window)] = True
    return visible


def axes_of(grid, kernel_size, stride=1, dilation=1, causal=False):
    """(length, kernel, stride, dilation, causal) for each axis."""
    options = (kernel_size, stride, dilation, causal)
    columns = (x if isinstance(x, (tuple, list)) else [x] * len(grid) for x in options)
    return list(zip(grid, *columns, strict=True))


def coordinates(grid):
    """For each axis, every token's index on it."""
    return torch.unravel_index(torch.arange(math.prod(grid)), tuple(grid))


def neighborhood(
    q, k, v, kernel_size, *, position_bias=None, extra_k=None, extra_v=None, scale=None, **window
):
    """Dense attention under a mask."""
    grid = q.shape[1:-2]
    visible, offsets = True, []
    for i, axis in zip(coordinates(grid), axes_of(grid, kernel_size, **window), strict=True):
        _, kernel, _, dilation, _ = axis
        visible = visible & visible_on_axis(*axis)[i[:, None], i]
        offsets.append(i // dilation - i[:, None] // dilation + kernel - 1)

    def heads_first(x):
        return exact(x).flatten(1, -3).transpose(1, 2)

    q, k, v = map(heads_first, (q, k, v))
    scores = scaled_scores(q, k, scale)
    if position_bias is not None:
        scores = scores + exact(position_bias)[(slice(None), *(x * visible for x in offsets))]
    scores = scores.masked_fill(~visible, -math.inf)
    if extra_k is not None:
        scores = torch.cat([scores, scaled_scores(q, heads_first(extra_k), scale)], -1)
        v = torch.cat([v, heads_first(extra_v)], 2)
    return Attention(*(x.transpose(1, 2).unflatten(1, grid) for x in attend(scores, v)))


def indexed_neighborhood(
    q, k, v, members, *, bias=None, mask=None, blank_k=None, blank_v=None, scale=None
):
    """Each query is a batch of its own, whose keys are copies of its members."""
    (batch, heads, queries, size), keys = q.shape, k.shape[2]
    scale = size**-0.5 if scale is None else scale
    members = members.cpu().long()
    is_real = (members >= 0) & (members < keys)
    key_heads = torch.arange(heads) * k.shape[1] // max(heads, 1)

    def rows_of(x, blank):
        """[B, H, Lq, M and the blank, D]. A member that is no key reads a row of zeros."""
        padded = torch.nn.functional.pad(exact(x), (0, 0, 0, 1))
        places = members.where(is_real, keys)[:, None]
        rows = padded[torch.arange(batch)[:, None, None, None], key_heads[:, None, None], places]
        if blank is None:
            return rows
        return torch.cat([rows, exact(blank)[:, None, None].expand(*rows.shape[:3], 1, -1)], 3)

    products = scale * (rows_of(k, blank_k) @ exact(q)[..., None])[..., 0]
    scores, blank_score = products.tensor_split([members.shape[2]], 3)
    if bias is not None:
        scores = scores + exact(bias)
    visible = is_real[:, None] if mask is None else is_real[:, None] & mask.cpu()
    scores = torch.cat([scores.masked_fill(~visible, -math.inf), blank_score], 3)

    out, lse = attend(scores.flatten(1, 2)[:, :, None], rows_of(v, blank_v).flatten(1, 2))
    return Attention(*(x[:, :, 0].unflatten(1, (heads, queries)) for x in (out, lse)))
