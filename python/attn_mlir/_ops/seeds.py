"""The seed of a random op. A schema has no union, so it is two arguments: a number and a tensor."""

import torch
from torch import Tensor

from attn_mlir._ops import checks

IR_TYPE = "tensor<i64>"


def require_seed(seed: int | Tensor | None) -> None:
    if seed is not None and not isinstance(seed, Tensor):
        checks.require_integer("seed", seed)


def seed_arguments(
    seed: int | Tensor | None, device: torch.device
) -> tuple[int | None, Tensor | None]:
    """With no seed, draws one. That is done outside the op, where PyTorch sees the draw."""
    if seed is None:
        return None, torch.randint(2**63 - 1, (), dtype=torch.int64, device=device)
    return (None, seed) if isinstance(seed, Tensor) else (seed, None)


def check_seed(tensor: Tensor | None, device: torch.device) -> None:
    checks.check_scalar("seed", tensor, torch.int64, device)


def seed_input(number: int | None, tensor: Tensor | None, beside: Tensor) -> Tensor | None:
    """A number becomes a tensor too, so that one module serves both."""
    return tensor if number is None else beside.new_full((), number, dtype=torch.int64)
