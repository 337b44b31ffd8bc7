"""Deformable DETR's multi-scale deformable attention, without its CUDA extension."""

import math

import torch
from torch import Tensor, nn

from attn_mlir._ops import checks
from attn_mlir._ops.deformable import deformable

__all__ = ["MSDeformAttn", "MSDeformAttnFunction"]


class MSDeformAttnFunction:
    """Called like an autograd function. The op behind `apply` has its own gradients."""

    @staticmethod
    def apply(
        value: Tensor,
        spatial_shapes: Tensor,
        level_start_index: Tensor,
        sampling_locations: Tensor,
        attention_weights: Tensor,
        im2col_step: int,
    ) -> Tensor:
        """`attn_mlir.deformable`, as `[B,Q,H*C]`. `im2col_step` has no effect."""
        samples = (sampling_locations, attention_weights)
        return deformable(value, spatial_shapes, *samples, level_start=level_start_index).flatten(2)


class MSDeformAttn(nn.Module):
    """The layer, with the parameter names and the initialisation of Deformable DETR's."""

    def __init__(
        self, d_model: int = 256, n_levels: int = 4, n_heads: int = 8, n_points: int = 4
    ) -> None:
        super().__init__()
        checks.head_size("d_model", d_model, "n_heads", n_heads)
        checks.require_count("n_levels", n_levels)
        checks.require_count("n_points", n_points)
        self.d_model, self.n_levels = d_model, n_levels
        self.n_heads, self.n_points = n_heads, n_points
        self.im2col_step = 64

        # An optimizer's checkpoint counts on this order.
        samples = n_heads * n_levels * n_points
        self.sampling_offsets = nn.Linear(d_model, 2 * samples)
        self.attention_weights = nn.Linear(d_model, samples)
        self.value_proj = nn.Linear(d_model, d_model)
        self.output_proj = nn.Linear(d_model, d_model)
        self._reset_parameters()

    @torch.no_grad()
    def _reset_parameters(self) -> None:
        """Each head starts with equal weights, on points 1, 2, ... pixels along a ray of its own.

        Models call this after they have initialised all their parameters alike.
        """
        for parameter in self.parameters():
            parameter.zero_()
        for projection in self.value_proj, self.output_proj:
            nn.init.xavier_uniform_(projection.weight)
        angles = torch.arange(self.n_heads, dtype=torch.float32) * (math.tau / self.n_heads)
        rays = nn.functional.normalize(torch.stack([angles.cos(), angles.sin()], 1), p=math.inf)
        steps = torch.arange(1, self.n_points + 1)[:, None]
        offsets = self.sampling_offsets.bias.view(self.n_heads, self.n_levels, self.n_points, 2)
        offsets.copy_(rays[:, None, None] * steps)

    def forward(
        self,
        query: Tensor,
        reference_points: Tensor,
        input_flatten: Tensor,
        input_spatial_shapes: Tensor,
        input_level_start_index: Tensor,
        input_padding_mask: Tensor | None = None,
    ) -> Tensor:
        """Attention of `query` `[B,Q,d_model]` to the maps in `input_flatten` `[B,N,d_model]`.

        Args:
            reference_points: `[B,Q,L,2]` as (x, y), or boxes `[B,Q,L,4]` as (x, y, w, h), in 0..1.
            input_spatial_shapes: `[L,2]` as (h, w). It is not read on the host.
            input_level_start_index: `[L]`, each map's first row.
            input_padding_mask: bool `[B,N]`. True makes a row's values zero.
        """
        if reference_points.ndim != 4 or reference_points.shape[3] not in (2, 4):
            raise ValueError(
                "reference_points must have shape [B, Q, L, 2] or [B, Q, L, 4], "
                f"got {list(reference_points.shape)}"
            )
        checks.require_tensor("input_spatial_shapes", input_spatial_shapes)
        heads, levels, points = self.n_heads, self.n_levels, self.n_points

        value = self.value_proj(input_flatten)
        if input_padding_mask is not None:
            value = value.masked_fill(input_padding_mask.unsqueeze(2), 0)
        logits = self.attention_weights(query).unflatten(2, (heads, levels * points))
        weights = logits.softmax(3, dtype=torch.float32).unflatten(3, (levels, points))

        # In 16 bits, a location on a large map would be off by a good part of a pixel.
        offsets = self.sampling_offsets(query).float().unflatten(2, (heads, levels, points, 2))
        anchors = reference_points.float()[:, :, None, :, None]
        if anchors.shape[5] == 2:
            offsets = offsets / input_spatial_shapes.flip(1)[:, None]
        else:
            offsets = offsets * (anchors[..., 2:] / (2 * points))

        out = MSDeformAttnFunction.apply(
            value.unflatten(2, (heads, self.d_model // heads)),
            input_spatial_shapes,
            input_level_start_index,
            anchors[..., :2] + offsets,
            weights,
            self.im2col_step,
        )
        projected: Tensor = self.output_proj(out)
        return projected
