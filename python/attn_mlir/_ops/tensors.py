"""Allocating and casting tensors, real or fake."""

import torch
from torch import Tensor


def empty_in_order_of(like: Tensor, last_size: int, dtype: torch.dtype | None = None) -> Tensor:
    """A dense tensor with the order of dimensions of `like`, and its sizes but for the last."""
    if like.shape[-1] == last_size:
        return torch.empty_like(like, dtype=dtype)
    # An axis that is broadcast or has one element has no order, so it keeps its place.
    strides = like.stride()
    ordered = [axis for axis in range(like.ndim) if strides[axis] != 0 and like.shape[axis] != 1]
    by_stride = iter(sorted(ordered, key=lambda axis: -strides[axis]))
    order = [next(by_stride) if axis in ordered else axis for axis in range(like.ndim)]
    shape = (*like.shape[:-1], last_size)
    return torch.empty_permuted(shape, order, dtype=dtype or like.dtype, device=like.device)


def signless(tensor: Tensor) -> Tensor:
    """An entry's integers have no sign, and it takes them as signed ones."""
    return tensor.view(torch.int8) if tensor.dtype == torch.uint8 else tensor


def is_castable(tensor: Tensor) -> bool:
    """What autocast casts elsewhere: every floating-point type but float64."""
    return tensor.is_floating_point() and tensor.dtype != torch.float64


def autocast(tensor: Tensor, dtype: torch.dtype) -> Tensor:
    return tensor.to(dtype) if is_castable(tensor) else tensor


def widened(tensor: Tensor, unless: torch.dtype | None = None) -> Tensor:
    """`autocast` to float32, `unless` the tensor has that type.

    Nothing is narrowed: a position would move, and the lowest bias fits no other type.
    """
    return tensor if tensor.dtype == unless else autocast(tensor, torch.float32)
