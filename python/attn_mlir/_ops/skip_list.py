"""Attention over listed key tiles, which also writes the list for the next denoising step."""

import dataclasses
import math
from collections.abc import Sequence

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir
from attn_mlir._ops.attention import Attention, AttentionFunction
from attn_mlir._ops.call import Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._ops.tensors import widened
from attn_mlir._target import scope

_TILE_UNIT = 128
_MAX_TILE = 4096
_MAX_KEY_TILES = 32765  # so that a row's length, 2 more, fits in int16


@with_shortcut
def skip_list(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    read_list: Tensor | None = None,
    *,
    threshold: float | Tensor = -10.0,
    descending: bool | Tensor = False,
    must_keep: Sequence[tuple[int, int]] | None = None,
    tile: tuple[int, int] = (128, 128),
    causal: bool = False,
    scale: float | None = None,
    return_lse: bool = False,
) -> tuple[Tensor, ...]:
    """Attention of q `[B,H,Lq,D]` to the tiles of k and v that `read_list` names.

    With nq query tiles and nk key tiles, a list is int16 `[B,H,nq,nk+2]`. A row is
    `[n, a0, b0, a1, b1, ...]`: n values follow, and each pair names the tiles from a towards b,
    without b.

    Args:
        read_list: the tiles to compute; None is all of them.
        threshold: a tile is left out of `write_list` if, for each of its queries, its largest
            weight is at most `2 ** threshold` times the largest before it. A number, or a 0-d
            float32 tensor that is read on the device.
        descending: walks the tiles downward. A bool, or a 0-d bool tensor.
        must_keep: token ranges `(start, end)`; a walked tile that overlaps one is always written.
        tile: the queries and keys of a tile; multiples of 128, at most 4096.
        causal: hides the keys after each query, and needs Lq = Lk.
        scale: `D ** -0.5` by default.
        return_lse: also returns the log of the denominator, float32 `[B,H,Lq]`.

    Returns:
        `(out, write_list)` or `(out, write_list, lse)`.
    """
    checks.require_attention(q, k, v, scale, causal, return_lse)
    if read_list is not None:
        checks.require_tensor("read_list", read_list)
    checks.require_pair("tile", "(queries, keys)", tile)
    for size in tile:
        checks.require_integer("each size of tile", size)

    # A schema has no union of a number and a tensor, so each takes two arguments.
    threshold_tensor = descending_tensor = None
    if isinstance(threshold, Tensor):
        threshold, threshold_tensor = 0.0, threshold
    if isinstance(descending, Tensor):
        descending, descending_tensor = False, descending
    checks.require_real("threshold", threshold)
    checks.require_bool("descending", descending)

    bounds = None if must_keep is None else _flatten_ranges(must_keep)
    options = (tile, threshold, descending, read_list, threshold_tensor, descending_tensor, bounds)
    return tuple(_op(scope.target, q, k, v, scale, causal, return_lse, *options))


def count_key_tiles(keys: int, columns: int) -> int:
    """Refuses more than a list can name."""
    key_tiles = (keys + columns - 1) // columns
    if key_tiles > _MAX_KEY_TILES:
        raise ValueError(
            f"k must have at most {_MAX_KEY_TILES} tiles, got {key_tiles} of {columns} keys"
        )
    return key_tiles


def _flatten_ranges(must_keep: Sequence[tuple[int, int]]) -> list[int]:
    if not isinstance(must_keep, (list, tuple)):
        raise checks.wrong_type("must_keep", "a list of pairs (start, end)", must_keep)
    bounds: list[int] = []
    for pair in must_keep:
        checks.require_pair("each range of must_keep", "(start, end)", pair)
        for bound in pair:
            checks.require_integer("each bound of must_keep", bound)
            bounds.append(bound)
    return bounds


@dataclasses.dataclass(slots=True)
class _SkipList(Attention):
    NAME = "skip_list"

    tile: tuple[int, int]
    threshold: float
    descending: bool
    read_list: Tensor | None = None
    threshold_tensor: Tensor | None = None
    descending_tensor: Tensor | None = None
    must_keep: Sequence[int] | None = None

    def allocate(self) -> list[Tensor]:
        batch, heads, queries, keys = checks.check_attention(self.q, self.k, self.v, self.scale)
        if self.causal and queries != keys:
            raise ValueError(f"causal needs as many queries as keys, got {queries} and {keys}")
        query_tiles, key_tiles = self._count_tiles(queries, keys)
        shape = (batch, heads, query_tiles, key_tiles + 2)
        if self.read_list is not None:
            checks.check_tensor("read_list", self.read_list, (torch.int16,), self.q.device)
            checks.check_shape("read_list", self.read_list, "[B, H, nq, nk + 2]", shape)
        if math.isnan(self.threshold):
            raise ValueError(f"threshold must be a number, got {self.threshold}")
        checks.check_scalar("threshold", self.threshold_tensor, torch.float32, self.q.device)
        checks.check_scalar("descending", self.descending_tensor, torch.bool, self.q.device)
        bounds = self.must_keep or []
        for start, end in zip(bounds[::2], bounds[1::2], strict=True):
            if not 0 <= start <= end:
                raise ValueError(
                    f"each range of must_keep must have 0 <= start <= end, got {(start, end)}"
                )
        return self.results(self.q.new_empty(shape, dtype=torch.int16))

    def source(self) -> bytes:
        function = self._with_tiles(AttentionFunction(self))
        function.operand("threshold", "f32" if self.threshold_tensor is None else "tensor<f32>")
        function.operand("descending", "i1" if self.descending_tensor is None else "tensor<i1>")
        if count := len(self._padded_bounds()):
            bounds = [function.argument(f"bound{index}", "index") for index in range(count)]
            function.clause(f"must_keep({ir.names(*bounds)})")

        batch, heads, queries = rows = function.rows()
        out, *lse = function.results(rows)
        query_tiles = function.ceil_div(queries, self.tile[0])
        key_tiles = function.ceil_div(function.size(function.k, 2), self.tile[1])
        shape = [batch, heads, query_tiles, function.add(key_tiles, 2)]
        return function.finish(self.NAME, [out, function.empty(torch.int16, shape), *lse])

    def inputs(self) -> Inputs:
        return (
            *self.leading_inputs(),
            self.read_list,
            self.threshold if self.threshold_tensor is None else self.threshold_tensor,
            self.descending if self.descending_tensor is None else self.descending_tensor,
            *self._padded_bounds(),
        )

    def autocast(self, dtype: torch.dtype) -> None:
        Attention.autocast(self, dtype)
        if self.threshold_tensor is not None:
            self.threshold_tensor = widened(self.threshold_tensor)

    def save(self, results: list[Tensor]) -> list[Tensor]:
        # These shape the written list alone, so the caller may overwrite them before backward.
        self.threshold, self.descending = 0.0, False
        self.threshold_tensor = self.descending_tensor = self.must_keep = None
        return Attention.save(self, results)

    def backward_function(self, deterministic: bool) -> ir.Function:
        return self._with_tiles(AttentionFunction(self, deterministic))

    def backward_inputs(self) -> Inputs:
        return (*self.leading_inputs(), self.read_list)

    def _with_tiles(self, function: AttentionFunction) -> AttentionFunction:
        function.clause(f"tile({list(self.tile)})")
        if self.read_list is not None:
            function.operand("read", ir.tensor_type(torch.int16, 4))
        return function

    def _padded_bounds(self) -> Sequence[int]:
        """Empty ranges make those of must_keep up to 4, 8, 16..., so that few modules serve all."""
        if not self.must_keep:
            return ()
        count = len(self.must_keep)
        padded = max(8, 1 << (count - 1).bit_length())
        return [*self.must_keep, *[0] * (padded - count)]

    def _count_tiles(self, queries: int, keys: int) -> tuple[int, int]:
        for size in self.tile:
            if not 0 < size <= _MAX_TILE or size % _TILE_UNIT != 0:
                raise ValueError(
                    f"each size of tile must be a multiple of {_TILE_UNIT} from {_TILE_UNIT} to "
                    f"{_MAX_TILE}, got {tuple(self.tile)}"
                )
        rows, columns = self.tile
        return (queries + rows - 1) // rows, count_key_tiles(keys, columns)


_op = register(_SkipList)
