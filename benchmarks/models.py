"""A whole model of transformers, with its own attention and with ours."""

import copy
import itertools
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from .accuracy import WrongResultError
from .deformable import SHAPES
from .timing import wall_times

BATCH = 2


def deformable_detr_encoder(dtype: torch.dtype) -> dict[str, float]:
    """A step of AdamW on float32 weights, under autocast to `dtype`."""
    # Only this case needs transformers.
    from transformers import DeformableDetrConfig, ResNetConfig
    from transformers.models.deformable_detr.modeling_deformable_detr import DeformableDetrEncoder

    from attn_mlir.compat.transformers import patch

    config = DeformableDetrConfig(backbone_config=ResNetConfig())
    theirs = DeformableDetrEncoder(config).cuda()
    # A new model samples the very centres of pixels, where gradients jump.
    with torch.no_grad():
        for parameter in theirs.parameters():
            parameter += 0.01 * torch.randn_like(parameter)
    models = {"patched": patch(copy.deepcopy(theirs)), "unpatched": theirs}
    loss = _loss(config.d_model)

    exact = _gradient(copy.deepcopy(theirs).double(), loss, torch.float64)
    error, their_error = (
        float((_gradient(model, loss, dtype) - exact).norm() / exact.norm())
        for model in models.values()
    )
    if not error <= 2 * their_error:
        raise WrongResultError(f"the gradient's error is {error:.1e}, unpatched {their_error:.1e}")

    steps = {
        name: _step(model.train(), partial(loss, dtype=dtype)) for name, model in models.items()
    }
    seconds = wall_times(steps)
    return {
        **{f"{name}_ms": 1e3 * seconds[name] for name in steps},
        "vs_unpatched": seconds["unpatched"] / seconds["patched"],
        **{f"{name}_gib": _peak_bytes(step) / 2**30 for name, step in steps.items()},
        "error": error,
        "error_vs_unpatched": error / their_error,
    }


def _loss(width: int) -> Callable[..., Tensor]:
    """The squared distance of the encoder's output from a random target."""
    starts = list(itertools.accumulate((h * w for h, w in SHAPES), initial=0))
    features, positions, target = torch.randn(3, BATCH, starts[-1], width, device="cuda")
    ratios = torch.ones(BATCH, len(SHAPES), 2, device="cuda")
    levels = {
        "attention_mask": torch.ones(BATCH, starts[-1], dtype=torch.bool, device="cuda"),
        "spatial_shapes": torch.tensor(SHAPES, device="cuda"),
        "spatial_shapes_list": SHAPES,
        "level_start_index": torch.tensor(starts[:-1], device="cuda"),
    }

    def loss(model: Any, dtype: torch.dtype) -> Any:
        with torch.autocast("cuda", torch.bfloat16, enabled=dtype == torch.bfloat16):
            out = model(
                inputs_embeds=features.to(model.dtype),
                spatial_position_embeddings=positions.to(model.dtype),
                valid_ratios=ratios.to(model.dtype),
                **levels,
            ).last_hidden_state
        return (out - target).square().mean()

    return loss


def _gradient(model: nn.Module, loss: Callable[..., Tensor], dtype: torch.dtype) -> Tensor:
    """Of all the weights, without dropout."""
    parts = torch.autograd.grad(loss(model.eval(), dtype), list(model.parameters()))
    return torch.cat([part.flatten() for part in parts])


def _step(model: nn.Module, loss: Callable[[nn.Module], Tensor]) -> Callable[[], None]:
    optimizer = torch.optim.AdamW(model.parameters(), lr=2e-4, fused=True)

    def step() -> None:
        loss(model).backward()
        optimizer.step()
        optimizer.zero_grad()

    return step


def _peak_bytes(step: Callable[[], None]) -> int:
    """Beyond what is held between steps."""
    torch.cuda.reset_peak_memory_stats()
    step()
    return torch.cuda.max_memory_allocated() - torch.cuda.memory_allocated()
