"""The search for a threshold that meets an error."""

from collections.abc import Sequence

import torch
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.dense import dense
from attn_mlir._skip.state import State

# Above 0, a tile could be dropped that holds a row's largest score.
_LOWEST, _HIGHEST, _RESOLUTION = -64.0, 0.0, 1 / 16


@torch.no_grad()
def highest_threshold(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    max_error: float,
    scale: float | None,
    must_keep: Sequence[tuple[int, int]] | None,
) -> float:
    """By bisection. The error need not rise steadily, but that of the result has been measured."""
    checks.require_real("max_error", max_error)
    checks.check_positive("max_error", max_error)
    checks.require_attention(q, k, v, scale, False, False)
    state = State.start(q, k, v, _HIGHEST)
    exact = dense(q, k, v, scale=scale).float()
    if not exact.isfinite().all():
        raise ValueError("q, k and v must give a finite result to calibrate on, got NaN or inf")
    norm = exact.norm().clamp_min(torch.finfo(torch.float32).tiny)

    def settled_error(threshold: float) -> float:
        # Dropping a tile never raises a running maximum, so after a walk each way no other tile
        # is dropped. The two directions round differently, so both are measured.
        state.reset()
        state.threshold.fill_(threshold)
        outs = (state.attend(q, k, v, scale=scale, must_keep=must_keep)[0] for _ in range(4))
        errors = torch.stack([(out - exact).norm() for out in outs])
        return float(errors[2:].max() / norm)

    if settled_error(_HIGHEST) <= max_error:
        return _HIGHEST
    if not (least := settled_error(_LOWEST)) <= max_error:
        raise ValueError(
            f"max_error must be at least {least:.2e}, by which these inputs differ from dense "
            f"attention through rounding alone, got {max_error}"
        )
    good, bad = _LOWEST, _HIGHEST
    while bad - good > _RESOLUTION:
        middle = (good + bad) / 2
        good, bad = (middle, bad) if settled_error(middle) <= max_error else (good, middle)
    return good
