"""The steps that time any op's backward pass."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import torch.utils.deterministic
from torch import Tensor

from .accuracy import Variables, WrongResultError
from .peers import Call

WORK = 2.5
"""Backward's operations, over forward's."""

Gradients = Callable[[], Sequence[Tensor]]


def with_gradients(qkv: Sequence[Tensor]) -> tuple[Tensor, Tensor, Tensor, Tensor]:
    """q, k and v that require gradients, and a gradient for the output."""
    q, k, v = (tensor.requires_grad_() for tensor in qkv)
    return q, k, v, torch.randn_like(q)


def backward_of(forward: Call, q: Tensor, k: Tensor, v: Tensor, dout: Tensor) -> Gradients:
    """Runs `forward` now, and its backward pass on each call."""
    return partial(torch.autograd.grad, forward(), (q, k, v), dout, retain_graph=True)


def both_passes(forward: Call, q: Tensor, k: Tensor, v: Tensor, dout: Tensor) -> Gradients:
    return lambda: torch.autograd.grad(forward(), (q, k, v), dout)


def gradients_of(op: Callable[..., Tensor], variables: Variables, dout: Tensor) -> Sequence[Tensor]:
    """Runs both passes of an op that takes `variables` by name."""
    return torch.autograd.grad(op(**variables), list(variables.values()), dout)


@contextmanager
def deterministic_algorithms() -> Iterator[None]:
    """Without the filling of new tensors that PyTorch otherwise turns on with them."""
    settings: Any = torch.utils.deterministic
    filled, settings.fill_uninitialized_memory = settings.fill_uninitialized_memory, False
    torch.use_deterministic_algorithms(True)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(False)
        settings.fill_uninitialized_memory = filled


def check_repeats(found: Sequence[Tensor], backward: Gradients) -> None:
    """That another run of `backward` gives the same bits as the one that `found` came from."""
    if not all(map(torch.equal, found, backward())):
        raise WrongResultError("two deterministic runs differ")
