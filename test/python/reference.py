"""Each op as its definition reads: in float64, on the CPU, with the whole matrix of scores.

Arguments are those of `attn_mlir`, on any device. Autograd through these functions gives the
reference gradients. Nothing here is shared with the compiler.
"""

import math
from typing import NamedTuple

import torch

import generator


class Attention(NamedTuple):
    out: torch.Tensor
    lse: torch.Tensor


class SkipList(NamedTuple):
    out: torch.Tensor
    write_list: torch.Tensor
    lse: torch.Tensor
    dropped: int
    """How many walked tiles `write_list` leaves out."""
    margin: float
    """How close any vote came to the threshold. Rounding can turn a vote that is very close."""


def exact(tensor):
    return tensor.cpu().double()


def _for_each_query_head(tensor, heads):
    return exact(tensor).repeat_interleave(heads // max(tensor.shape[1], 1), dim=1)


def scaled_scores(q, k, scale=None):
    """[B, H, Lq, Lk]."""
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    return scale * exact(q) @ _for_each_query_head(k, q.shape[1]).mT


def _softmax(scores):
    """Weights and lse over the last axis; zeros and -inf where every score is -inf."""
    empty = (scores == -math.inf).all(-1, keepdim=True)
    scores = scores.masked_fill(empty, 0.0)  # or the gradients there would be NaN
    lse = scores.logsumexp(-1).masked_fill(empty[..., 0], -math.inf)
    return scores.softmax(-1).masked_fill(empty, 0.0), lse


def attend(scores, v, sink=None, dropout=0.0, seed=None):
    """The softmax of `scores`, in which a hidden key has -inf, applied to v."""
    batch, heads, queries, keys = scores.shape
    if sink is not None:
        column = exact(sink)[..., None, None].expand(batch, heads, queries, 1)
        scores = torch.cat([scores, column], -1)
    weights, lse = _softmax(scores)
    weights = weights[..., :keys]
    if dropout:
        kept = generator.kept(seed, weights.shape, dropout)
        weights = weights * kept / (1 - dropout) if dropout < 1 else 0 * weights
    return Attention(weights @ _for_each_query_head(v, heads), lse)


def dense_scores(
    q,
    k,
    *,
    scale=None,
    causal=False,
    window=None,
    align=None,
    bias=None,
    mask=None,
    slopes=None,
    softcap=None,
):
    """[B, H, Lq, Lk], with -inf for a hidden key."""
    queries, keys = q.shape[2], k.shape[2]
    position = torch.arange(queries) + (keys - queries if align == "bottom_right" else 0)
    ahead = torch.arange(keys) - position[:, None]

    scores = scaled_scores(q, k, scale)
    if softcap is not None:
        scores = softcap * torch.tanh(scores / softcap)
    if bias is not None:
        scores += exact(bias)
    if slopes is not None:
        scores -= exact(slopes)[..., None, None] * ahead.abs()

    left, right = window or (None, None)
    if causal:
        scores.masked_fill_(ahead > 0, -math.inf)
    if left is not None:
        scores.masked_fill_(ahead < -left, -math.inf)
    if right is not None:
        scores.masked_fill_(ahead > right, -math.inf)
    if mask is not None:
        scores.masked_fill_(~mask.cpu(), -math.inf)
    return scores


def dense(q, k, v, *, sink=None, dropout=0.0, seed=None, **options):
    return attend(dense_scores(q, k, **options), v, sink, dropout, seed)


def gumbel_scores(q, k, g, *, noise=1.0, **options):
    """z, given the standard noise g."""
    return dense_scores(q, k, **options) + noise * exact(g)


def first_largest(z):
    """The lowest key with each row's largest z, or -1 if the row sees none."""
    none = z.new_full((*z.shape[:-1], 1), -math.inf)
    return torch.cat([none, z], -1).argmax(-1) - 1


def gumbel(q, k, v, g, index, *, tau=1.0, **options):
    """The rows of v that `index` names, with the straight-through gradients."""
    soft, _ = _softmax(gumbel_scores(q, k, g, **options) / tau)
    hard = index.cpu()[..., None] == torch.arange(k.shape[2])
    return (soft - soft.detach() + hard) @ _for_each_query_head(v, q.shape[1])


def merge(outs, lses):
    weights, lse = _softmax(torch.stack([exact(part) for part in lses], -1))
    parts = torch.stack([exact(part) for part in outs], -1)
    return Attention((parts * weights[..., None, :]).sum(-1), lse)


def named_tiles(row, key_tiles):
    """The set of tiles that one row of a list names."""
    count, *values = row
    values = values[: max(count, 0)]
    ranges = list(zip(values[::2], values[1::2], strict=False))
    return {t for t in range(key_tiles) if any(a <= t < b or a >= t > b for a, b in ranges)}


def list_row(tiles, key_tiles, descending=False):
    """The row that names `tiles` in the longest runs, in the order and direction of a walk."""
    step = -1 if descending else 1
    values = []
    for tile in sorted(tiles, reverse=descending):
        if values and values[-1] == tile:
            values[-1] += step
        else:
            values += [tile, tile + step]
    return [len(values), *values] + [-1] * (key_tiles + 1 - len(values))


def _votes(tiles):
    """How far each tile of scores in a walk rises above its rows' maxima, in powers of 2."""
    running_max = None
    for scores in tiles:
        tile_max = scores.amax(-1)
        if running_max is None:
            yield math.inf
            running_max = tile_max
        else:
            rise = (tile_max - running_max)[tile_max > -math.inf]
            yield rise.max().item() * math.log2(math.e)
            running_max = torch.maximum(running_max, tile_max)


def skip_list(
    q,
    k,
    v,
    read_list=None,
    *,
    threshold=-10.0,
    descending=False,
    must_keep=None,
    tile=(128, 128),
    causal=False,
    scale=None,
):
    threshold, descending = float(threshold), bool(descending)
    all_scores = dense_scores(q, k, scale=scale, causal=causal)
    scores = all_scores.detach().clone()
    batch, heads, queries, keys = scores.shape

    rows = [slice(i, min(i + tile[0], queries)) for i in range(0, queries, tile[0])]
    columns = [slice(j, min(j + tile[1], keys)) for j in range(0, keys, tile[1])]
    protected = {
        t
        for t, span in enumerate(columns)
        for start, end in must_keep or []
        if max(start, span.start) < min(end, span.stop)
    }

    write_list = torch.empty(batch, heads, len(rows), len(columns) + 2, dtype=torch.int16)
    every_tile = set(range(len(columns)))
    dropped, margin = 0, math.inf
    for b, h, i in torch.ones(write_list.shape[:3]).nonzero().tolist():
        strip = scores[b, h, rows[i]]
        walked = every_tile
        if read_list is not None:
            walked = named_tiles(read_list[b, h, i].tolist(), len(columns))
        if causal:
            walked = {t for t in walked if columns[t].start < rows[i].stop}
        for t in every_tile - walked:
            strip[:, columns[t]] = -math.inf

        walk = sorted(walked, reverse=descending)
        kept = walked & protected | set(walk[:1])
        for t, vote in zip(walk, _votes(strip[:, columns[t]] for t in walk), strict=True):
            if t not in kept:
                margin = min(margin, abs(vote - threshold))
            if vote > threshold:
                kept.add(t)
        dropped += len(walked - kept)
        write_list[b, h, i] = torch.tensor(list_row(kept, len(columns), descending))

    out, lse = attend(all_scores.masked_fill(scores == -math.inf, -math.inf), v)
    return SkipList(out, write_list, lse, dropped, margin)
