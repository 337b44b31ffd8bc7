"""What the ops that sum sampled rows of their values have in common."""

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir

# A sample has up to four taps, and backward numbers those of a head in 31 bits.
_MAX_SAMPLES = 2**29 - 1


def check_values(name: str, values: Tensor) -> None:
    checks.check_tensor(name, values, checks.MAIN_TYPES, values.device)
    checks.check_tokens(name, "[B, N, H, C]", values, length_axis=1)


def check_samples(name: str, samples: Tensor, values: Tensor) -> None:
    """`samples` is known to start with the axes [B, Q, H, S]."""
    checks.check_tensor(name, samples, (torch.float32, values.dtype), values.device)
    batch, _, heads = samples.shape[:3]
    if batch != values.shape[0] or heads != values.shape[2]:
        raise ValueError(
            f"{name} must have the values' batch size and heads "
            f"{[values.shape[0], values.shape[2]]}, got {[batch, heads]}"
        )
    check_sample_count(name, samples)


def check_sample_count(name: str, samples: Tensor) -> None:
    _, queries, _, count = samples.shape[:4]
    checks.check_length(name, queries)
    if queries * count > _MAX_SAMPLES:
        raise ValueError(
            f"{name} must have at most {_MAX_SAMPLES} samples in a head, "
            f"got {queries} queries with {count} each"
        )


def empty_out(values: Tensor, samples: Tensor) -> Tensor:
    return values.new_empty((*samples.shape[:3], values.shape[3]))


def out_in(function: ir.Function, values: Tensor, samples: str) -> ir.Value:
    """As `empty_out`, in an entry that has the argument `samples`."""
    rows = [function.size(function[samples], axis) for axis in range(3)]
    return function.empty(values.dtype, rows, values.shape[3])
