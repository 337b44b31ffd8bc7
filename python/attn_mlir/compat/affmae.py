"""AFFMAE's kernels and attention layer, for tokens that lie on no grid."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

from attn_mlir._ops import checks
from attn_mlir._ops.deformable_points import sample_points
from attn_mlir._ops.dense import dense
from attn_mlir._ops.indexed import indexed_neighborhood
from attn_mlir._ops.indexed_plan import MemberPlan
from attn_mlir._ops.nearest4 import INTEGER_TYPES, check_grid, nearest4

__all__ = [
    "ClusterAttention",
    "FlashNeighborhoodAttentionFunction",
    "clamp_to_grid",
    "deform_point_attn",
    "dense_top4_knn",
    "nbhd_attn",
]

_NEIGHBORHOOD_BACKENDS = (
    *("auto", "torch", "triton", "triton_v1", "cuda"),
    *("flash_nbhd_attn", "flash_nbhd_attn_v1"),
)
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


def _check_backend(backend: str) -> None:
    if backend not in _NEIGHBORHOOD_BACKENDS:
        raise ValueError(
            f"backend must be one of {', '.join(_NEIGHBORHOOD_BACKENDS)}, got {backend!r}"
        )


def nbhd_attn(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    member_idx: Tensor | MemberPlan,
    scale: float,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    blank_k: Tensor | None = None,
    blank_v: Tensor | None = None,
    backend: str = "auto",
) -> Tensor:
    """`attn_mlir.indexed_neighborhood`. `backend` has no effect.

    An empty tensor stands for an absent option, and a mask may hold numbers.
    """
    _check_backend(backend)
    bias, mask, blank_k, blank_v = (
        None if isinstance(option, Tensor) and option.shape == (0,) else option
        for option in (bias, mask, blank_k, blank_v)
    )
    if isinstance(mask, Tensor):
        mask = mask.bool()
    out: Tensor = indexed_neighborhood(
        q, k, v, member_idx, bias=bias, mask=mask, blank_k=blank_k, blank_v=blank_v, scale=scale
    )
    return out


class FlashNeighborhoodAttentionFunction:
    """Called like an autograd function. The op behind `apply` has its own gradients."""

    @staticmethod
    def apply(
        q: Tensor,
        k: Tensor,
        v: Tensor,
        member_idx: Tensor | MemberPlan,
        bias: Tensor | None,
        mask: Tensor | None,
        blank_k: Tensor | None,
        blank_v: Tensor | None,
        scale: float,
        build_backward_state: bool = True,
    ) -> Tensor:
        """`nbhd_attn`. `build_backward_state` has no effect: the op knows whether it must."""
        return nbhd_attn(q, k, v, member_idx, scale, bias, mask, blank_k, blank_v)


def _offset_features(reach: int) -> Tensor:
    """(dx, dy, r, dy / r, dx / r) for each offset of at most `reach` on both axes, row by row."""
    steps = torch.arange(-reach, reach + 1, dtype=torch.float32)
    dy, dx = torch.cartesian_prod(steps, steps).unbind(1)
    r = torch.hypot(dx, dy)
    # No distance lies between 0 and 1.
    return torch.stack([dx, dy, r, dy / r.clamp_min(1), dx / r.clamp_min(1)], 1)


class ClusterAttention(nn.Module):
    """The layer, with the parameter names and the initialisation of AFFMAE's."""

    offset_features: Tensor

    def __init__(
        self,
        dim: int,
        num_heads: int,
        proj_drop: float = 0.0,
        backend: str = "auto",
        rel_pos_width: int = 255,
    ) -> None:
        super().__init__()
        _check_backend(backend)
        checks.require_count("rel_pos_width", rel_pos_width)
        self.scale = checks.head_size("dim", dim, "num_heads", num_heads) ** -0.5
        self.dim, self.num_heads, self.backend = dim, num_heads, backend

        # An optimizer's checkpoint counts on this order.
        self.q = nn.Linear(dim, dim)
        self.kv = nn.Linear(dim, 2 * dim)
        self.blank_k = nn.Parameter(0.2 * torch.randn(dim))
        self.blank_v = nn.Parameter(0.2 * torch.randn(dim))
        self.pos_embed = nn.Linear(5, num_heads)
        self.proj = nn.Linear(dim, dim)
        self.proj_drop = nn.Dropout(proj_drop)
        # AFFMAE's models initialise a Linear by this tag.
        for linears, tag in ((self.q, self.kv), "attn"), ((self.pos_embed, self.proj), "norm"):
            for linear in linears:
                vars(linear)["inp"] = tag
        features = _offset_features(rel_pos_width).to(self.blank_k.dtype)
        self.register_buffer("offset_features", features, persistent=False)

    def forward(
        self,
        feat: Tensor,
        member_idx: Tensor | MemberPlan,
        cluster_mask: Tensor | None,
        pe_idx: Tensor,
        global_attn: bool,
    ) -> Tensor:
        """Attention of each token of `feat` `[B,N,dim]` to its members and the blank.

        Args:
            member_idx: `[B,N,M]`, or its `attn_mlir.plan_members`.
            cluster_mask: `[B,N,M]`, true or positive where a member is visible.
            pe_idx: `[B,N,M]`: each member's offset as `(dy + R) * (2 * R + 1) + dx + R`, where R
                is `rel_pos_width`.
            global_attn: makes all N tokens the members, in order, and ignores the two above.
        """
        if feat.ndim != 3 or feat.shape[2] != self.dim:
            raise ValueError(f"feat must have shape [B, N, {self.dim}], got {list(feat.shape)}")
        if pe_idx.ndim != 3 or pe_idx.shape[:2] != feat.shape[:2]:
            raise ValueError(
                f"pe_idx must have shape [B, N, M] with feat's {list(feat.shape[:2])}, "
                f"got {list(pe_idx.shape)}"
            )
        q, kv = (f(feat).unflatten(2, (self.num_heads, -1)) for f in (self.q, self.kv))
        q, (k, v) = q.transpose(1, 2), kv.transpose(1, 2).chunk(2, 3)
        blanks = [blank.view(self.num_heads, -1) for blank in (self.blank_k, self.blank_v)]
        # The gradient of an entry sums thousands of terms, which 16 bits would lose.
        table = self.pos_embed(self.offset_features).float()
        bias = table.T.index_select(1, pe_idx.flatten()).unflatten(1, pe_idx.shape).transpose(0, 1)

        if global_attn:
            checks.check_shape("pe_idx", pe_idx, "[B, N, N]", (*feat.shape[:2], feat.shape[1]))
            k, v = (
                torch.cat([x, blank[:, None].to(x.dtype).expand(len(x), -1, -1, -1)], 2)
                for x, blank in zip((k, v), blanks, strict=True)
            )
            out = dense(q, k, v, bias=nn.functional.pad(bias, (0, 1)), scale=self.scale)
        else:
            mask = None if cluster_mask is None else cluster_mask[:, None] > 0
            out = nbhd_attn(q, k, v, member_idx, self.scale, bias, mask, blanks[0], blanks[1])
        projected: Tensor = self.proj_drop(self.proj(out.transpose(1, 2).flatten(2)))
        return projected

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *rest: Any) -> None:
        # AFFMAE saves its copies of `offset_features`. This dictionary is not the caller's.
        for name in "pre_table_fp32", "pre_table_fp16":
            state_dict.pop(prefix + name, None)
        super()._load_from_state_dict(state_dict, prefix, *rest)
