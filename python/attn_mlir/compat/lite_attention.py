"""LiteAttention's skip lists: its `flash_attn_func` and its layer, for `[B,L,H,D]` tensors."""

import functools
import os
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.dense import dense
from attn_mlir._ops.skip_list import skip_list
from attn_mlir._skip.layer import SkipLayer
from attn_mlir._skip.lists import TILE, list_shape
from attn_mlir._skip.state import for_backward

__all__ = ["LiteAttention", "flash_attn_func"]


def flash_attn_func(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    softmax_scale: float | None = None,
    causal: bool = False,
    *,
    qv: None = None,
    q_descale: None = None,
    k_descale: None = None,
    v_descale: None = None,
    use_int8: bool = False,
    window_size: Sequence[int] = (-1, -1),
    attention_chunk: int = 0,
    softcap: float = 0.0,
    num_splits: int = 1,
    pack_gqa: bool | None = None,
    deterministic: bool = False,
    sm_margin: int = 0,
    attn_read_list: Tensor | None = None,
    attn_must_do_list: Tensor | Sequence[int] | None = None,
    attn_write_list: Tensor | None = None,
    thr: float = -3.0,
    return_softmax_lse: bool = False,
    reverse_skip_list: bool = False,
    phase: bool = False,
    bwd_block_mask: None = None,
) -> Any:
    """`attn_mlir.skip_list`, or without lists `attn_mlir.dense`. Returns `out` or `(out, lse)`.

    Args:
        attn_read_list: int16 `[B or more,H,nq,nk+2]`, in tiles of 128 by 128.
        attn_must_do_list: one row of a list, whose tiles are not dropped. It is read on the host.
        attn_write_list: shaped like the read list, and filled in place.
        phase: True walks upward.

    `reverse_skip_list`, `num_splits`, `pack_gqa` and `sm_margin` have no effect. FlashAttention 3's
    other keywords must have their defaults.
    """
    _require_defaults(
        qv=(qv, None),
        q_descale=(q_descale, None),
        k_descale=(k_descale, None),
        v_descale=(v_descale, None),
        use_int8=(use_int8, False),
        window_size=(tuple(window_size), (-1, -1)),
        attention_chunk=(attention_chunk, 0),
        softcap=(softcap, 0.0),
        bwd_block_mask=(bwd_block_mask, None),
    )
    if deterministic and not torch.are_deterministic_algorithms_enabled():
        raise ValueError(
            "deterministic must be False unless torch.use_deterministic_algorithms(True) is set, "
            f"got {deterministic}"
        )
    q, k, v = _heads_first(q=q, k=k, v=v)
    options: dict[str, Any] = {"scale": softmax_scale, "causal": causal}
    options["return_lse"] = return_softmax_lse
    if attn_read_list is None and attn_write_list is None:
        return _heads_last(dense(q, k, v, align="bottom_right", **options))

    read = _rows_in_use("attn_read_list", attn_read_list, q, k)
    write = _rows_in_use("attn_write_list", attn_write_list, q, k)
    if read is not None:
        read = for_backward(read, q, k, v)
    if attn_must_do_list is not None:
        options["must_keep"] = _tokens_of_row(attn_must_do_list)
    out, written, *lse = skip_list(q, k, v, read, threshold=thr, descending=not phase, **options)
    if write is not None:
        write.copy_(written)
    return _heads_last([out, *lse])


class LiteAttention(SkipLayer):
    """Attention that keeps its skip lists from one denoising step to the next.

    Without `reverse_skip_list`, every call walks downward. `max_batch_size` has no effect.
    """

    def __init__(
        self,
        enable_skipping: bool = True,
        threshold: float = -10.0,
        max_batch_size: int = 2,
        reverse_skip_list: bool = True,
        use_int8: bool = False,
    ) -> None:
        super().__init__(threshold)
        self.set_threshold(threshold)
        _require_defaults(use_int8=(use_int8, False))
        self.enable_skipping, self.reverse_skip_list = enable_skipping, reverse_skip_list
        self.max_batch_size, self.use_int8 = max_batch_size, use_int8

    def forward(
        self,
        query: Tensor,
        key: Tensor,
        value: Tensor,
        scale: float | None = None,
        return_softmax_lse: bool = False,
        must_do_list: Sequence[int] | None = None,
        must_skip_list: Sequence[int] | None = None,
    ) -> Any:
        """Returns `out` `[B,L,H,D]`, or that and lse `[B,H,L]`.

        Both lists hold ranges of keys, as `[start, end, start, end, ...]`. A tile that overlaps one
        of `must_do_list` is not dropped, and one that overlaps `must_skip_list` is left out of the
        first list, and so of all later ones.
        """
        _require_defaults(use_int8=(self.use_int8, False))
        q, k, v = _heads_first(query=query, key=key, value=value)
        options: dict[str, Any] = {"scale": scale, "return_lse": return_softmax_lse}
        if not self.enable_skipping:
            return _heads_last(dense(q, k, v, **options))

        keys = k.shape[2]
        if must_do_list is not None:
            options["must_keep"] = _ranges("must_do_list", must_do_list, keys)
        if must_skip_list is not None:
            skipped = _ranges("must_skip_list", must_skip_list, keys)
            options["first_row"] = functools.partial(_row_without, skipped, keys)
        options["turns_round"] = self.reverse_skip_list
        return _heads_last(self._attend(q, k, v, None, **options))

    @property
    def read_list(self) -> Tensor | None:
        """The list that the next call reads, or None before the first."""
        return self._states[None].lists if self._states else None

    def reset_skip_state(self) -> None:
        self._states.clear()

    def set_threshold(self, threshold: float) -> None:
        checks.require_real("threshold", threshold)
        if threshold >= 0 and os.environ.get("LITE_ATTENTION_DEBUG", "FALSE") == "FALSE":
            raise ValueError(
                f"threshold must be negative unless LITE_ATTENTION_DEBUG is set, got {threshold}"
            )
        self.threshold = threshold

    def enable_skip_optimization(self, enable: bool = True) -> None:
        """The lists are kept while skipping is off."""
        self.enable_skipping = enable


def _require_defaults(**arguments: tuple[object, object]) -> None:
    """Each argument is a pair of its value and its default."""
    for name, (value, default) in arguments.items():
        if isinstance(value, Tensor) or value != default:
            found = "a tensor" if isinstance(value, Tensor) else repr(value)
            raise ValueError(f"{name} is not supported, so it must be {default}, got {found}")


def _heads_first(**tensors: Tensor) -> list[Tensor]:
    for name, tensor in tensors.items():
        checks.require_tensor(name, tensor)
        checks.check_tokens(name, "[B, L, H, D]", tensor, length_axis=1)
    return [tensor.transpose(1, 2) for tensor in tensors.values()]


def _heads_last(results: Tensor | Sequence[Tensor]) -> Any:
    out, *lse = [results] if isinstance(results, Tensor) else results
    out = out.transpose(1, 2).contiguous()
    return (out, *lse) if lse else out


def _rows_in_use(name: str, lists: Tensor | None, q: Tensor, k: Tensor) -> Tensor | None:
    """Callers allocate their lists for the largest batch that they will see."""
    if lists is None:
        return None
    checks.require_tensor(name, lists)
    checks.check_tensor(name, lists, (torch.int16,), q.device)
    rows = lists[: q.shape[0]] if lists.ndim == 4 else lists
    checks.check_shape(name, rows, "[B, H, nq, nk + 2]", list_shape(q, k))
    return rows


def _tokens_of_row(row: Tensor | Sequence[int]) -> list[tuple[int, int]]:
    """The ranges of tokens in the tiles that one row of a list names."""
    row = row.tolist() if isinstance(row, Tensor) else row
    checks.require_integers("attn_must_do_list", row)
    values = row[1 : 1 + max(row[0], 0)] if row else []
    pairs = zip(values[::2], values[1::2], strict=False)
    runs = [(a, b) if a <= b else (b + 1, a + 1) for a, b in pairs]
    return [(TILE * max(first, 0), TILE * max(end, 0)) for first, end in runs]


def _ranges(name: str, bounds: Sequence[int], keys: int) -> list[tuple[int, int]]:
    checks.require_integers(name, bounds)
    if len(bounds) % 2 != 0:
        raise ValueError(f"{name} must hold a start and an end for each range, got {bounds}")
    ranges = list(zip(bounds[::2], bounds[1::2], strict=True))
    for start, end in ranges:
        if not 0 <= start < end <= keys:
            raise ValueError(
                f"each range of {name} must have 0 <= start < end <= {keys}, got {(start, end)}"
            )
    return ranges


def _row_without(ranges: Sequence[tuple[int, int]], keys: int) -> list[int]:
    """The row that names the tiles which overlap none of `ranges`."""
    values, first = [], 0
    for start, end in sorted(ranges):
        if first < start // TILE:
            values += [first, start // TILE]
        first = max(first, (end + TILE - 1) // TILE)
    if first * TILE < keys:
        values += [first, (keys + TILE - 1) // TILE]
    return [len(values), *values]
