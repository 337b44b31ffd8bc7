"""The backward pass of dense attention, and the steps that time any op's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
import torch.utils.deterministic
from torch import Tensor

import attn_mlir

from . import accuracy
from .accuracy import Variables, WrongResultError
from .dense import teraflops
from .peers import PEERS, Call
from .timing import device_times
from .workloads import normal_qkv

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


def against_peers(dim: int, length: int, causal: bool, peers: Sequence[str]) -> dict[str, float]:
    q, k, v, _ = tensors = with_gradients(normal_qkv(dim, length))
    calls = {name: PEERS[name](q, k, v, causal) for name in peers}
    calls["ours"] = partial(attn_mlir.dense, q, k, v, causal=causal)
    times = device_times({name: backward_of(call, *tensors) for name, call in calls.items()})

    variant, share = (accuracy.causal, 0.5) if causal else (accuracy.plain, 1.0)
    exact = accuracy.exact_gradients(*tensors, variant)
    errors = {name: accuracy.check_gradients(name, t.result, exact) for name, t in times.items()}
    ours = times["ours"].seconds
    row = {"ms": 1e3 * ours, "tflops": teraflops(q, ours, WORK * share)}
    for name in peers:
        row[f"{name}_tflops"] = teraflops(q, times[name].seconds, WORK * share)
        row[f"vs_{name}"] = times[name].seconds / ours
    return row | {"error": errors["ours"]}


def deterministic(dim: int, length: int, causal: bool) -> dict[str, float]:
    q, k, v, _ = tensors = with_gradients(normal_qkv(dim, length))
    backward = backward_of(partial(attn_mlir.dense, q, k, v, causal=causal), *tensors)
    repeatable = deterministic_algorithms()(backward)
    ours, default = device_times({"ours": repeatable, "default": backward}).values()

    if not all(map(torch.equal, ours.result, repeatable())):
        raise WrongResultError("two deterministic runs differ")
    variant, share = (accuracy.causal, 0.5) if causal else (accuracy.plain, 1.0)
    exact = accuracy.exact_gradients(*tensors, variant)
    accuracy.check_gradients("the default form", default.result, exact)
    return {
        "ms": 1e3 * ours.seconds,
        "tflops": teraflops(q, ours.seconds, WORK * share),
        "vs_default": default.seconds / ours.seconds,
        "error": accuracy.check_gradients("ours", ours.result, exact),
    }
