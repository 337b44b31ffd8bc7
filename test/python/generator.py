"""The random generator, as docs/noise.md defines it."""

import math
from typing import NamedTuple

import numpy as np
import torch


class Draw(NamedTuple):
    """A pair in head 0 of batch 0."""

    seed: int
    query: int
    key: int


# Found by trying seeds in turn.
SMALLEST_BITS = Draw(391_762, 0, 635)
LARGEST_BITS = Draw(874_501, 12, 801)


def mix(s):
    s = s + 0x9E3779B97F4A7C15
    s = (s ^ s >> 30) * 0xBF58476D1CE4E5B9
    s = (s ^ s >> 27) * 0x94D049BB133111EB
    return s ^ s >> 31


def _low(word):
    return word & 0xFFFFFFFF


def bits(seed, shape):
    """The 32 bits of each element of a [B, H, Lq, Lk], in a uint64 array."""
    b, h, i, j = np.ix_(*(np.arange(size, dtype=np.uint64) for size in shape))
    s = mix(mix(np.array([int(seed) % 2**64], np.uint64)) ^ (b << 32 | h))
    k0, k1, k2 = _low(s) | 1, s >> 32 | 1, _low(mix(s))

    m = _low(k0 + i * 0x9E3779BA) * _low(k1 + j * 0x6A09E666)
    r = _low((_low(m) ^ k2) * 0x7FEB352D)
    return _low((r ^ r >> 15 ^ m >> 32) * 0x846CA68B)


def noise(seed, shape):
    rounded = bits(seed, shape).astype(np.float32).astype(np.float64)
    v = (rounded * (2**-32 - 2**-55) + 2**-33).astype(np.float32).astype(np.float64)
    return torch.from_numpy(-np.log(-np.log1p(-v)))


def kept(seed, shape, dropout):
    """Whether dropout keeps each pair."""
    return torch.from_numpy(bits(seed, shape) >= math.floor(float(np.float32(dropout)) * 2**32))
