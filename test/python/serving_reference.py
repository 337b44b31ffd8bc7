"""`decode`, its NVFP4 form and `varlen` as their definitions read, in the way of reference.py."""

import math
from itertools import pairwise

import torch

import reference
from reference import Attention, exact

E2M1 = torch.tensor([0, 0.5, 1, 1.5, 2, 3, 4, 6], dtype=torch.float64)
E4M3 = torch.tensor(
    [(m / 8 + (e > 0)) * 2.0 ** (max(e, 1) - 7) for e in range(16) for m in range(8)][:-1],
    dtype=torch.float64,
)
"""The magnitude of each code. The last of e4m3 is NaN."""


def _unpaged(pages, table):
    """[B, Hkv, N, D], with zeros for a page that does not exist."""
    pages = torch.cat([exact(pages), torch.zeros(1, *pages.shape[1:])])
    return pages[table].transpose(1, 2).flatten(2, 3)


def decode(q, k, v, *, lengths=None, page_table=None, scale=None, sink=None, splits=None):
    """`splits` changes only the rounding."""
    batch, _, queries, _ = q.shape
    stored = torch.ones(batch, k.shape[2], dtype=torch.bool)
    if page_table is not None:
        table = page_table.cpu().long()
        exists = (table >= 0) & (table < len(k))
        stored = exists.repeat_interleave(k.shape[2], 1)
        k, v = (_unpaged(x, table.where(exists, -1)) for x in (k, v))

    keys = torch.arange(k.shape[2])
    length = torch.full([batch], len(keys)) if lengths is None else lengths.cpu().long()
    length = length.clamp(0, len(keys))[:, None]
    real = (stored & (keys < length))[:, None, :, None]
    k, v = (exact(x).where(real, 0) for x in (k, v))

    position = length - queries + torch.arange(queries)
    visible = real.mT & (keys <= position[:, None, :, None])
    return reference.dense(q, k, v, scale=scale, mask=visible, sink=sink)


def nearest_code(magnitudes, values):
    """Rounds to the nearest of `values`, and on a tie to the even code. It saturates."""
    middles = (values[1:] + values[:-1]) / 2
    below, above = (torch.bucketize(magnitudes, middles, right=side) for side in (False, True))
    return below.where(below % 2 == 0, above)


def block_scales(largest, global_scale):
    """Of blocks with these largest magnitudes."""
    return E4M3[nearest_code(largest / (6 * global_scale), E4M3)]


def block_values(x, scales, global_scale):
    """What the codes of x [..., Dv] stand for, before they are scaled."""
    step = global_scale * scales.repeat_interleave(16, -1)
    ratio = (x / step).where(step > 0, 0)
    return ratio.sign() * E2M1[nearest_code(ratio.abs(), E2M1)]


def largest_in_blocks(x):
    return x.abs().unflatten(-1, (-1, 16)).amax(-1)


def unpack(codes):
    """The numbers that bytes of two codes stand for."""
    halves = torch.stack([codes % 16, codes // 16], -1).flatten(-2).cpu().long()
    return torch.cat([E2M1, -E2M1])[halves]


def varlen(q, k, v, q_offsets, k_offsets, max_q, max_k, *, dropout=0.0, seed=None, **options):
    """A token of no sequence sees no key."""
    q, k, v = exact(q), exact(k), exact(v)
    # With no sequence too, autograd finds the inputs.
    zero = sum(x[:0].sum() for x in (q, k, v))
    out, lse = zero.repeat(*q.shape[:2], v.shape[2]), zero.repeat(q.shape[:2]) - math.inf
    spans = (pairwise(offsets.tolist()) for offsets in (q_offsets, k_offsets))
    for b, (rows, keys) in enumerate(zip(*spans, strict=True)):
        rows, keys = slice(*rows), slice(*keys)
        own_q, own_k, own_v = (x.transpose(0, 1)[None] for x in (q[rows], k[keys], v[keys]))
        own = {
            name: x[b] if isinstance(x, torch.Tensor) and x.ndim == 2 else x
            for name, x in options.items()
        }
        sink = own.pop("sink", None)
        scores = reference.dense_scores(own_q, own_k, **own)
        if dropout:  # The generator counts batches, so the sequence is the last of b + 1.
            scores = scores.expand(b + 1, -1, -1, -1)
        found = reference.attend(scores, own_v, sink, dropout, seed)
        out[rows], lse[rows] = (x[-1].transpose(0, 1) for x in found)
    return Attention(out, lse)
