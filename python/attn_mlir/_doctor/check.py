"""One check: a call in bfloat16 on a target, against the same call in float32 on `cpu`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor
from torch.utils._pytree import tree_leaves, tree_map_only

import attn_mlir
from attn_mlir._doctor.calls import CALLS

_BOUND, _GRADIENT_BOUND = 4e-3, 1e-2


class WrongResultError(Exception):
    pass


def check(name: str, target: str, device: str) -> float:
    """The largest relative error of a result or a gradient. It raises past the bounds."""
    torch.manual_seed(0)
    op, arguments = CALLS[name]()
    trains = not name.startswith("decode")
    with attn_mlir.target("cpu"):
        expected = _outcome(op, tree_map_only(Tensor, _widen, arguments), trains)
    with attn_mlir.target(target):
        found = _outcome(op, tree_map_only(Tensor, lambda x: x.to(device), arguments), trains)
    return max(_error(what, found[what].cpu(), wanted) for what, wanted in expected.items())


def _widen(tensor: Tensor) -> Tensor:
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor


def _outcome(op: Callable[..., Any], arguments: dict[str, Any], trains: bool) -> dict[str, Tensor]:
    """The results and the gradients, by name."""
    variables = {
        name: x.detach().requires_grad_()
        for name, x in arguments.items()
        if isinstance(x, Tensor) and x.is_floating_point() and trains
    }
    results = tree_leaves(op(**arguments | variables))
    outcome = {f"result {n}": result.detach() for n, result in enumerate(results)}
    if variables:
        seeded = torch.Generator().manual_seed(1)
        dout = torch.randn(results[0].shape, generator=seeded).bfloat16().to(results[0])
        gradients = torch.autograd.grad(results[0], list(variables.values()), dout)
        outcome |= {f"the gradient of {n}": x for n, x in zip(variables, gradients, strict=True)}
    return outcome


def _error(what: str, found: Tensor, expected: Tensor) -> float:
    if not expected.is_floating_point():
        if wrong := int((found != expected).sum()):
            raise WrongResultError(f"{what} differs in {wrong} of {found.numel()} elements")
        return 0.0
    bound = _GRADIENT_BOUND if "gradient" in what else _BOUND
    error = float((found.double() - expected.double()).norm() / expected.double().norm())
    if not error <= bound:
        raise WrongResultError(f"{what} has an error of {error:.1e}, past {bound}")
    return error
