"""NATTEN's neighborhood attention: its functions and its layers."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from torch import Tensor, nn

from attn_mlir._ops import checks
from attn_mlir._ops.merge import merge
from attn_mlir._ops.neighborhood import neighborhood, window_arguments

__all__ = [
    "NeighborhoodAttention1D",
    "NeighborhoodAttention2D",
    "NeighborhoodAttention3D",
    "merge_attentions",
    "na1d",
    "na2d",
    "na3d",
]

_Sizes = int | Sequence[int]
_Flags = bool | Sequence[bool]

_TUNING_KEYWORDS = frozenset(
    [
        *("backend", "q_tile_size", "kv_tile_size", "run_persistent_kernel", "kernel_schedule"),
        *("backward_q_tile_size", "backward_kv_tile_size", "backward_kv_splits"),
        *("backward_use_pt_reduction", "torch_compile"),
    ]
)
"""Those of `attention_kwargs` that leave the result alone."""


def _window(
    axes: int, kernel: _Sizes, stride: _Sizes | None, dilation: _Sizes | None, causal: _Flags | None
) -> tuple[Sequence[int], Sequence[int], Sequence[int], Sequence[bool]]:
    """None stands for an option's default."""
    stride, dilation = (1 if option is None else option for option in (stride, dilation))
    return window_arguments(axes, kernel, stride, dilation, False if causal is None else causal)


def _function_on(axes: int) -> Callable[..., Any]:
    def attend(
        query: Tensor,
        key: Tensor,
        value: Tensor,
        kernel_size: _Sizes,
        stride: _Sizes | None = 1,
        dilation: _Sizes | None = 1,
        is_causal: _Flags | None = False,
        scale: float | None = None,
        additional_keys: Tensor | None = None,
        additional_values: Tensor | None = None,
        attention_kwargs: dict[str, Any] | None = None,
        backend: str | None = None,
        q_tile_shape: Sequence[int] | None = None,
        kv_tile_shape: Sequence[int] | None = None,
        backward_q_tile_shape: Sequence[int] | None = None,
        backward_kv_tile_shape: Sequence[int] | None = None,
        backward_kv_splits: Sequence[int] | None = None,
        backward_use_pt_reduction: bool = False,
        run_persistent_kernel: bool = True,
        kernel_schedule: object = None,
        torch_compile: bool = False,
        return_lse: bool = False,
    ) -> Any:
        """`attn_mlir.neighborhood`, with contiguous results. A `scale` of 0 means the default.

        The arguments from `attention_kwargs` to `torch_compile` tune NATTEN's kernels, and have no
        effect.
        """
        checks.require_tensor("query", query)
        if query.ndim != axes + 3:
            raise ValueError(
                f"query must have shape [B, *grid, H, D] with a {axes}-D grid, "
                f"got {list(query.shape)}"
            )
        for keyword in attention_kwargs or ():
            if keyword not in _TUNING_KEYWORDS:
                raise ValueError(f"attention_kwargs may only tune the kernel, got {keyword!r}")
        kernel, stride, dilation, causal = _window(axes, kernel_size, stride, dilation, is_causal)
        results = neighborhood(
            query,
            key,
            value,
            kernel,
            stride=stride,
            dilation=dilation,
            causal=causal,
            extra_k=additional_keys,
            extra_v=additional_values,
            scale=scale or None,
            return_lse=return_lse,
        )
        return tuple([x.contiguous() for x in results]) if return_lse else results.contiguous()

    attend.__name__ = attend.__qualname__ = f"na{axes}d"
    return attend


na1d, na2d, na3d = map(_function_on, (1, 2, 3))


def merge_attentions(
    outputs: Sequence[Tensor],
    lse_tensors: Sequence[Tensor],
    torch_compile: bool = True,
    use_autograd_fix: bool = True,
) -> tuple[Tensor, Tensor]:
    """`attn_mlir.merge`, for lse of any float type. The last two arguments have no effect."""
    if isinstance(lse_tensors, (list, tuple)):
        lse_tensors = [lse.float() if isinstance(lse, Tensor) else lse for lse in lse_tensors]
    return merge(outputs, lse_tensors)


class _NeighborhoodAttention(nn.Module):
    """The layer, with the parameter names of NATTEN's.

    With `rel_pos_bias` it also has `rpb`, the position bias of NATTEN's releases before 0.20.
    """

    na_dim: ClassVar[int]

    def __init__(
        self,
        embed_dim: int,
        num_heads: int,
        kernel_size: _Sizes,
        stride: _Sizes | None = 1,
        dilation: _Sizes | None = 1,
        is_causal: _Flags | None = False,
        qkv_bias: bool = True,
        qk_scale: float | None = None,
        proj_drop: float = 0.0,
        *,
        rel_pos_bias: bool = False,
    ) -> None:
        super().__init__()
        self.head_dim = checks.head_size("embed_dim", embed_dim, "num_heads", num_heads)
        self.embed_dim, self.num_heads = embed_dim, num_heads
        self.scale = qk_scale or self.head_dim**-0.5
        self.kernel_size, self.stride, self.dilation, self.is_causal = _window(
            self.na_dim, kernel_size, stride, dilation, is_causal
        )

        self.qkv = nn.Linear(embed_dim, 3 * embed_dim, bias=qkv_bias)
        self.proj = nn.Linear(embed_dim, embed_dim)
        self.proj_drop = nn.Dropout(proj_drop)
        self.rpb: nn.Parameter | None = None
        if rel_pos_bias:
            sides = [2 * kernel - 1 for kernel in self.kernel_size]
            table = self.proj.weight.new_empty(num_heads, *sides)
            self.rpb = nn.Parameter(nn.init.trunc_normal_(table, std=0.02))

    def forward(self, x: Tensor) -> Tensor:
        """Self-attention of `x` `[B,*grid,embed_dim]`."""
        if x.ndim != self.na_dim + 2 or x.shape[-1] != self.embed_dim:
            raise ValueError(
                f"x must have shape [B, *grid, {self.embed_dim}] with a {self.na_dim}-D grid, "
                f"got {list(x.shape)}"
            )
        q, k, v = self.qkv(x).unflatten(-1, (3, self.num_heads, self.head_dim)).unbind(-3)
        out = neighborhood(
            q,
            k,
            v,
            self.kernel_size,
            stride=self.stride,
            dilation=self.dilation,
            causal=self.is_causal,
            position_bias=self.rpb,
            scale=self.scale,
        )
        projected: Tensor = self.proj_drop(self.proj(out.flatten(-2)))
        return projected

    def extra_repr(self) -> str:
        names = ("head_dim", "num_heads", "kernel_size", "stride", "dilation", "is_causal")
        return ", ".join(f"{name}={getattr(self, name)}" for name in names)


class NeighborhoodAttention1D(_NeighborhoodAttention):
    """Over sequences `[B,L,embed_dim]`."""

    na_dim = 1


class NeighborhoodAttention2D(_NeighborhoodAttention):
    """Over images `[B,height,width,embed_dim]`."""

    na_dim = 2


class NeighborhoodAttention3D(_NeighborhoodAttention):
    """Over videos `[B,frames,height,width,embed_dim]`."""

    na_dim = 3
