"""The rows of a skip list, on the host's side. `skip_list` defines their format."""

import torch
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.skip_list import count_key_tiles

TILE = 128


def list_shape(q: Tensor, k: Tensor) -> tuple[int, int, int, int]:
    """Refuses more keys than a list can name."""
    batch, heads, queries, _ = checks.check_tokens("q", "[B, H, Lq, D]", q)
    keys = checks.check_tokens("k", "[B, Hkv, Lk, D]", k)[2]
    return batch, heads, (queries + TILE - 1) // TILE, count_key_tiles(keys, TILE) + 2


def row_of_every_tile(like: Tensor, length: int) -> Tensor:
    """`[2, 0, nk, -1, ...]` on the device of `like`, made without a copy from the host."""
    row = like.new_full((length,), -1, dtype=torch.int16)
    for place, value in enumerate((2, 0, length - 2)):
        row[place : place + 1].fill_(value)
    return row


def _runs(lists: Tensor) -> tuple[Tensor, Tensor]:
    """The first tile and the end of each run. Pairs past a row's count are empty runs."""
    pairs = (lists.shape[-1] - 1) // 2
    a, b = lists[..., 1 : 1 + 2 * pairs].unflatten(-1, (pairs, 2)).unbind(-1)
    is_counted = 2 * torch.arange(1, pairs + 1, device=lists.device) <= lists[..., :1]
    is_downward = a > b
    first, end = torch.minimum(a, b) + is_downward, torch.maximum(a, b) + is_downward
    return first * is_counted, end * is_counted


def count_named(lists: Tensor) -> int:
    """The tiles in lists that `skip_list` has written, so that their runs do not overlap."""
    first, end = _runs(lists)
    return int((end - first).sum())


def tile_map(lists: Tensor) -> Tensor:
    """Bool `[..., nk]`, true for the tiles in lists that `skip_list` has written."""
    first, end = (bound.long() for bound in _runs(lists))
    steps, one = torch.zeros_like(lists), torch.ones_like(lists)
    steps.scatter_add_(-1, first, one).scatter_add_(-1, end, -one)
    return steps.cumsum(-1)[..., :-2] > 0
