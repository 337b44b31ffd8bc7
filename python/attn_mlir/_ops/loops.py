"""The fewest loops that visit tensors which broadcast against each other."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from torch import Tensor

from attn_mlir._ops.tensors import signless

MAX_LOOPS = 8


def broadcast_shape(tensors: dict[str, Tensor]) -> list[int]:
    shape = [1] * max(tensor.ndim for tensor in tensors.values())
    for tensor in tensors.values():
        for axis, size in enumerate(tensor.shape, len(shape) - tensor.ndim):
            if shape[axis] == 1:
                shape[axis] = size
            elif size != 1 and size != shape[axis]:
                shapes = [str(list(each.shape)) for each in tensors.values()]
                raise ValueError(
                    f"{' and '.join(tensors)} must broadcast, got shapes {' and '.join(shapes)}"
                )
    return shape


class View(NamedTuple):
    """A tensor with one axis for each loop that it is not broadcast along."""

    loops: list[int]
    sizes: list[int]
    strides: list[int]

    def of(self, tensor: Tensor) -> Tensor:
        return signless(tensor).as_strided(self.sizes, self.strides)


def views_of(tensors: Sequence[Tensor], result: Tensor) -> list[View]:
    """The loops run through `result` in the order of its memory."""
    sizes = result.shape
    axes = [axis for axis, size in enumerate(sizes) if size != 1]
    if not axes:
        return [View([0], [1], [1]) for _ in tensors]
    strides = [_strides(tensor, result.ndim) for tensor in tensors]

    def continues(outer: int, inner: int) -> bool:
        pairs = ((each[outer], each[inner]) for each in strides)
        return all(a == (None if b is None else b * sizes[inner]) for a, b in pairs)

    loops: list[list[int]] = []
    for axis in sorted(axes, key=lambda axis: -result.stride()[axis]):
        if not loops or not continues(loops[-1][-1], axis):
            loops.append([])
        loops[-1].append(axis)
    if len(loops) > MAX_LOOPS:
        raise ValueError(
            f"the operands must have at most {MAX_LOOPS} dimensions once those that lie next to "
            f"each other in all of them are joined, got {len(loops)}"
        )

    views = [View([], [], []) for _ in tensors]
    for view, each in zip(views, strides, strict=True):
        for number, loop in enumerate(loops):
            if (stride := each[loop[-1]]) is not None:
                view.loops.append(number)
                view.sizes.append(math.prod(sizes[axis] for axis in loop))
                view.strides.append(stride)
    return views


def _strides(tensor: Tensor, rank: int) -> list[int | None]:
    """None for an axis that is broadcast."""
    own = [None if size == 1 else tensor.stride(axis) for axis, size in enumerate(tensor.shape)]
    return [*[None] * (rank - tensor.ndim), *own]
