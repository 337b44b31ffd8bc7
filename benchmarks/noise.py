"""The generator of docs/noise.md, for a strip at a time."""

from torch import Tensor

from .accuracy import Strip

SEED = 1

_LOW = 2**32 - 1


def _mix(state: int) -> int:
    state = (state + 0x9E3779B97F4A7C15) % 2**64
    for shift, factor in (30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB):
        state = (state ^ state >> shift) * factor % 2**64
    return state ^ state >> 31


def _bits(strip: Strip) -> Tensor:
    """int64 wraps as unsigned arithmetic does, and each mask drops what its sign shifts in."""
    key = _mix(_mix(SEED) ^ (strip.b << 32 | strip.h))
    x = ((key & _LOW | 1) + strip.i * 0x9E3779BA) & _LOW
    y = ((key >> 32 | 1) + strip.j * 0x6A09E666) & _LOW
    product = x * y
    r = ((product ^ _mix(key) & _LOW) * 0x7FEB352D) & _LOW
    return ((r ^ r >> 15 ^ product >> 32) * 0x846CA68B) & _LOW


def gumbel(strip: Strip) -> Tensor:
    uniform = (_bits(strip).float().double() * (2**-32 - 2**-55) + 2**-33).float().double()
    return -(-(-uniform).log1p()).log()


def is_kept(strip: Strip, dropout: float) -> Tensor:
    """`dropout` has to be exact in float32."""
    return _bits(strip) >= int(dropout * 2**32)
