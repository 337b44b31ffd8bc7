"""Multi-scale deformable attention: each query sums samples of a pyramid of maps."""

import dataclasses
from collections.abc import Sequence
from typing import Literal

import torch
from torch import Tensor

from attn_mlir._ops import checks, gather, ir
from attn_mlir._ops.backward import Differentiable
from attn_mlir._ops.call import Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._ops.tensors import autocast, widened
from attn_mlir._target import scope

_MAX_LEVELS = 64
_INDEX_TYPES = (torch.int32, torch.int64)


@with_shortcut
def deformable(
    value: Tensor,
    shapes: Tensor | Sequence[Sequence[int]],
    locations: Tensor,
    weights: Tensor,
    *,
    level_start: Tensor | Sequence[int] | None = None,
    points: Sequence[int] | None = None,
    sampling: Literal["bilinear", "discrete"] = "bilinear",
) -> Tensor:
    """Sums `weight * bilinear(map at (x * w - 0.5, y * h - 0.5))` over levels and points.

    A tap off its map is zero, and a location that is not finite adds nothing.

    Args:
        value: `[B,N,H,C]`: L maps, one after another and each row by row.
        shapes: each map's `(h, w)`: a list, or an int32 or int64 tensor `[L,2]` that is read on
            the device.
        locations: `[B,Q,H,L,P,2]`, as (x, y) from 0 to 1; float32 or of `value`'s type.
        weights: `[B,Q,H,L,P]`, used as given; likewise.
        level_start: each map's first row in `value`, if not the sum of the sizes before it. A
            list, or a tensor `[L]`.
        points: the number of points on each level. The axes L and P are then one, of their sum.
        sampling: `"discrete"` reads the pixel `trunc(x * w + 0.5)`, and likewise for y, clamped
            to the map. It gives `locations` no gradient.

    Returns:
        `[B,Q,H,C]`, row-major.
    """
    for name, tensor in ("value", value), ("locations", locations), ("weights", weights):
        checks.require_tensor(name, tensor)
    if sampling not in ("bilinear", "discrete"):
        raise ValueError(f"sampling must be 'bilinear' or 'discrete', got {sampling!r}")
    if points is not None:
        checks.require_integers("points", points)

    # A schema has no union of a list and a tensor, so each takes two arguments.
    sides = shapes_tensor = starts = starts_tensor = None
    if isinstance(shapes, Tensor):
        if shapes.ndim != 2 or shapes.shape[1] != 2:
            raise ValueError(f"shapes must have shape [L, 2], got {list(shapes.shape)}")
        shapes_tensor, levels = shapes, shapes.shape[0]
    else:
        sides, levels = _flatten_shapes(shapes), len(shapes)
    if isinstance(level_start, Tensor):
        starts_tensor = level_start
    elif level_start is not None:
        checks.require_integers("level_start", level_start)
        starts = level_start

    _require_axes(locations, weights, levels if points is None else None)
    is_discrete = sampling == "discrete"
    if is_discrete:
        locations = locations.detach()
    if points is None:
        locations, weights = locations.flatten(3, 4), weights.flatten(3, 4)
    maps = (sides, shapes_tensor, starts, starts_tensor, points)
    return _op(scope.target, value, locations, weights, is_discrete, *maps)[0]


def _flatten_shapes(shapes: Sequence[Sequence[int]]) -> list[int]:
    if not isinstance(shapes, (list, tuple)):
        raise checks.wrong_type("shapes", "a tensor or a list of pairs (height, width)", shapes)
    sides: list[int] = []
    for shape in shapes:
        checks.require_size("each of shapes", shape)
        sides.extend(shape)
    return sides


def _require_axes(locations: Tensor, weights: Tensor, levels: int | None) -> None:
    """Checks the axes that the op does not see apart. With no `levels`, L and P are one."""
    shape = locations.shape
    if levels is None:
        if len(shape) != 5 or shape[4] != 2:
            raise ValueError(
                f"with points, locations must have shape [B, Q, H, sum(points), 2], "
                f"got {list(shape)}"
            )
    elif len(shape) != 6 or shape[3] != levels or shape[5] != 2:
        raise ValueError(
            f"locations must have shape [B, Q, H, L, P, 2] with L = {levels}, got {list(shape)}"
        )
    checks.check_shape("weights", weights, "locations.shape[:-1]", shape[:-1])


@dataclasses.dataclass(slots=True)
class _Deformable(Differentiable):
    NAME = "deformable"

    value: Tensor
    locations: Tensor
    weights: Tensor
    discrete: bool
    shapes: Sequence[int] | None = None
    shapes_tensor: Tensor | None = None
    level_start: Sequence[int] | None = None
    level_start_tensor: Tensor | None = None
    points: Sequence[int] | None = None

    def allocate(self) -> list[Tensor]:
        gather.check_values("value", self.value)
        gather.check_samples("locations", self.locations, self.value)
        gather.check_samples("weights", self.weights, self.value)
        levels, device = self._levels(), self.value.device
        if not 1 <= levels <= _MAX_LEVELS:
            raise ValueError(f"shapes must have 1 to {_MAX_LEVELS} levels, got {levels}")
        if self.shapes_tensor is not None:
            checks.check_tensor("shapes", self.shapes_tensor, _INDEX_TYPES, device)
        if self.level_start_tensor is not None:
            checks.check_tensor("level_start", self.level_start_tensor, _INDEX_TYPES, device)
            checks.check_shape("level_start", self.level_start_tensor, "[L]", (levels,))
        _check_per_level("level_start", self.level_start, levels)
        _check_per_level("points", self.points, levels)
        if self.points is not None and sum(self.points) != self.weights.shape[3]:
            raise ValueError(
                f"points must add up to the {self.weights.shape[3]} samples of locations, "
                f"got {list(self.points)}"
            )
        if self.shapes is not None:
            self._check_maps(list(zip(self.shapes[::2], self.shapes[1::2], strict=True)))
        return [gather.empty_out(self.value, self.weights)]

    def source(self) -> bytes:
        function = self._function()
        return function.finish(self.NAME, [gather.out_in(function, self.value, "weights")])

    def inputs(self) -> Inputs:
        return (
            self.value,
            self.shapes_tensor,
            *(self.shapes or ()),
            self.locations,
            self.weights,
            self.level_start_tensor,
            *(self.level_start or ()),
            *(self.points or ()),
        )

    def autocast(self, dtype: torch.dtype) -> None:
        self.value = autocast(self.value, dtype)
        self.locations = widened(self.locations, unless=dtype)
        self.weights = widened(self.weights, unless=dtype)

    def variables(self) -> dict[str, Tensor]:
        return {"value": self.value, "locations": self.locations, "weights": self.weights}

    def backward_function(self, deterministic: bool) -> ir.Function:
        function = self._function()
        if deterministic:
            function.clause("deterministic")
        return function

    def _function(self) -> ir.Function:
        function, levels = ir.Function(), self._levels()
        ins = [
            function.argument("value", ir.tensor_type(self.value.dtype, 3, self.value.shape[3])),
            _integers(function, "shapes", self.shapes_tensor, levels, 2),
            function.argument("locations", ir.tensor_type(self.locations.dtype, 4, 2)),
            function.argument("weights", ir.tensor_type(self.weights.dtype, 4)),
        ]
        function.leading_clause(f"ins({ir.typed(*ins)})")
        if self.level_start is not None or self.level_start_tensor is not None:
            starts = _integers(function, "level_start", self.level_start_tensor, levels)
            function.clause(f"level_start({ir.typed(starts)})")
        if self.points is not None:
            counts = [function.argument(f"points{level}", "index") for level in range(levels)]
            function.clause(f"points({ir.names(*counts)})")
        if self.discrete:
            function.clause("discrete")
        return function

    def _levels(self) -> int:
        if self.shapes_tensor is not None:
            return self.shapes_tensor.shape[0]
        return len(self.shapes or ()) // 2

    def _check_maps(self, shapes: list[tuple[int, int]]) -> None:
        rows = self.value.shape[1]
        if not all(0 <= side <= checks.MAX_LENGTH for shape in shapes for side in shape):
            raise ValueError(
                f"each side in shapes must be from 0 to {checks.MAX_LENGTH}, got {shapes}"
            )
        sizes = [height * width for height, width in shapes]
        if self.level_start is None and self.level_start_tensor is None:
            if sum(sizes) != rows:
                raise ValueError(
                    f"the maps of shapes must add up to value's {rows} rows, "
                    f"got {shapes} with {sum(sizes)}"
                )
            return
        for level, size in enumerate(sizes):
            start = 0 if self.level_start is None else self.level_start[level]
            if start + size > rows:
                place = "" if self.level_start is None else f" at level_start {start}"
                raise ValueError(
                    f"each map of shapes must lie within value's {rows} rows, "
                    f"got {shapes[level]}{place}"
                )


def _check_per_level(name: str, numbers: Sequence[int] | None, levels: int) -> None:
    if numbers is None:
        return
    if len(numbers) != levels or not all(0 <= number <= checks.MAX_LENGTH for number in numbers):
        raise ValueError(
            f"{name} must hold a number from 0 to {checks.MAX_LENGTH} for each of the "
            f"{levels} levels, got {list(numbers)}"
        )


def _integers(function: ir.Function, name: str, tensor: Tensor | None, *shape: int) -> ir.Value:
    """An operand that the caller gave as `tensor`, or else as a list."""
    if tensor is None:
        return function.table(name, *shape)
    return function.argument(name, ir.tensor_type(tensor.dtype, 0, *shape))


_op = register(_Deformable)
