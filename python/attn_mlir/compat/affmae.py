"""AFFMAE's kernels for tokens that lie on no grid."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.deformable_points import sample_points
from attn_mlir._ops.nearest4 import INTEGER_TYPES, check_grid, nearest4

__all__ = ["clamp_to_grid", "deform_point_attn", "dense_top4_knn"]

_IS_DETERMINISTIC = {"csr_knn_cached": True, "csr_cached": True, "atomic": False}

_Function = Callable[..., Tensor]


def _also_takes(**aliases: str) -> Callable[[_Function], _Function]:
    """Lets a caller name arguments as the keys of `aliases` do."""

    def decorate(function: _Function) -> _Function:
        @functools.wraps(function)
        def renamed(*arguments: Any, **keywords: Any) -> Tensor:
            for alias, name in aliases.items():
                if alias in keywords:
                    if name in keywords:
                        raise TypeError(f"{alias} is another name for {name}, but got both")
                    keywords[name] = keywords.pop(alias)
            return function(*arguments, **keywords)

        return renamed

    return decorate


@_also_takes(database="coords")
def dense_top4_knn(coords: Tensor, H: int = 64, W: int = 64, BLOCK_P: int = 32) -> Tensor:
    """`attn_mlir.nearest4`, but floats are cut to integers. `BLOCK_P` has no effect."""
    checks.require_tensor("coords", coords)
    return nearest4(coords if coords.dtype in INTEGER_TYPES else coords.int(), (H, W))


@_also_takes(pos="points", grid_h="H", grid_w="W")
def clamp_to_grid(points: Tensor, H: int, W: int) -> Tensor:
    """The int32 cells of `points` `[..., 2]` as (x, y): rounded half to even, and clamped."""
    checks.require_tensor("points", points)
    checks.require_size("grid", (H, W))
    check_grid((H, W))
    if points.ndim == 0 or points.shape[-1] != 2:
        raise ValueError(f"points must have shape [..., 2], got {list(points.shape)}")
    # A 16-bit type may not hold the last cell's number.
    wide = points.detach().to(torch.promote_types(points.dtype, torch.float32))
    x, y = wide.nan_to_num().round().unbind(-1)
    return torch.stack([x.clamp(0, W - 1), y.clamp(0, H - 1)], -1).int()


def deform_point_attn(
    query_pos: Tensor,
    kv_pos: Tensor,
    sampling_offsets: Tensor,
    attn_logits: Tensor,
    values: Tensor,
    tau: float | Tensor,
    nn4_idx: Tensor | None = None,
    grid_h: int = 64,
    grid_w: int = 64,
    backend: str = "csr_knn_cached",
) -> Tensor:
    """`attn_mlir.deformable_points`, with the form of backward that `backend` names.

    `"csr_knn_cached"` and `"csr_cached"` are the deterministic form. `"atomic"` is the other,
    unless `torch.use_deterministic_algorithms(True)` is set.
    """
    if not isinstance(backend, str) or backend not in _IS_DETERMINISTIC:
        raise ValueError(
            f"Unknown deform backend: {backend!r}; it must be one of {', '.join(_IS_DETERMINISTIC)}"
        )
    tensors = (query_pos, kv_pos, sampling_offsets, attn_logits, values)
    return sample_points(*tensors, tau, (grid_h, grid_w), nn4_idx, _IS_DETERMINISTIC[backend])
