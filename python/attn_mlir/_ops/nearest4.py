"""The table of the four nearest points, for each cell of a grid."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir
from attn_mlir._ops.call import Call, Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._target import scope

INTEGER_TYPES = (torch.int16, torch.int32, torch.int64)


@with_shortcut
def nearest4(points: Tensor, grid: Sequence[int]) -> Tensor:
    """For the cell `y * w + x`, the four points with the smallest (squared distance, index).

    Args:
        points: `[B,N,2]` as (x, y), with N at least 4. Integers may repeat or lie off the grid.
            Floats are rounded half to even and clamped to the grid.
        grid: `(h, w)`.

    Returns:
        int32 `[B,h*w,4]`, the nearest first.
    """
    checks.require_tensor("points", points)
    checks.require_size("grid", grid)
    return _op(scope.target, points, grid)[0]


def table_of_keys(key_pos: Tensor, grid: Sequence[int]) -> Tensor:
    """The table that `deformable_points` builds, for which integers are clamped too."""
    points = key_pos.float() if key_pos.dtype in INTEGER_TYPES else key_pos.detach()
    return _op(scope.target, points, grid, "key_pos")[0]


def check_grid(grid: Sequence[int]) -> int:
    """Returns the number of cells."""
    height, width = grid
    if height < 1 or width < 1 or height * width > checks.MAX_LENGTH:
        raise ValueError(
            f"grid must have positive sides and at most {checks.MAX_LENGTH} cells, "
            f"got {tuple(grid)}"
        )
    return height * width


def add_grid(function: ir.Function) -> None:
    sides = [function.argument(name, "index") for name in ("height", "width")]
    function.leading_clause(f"grid({ir.names(*sides)})")


@dataclasses.dataclass(slots=True)
class _Nearest4(Call):
    NAME = "nearest4"

    points: Tensor
    grid: Sequence[int]
    name: str | None = None
    """What errors call `points`."""

    def allocate(self) -> list[Tensor]:
        name, shape = self.name or "points", self.points.shape
        dtypes = (*INTEGER_TYPES, *checks.MAIN_TYPES)
        checks.check_tensor(name, self.points, dtypes, self.points.device)
        if len(shape) != 3 or shape[1] < 4 or shape[2] != 2:
            raise ValueError(
                f"{name} must have shape [B, N, 2] with N at least 4, got {list(shape)}"
            )
        checks.check_length(name, shape[0], "a batch size")
        checks.check_length(name, shape[1])
        return [self.points.new_empty((shape[0], check_grid(self.grid), 4), dtype=torch.int32)]

    def source(self) -> bytes:
        function = ir.Function()
        [points] = function.operands("ins", {"points": ir.tensor_type(self.points.dtype, 2, 2)})
        add_grid(function)
        sizes = [function.size(points, 0), function.multiply(function["height"], function["width"])]
        return function.finish(self.NAME, [function.empty(torch.int32, sizes, 4)])

    def inputs(self) -> Inputs:
        return (self.points, *self.grid)


_op = register(_Nearest4)
