"""Attention after an exchange, which gives each process the whole sequence for some heads."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.dense import dense as local_dense
from attn_mlir._ops.neighborhood import neighborhood as local_neighborhood
from attn_mlir._ops.skip_list import skip_list as local_skip_list
from attn_mlir.distributed import _shards
from attn_mlir.distributed._all_to_all import Route
from attn_mlir.distributed._shards import Group, Lengths


def own_heads(heads: int, group: Group = None) -> range:
    """The heads of q that this process computes. The first ranks take any that are left over."""
    checks.require_integer("heads", heads)
    rank, size = _shards.rank_and_size(group)
    return _deal(heads, size)[rank]


def exchange(
    attend: Callable[[Tensor, Tensor, Tensor], Any],
    q: Tensor,
    k: Tensor,
    v: Tensor,
    *,
    group: Group = None,
    lengths: Lengths = None,
) -> Any:
    """Calls `attend(q, k, v)`, such as a `SkipListAttention`, on all tokens of `own_heads`.

    Tensors are `[B,H,L,D]`, with this process's tokens. `attend` returns a tensor, or a tuple of
    them, shaped like out or lse. The result is the same, for all heads of this process's tokens.

    Args:
        group: the processes; all of them by default.
        lengths: the tokens of each rank, if it has as many queries as keys. By default the
            processes tell each other, which waits for the device.
    """
    exchanged = _Exchange(q, k, v, group, lengths)
    return exchanged.back(attend(*exchanged.inputs))


def dense(
    q: Tensor, k: Tensor, v: Tensor, *, group: Group = None, lengths: Lengths = None, **options: Any
) -> Any:
    """`attn_mlir.dense` by `exchange`. Tensors among the options are whole, in every process."""
    if options.get("dropout", 0) != 0:
        raise ValueError(
            "dropout must be 0, since the processes would draw the same numbers for different "
            f"heads, got {options['dropout']}"
        )
    exchanged = _Exchange(q, k, v, group, lengths)
    for name, axis in ("bias", -3), ("mask", -3), ("slopes", -1), ("sink", -1):
        if (option := options.get(name)) is not None:
            checks.require_tensor(name, option)
            is_broadcast = axis == -3 and (option.ndim < 3 or option.shape[-3] == 1)
            options[name] = option if is_broadcast else exchanged.of_queries(name, option, axis)
    return exchanged.back(local_dense(*exchanged.inputs, **options))


def skip_list(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    read_list: Tensor | None = None,
    *,
    group: Group = None,
    lengths: Lengths = None,
    **options: Any,
) -> tuple[Tensor, ...]:
    """`attn_mlir.skip_list` by `exchange`. Both lists cover all tokens of `own_heads`."""
    exchanged = _Exchange(q, k, v, group, lengths)
    out, write_list, *lse = local_skip_list(*exchanged.inputs, read_list, **options)
    return exchanged.back(out), write_list, *exchanged.back(lse)


def neighborhood(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    kernel_size: int | Sequence[int],
    *,
    group: Group = None,
    lengths: Lengths = None,
    **options: Any,
) -> Any:
    """`attn_mlir.neighborhood` by `exchange`, on `[B,*grid,H,D]` sharded along the first axis.

    `lengths` count along that axis. Tensors among the options are whole, in every process.
    """
    checks.require_attention(q, k, v, None, False, False)
    for name, x in ("q", q), ("k", k), ("v", v):
        if not 4 <= x.ndim <= 6 or x.shape[1:-2] != q.shape[1:-2] or 0 in x.shape[2:-2]:
            raise ValueError(
                f"{name} must have shape [B, *grid, H, D], with q's grid of 1 to 3 axes, of which "
                f"only the first may be empty, got {list(x.shape)}"
            )
    own_grid, plane = q.shape[1:-2], math.prod(q.shape[2:-2])
    if lengths is not None:
        checks.require_integers("lengths", lengths)
        lengths = [length * plane for length in lengths]
    q, k, v = (x.flatten(1, -3).transpose(1, 2) for x in (q, k, v))
    exchanged = _Exchange(q, k, v, group, lengths)
    grid = (exchanged.inputs[0].shape[2] // plane, *own_grid[1:])

    if (bias := options.get("position_bias")) is not None:
        options["position_bias"] = exchanged.of_queries("position_bias", bias, 0)
    for name in "extra_k", "extra_v":
        if (extra := options.get(name)) is not None:
            options[name] = exchanged.of_keys(name, extra, 2)

    def on_grid(x: Tensor, sides: Sequence[int]) -> Tensor:
        return torch.unflatten(x.transpose(1, 2), 1, sides)

    def back(x: Tensor) -> Tensor:
        return on_grid(exchanged.back(x.flatten(1, len(grid)).transpose(1, 2)), own_grid)

    q, k, v = (on_grid(x, grid) for x in exchanged.inputs)
    results = local_neighborhood(q, k, v, kernel_size, **options)
    return back(results) if isinstance(results, Tensor) else tuple([back(x) for x in results])


def _deal(heads: int, ranks: int) -> list[range]:
    return _shards.runs_of([heads // ranks + (rank < heads % ranks) for rank in range(ranks)])


class _Exchange:
    """The inputs for this process's heads, and the way back."""

    def __init__(self, q: Tensor, k: Tensor, v: Tensor, group: Group, lengths: Lengths) -> None:
        q, k, v = _shards.checked_inputs(q, k, v)
        shards = _shards.find_shards(q, v, group, lengths)
        self._heads, self._key_heads = q.shape[1], k.shape[1]
        checks.require_count("the number of q's heads", self._heads)
        self._sharing = self._heads // self._key_heads

        heads = _deal(self._heads, len(shards.queries))
        key_heads = [self._read_by(run) for run in heads]
        self._own, self._own_keys = heads[shards.rank], key_heads[shards.rank]
        self._route = Route(group, shards.rank, shards.queries, heads)
        key_route = Route(group, shards.rank, shards.keys, key_heads)
        q, k, v = self._route.to_heads(q), key_route.to_heads(k), key_route.to_heads(v)
        self.inputs = q, self._regrouped(k, 1), self._regrouped(v, 1)

    def back(self, results: Any) -> Any:
        if isinstance(results, (tuple, list)):
            return tuple([self.back(result) for result in results])
        checks.require_tensor("each result of attend", results)
        rows = self.inputs[0].shape[:3]
        if results.ndim > 4 or results.shape[:3] != rows:
            raise ValueError(
                f"each result of attend must have 3 or 4 axes, starting with {list(rows)}, "
                f"got shape {list(results.shape)}"
            )
        if results.ndim == 3:
            return self._route.to_tokens(results.unsqueeze(3)).squeeze(3)
        return self._route.to_tokens(results)

    def of_queries(self, name: str, option: Tensor, axis: int) -> Tensor:
        """The part of an option that has an entry for each head of q."""
        return _part(name, option, axis, self._heads, self._own)

    def of_keys(self, name: str, option: Tensor, axis: int) -> Tensor:
        return self._regrouped(_part(name, option, axis, self._key_heads, self._own_keys), axis)

    def _read_by(self, heads: range) -> range:
        """A process without heads takes one of k's all the same, since the ops need one."""
        last = (heads.stop - 1) // self._sharing
        return range(min(heads.start // self._sharing, last), last + 1)

    def _regrouped(self, x: Tensor, axis: int) -> Tensor:
        """Repeats key heads, where this process's heads of q do not share them equally."""
        own, sharing = self._own, self._sharing
        if len(self._own_keys) == 1 or len(own) == sharing * len(self._own_keys):
            return x
        first = self._own_keys.start
        return torch.cat([x.narrow(axis, head // sharing - first, 1) for head in own], axis)


def _part(name: str, option: Tensor, axis: int, heads: int, own: range) -> Tensor:
    checks.require_tensor(name, option)
    if not -option.ndim <= axis < option.ndim or option.shape[axis] != heads:
        raise ValueError(
            f"{name} must have all {heads} heads on axis {axis}, got shape {list(option.shape)}"
        )
    return option.narrow(axis, own.start, len(own))
