"""Elementwise ops against PyTorch's eager ones, on 2^26 elements of float16."""

from collections.abc import Callable
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

from attn_mlir import elementwise

from . import accuracy
from .timing import device_times
from .workloads import normal

SHAPE = (2**13, 2**13)


def _gated(activation: Callable[[Tensor], Tensor], x: Tensor) -> Tensor:
    gate, up = x.chunk(2, -1)
    return activation(gate) * up


PEERS: dict[str, tuple[Callable[..., Tensor], int]] = {
    "neg": (torch.neg, 1),
    "exp": (torch.exp, 1),
    "sin": (torch.sin, 1),
    "tanh": (torch.tanh, 1),
    "gelu": (functional.gelu, 1),
    "silu": (functional.silu, 1),
    "mish": (functional.mish, 1),
    "add": (torch.add, 2),
    "div": (torch.div, 2),
    "remainder": (torch.remainder, 2),
    "lt": (torch.lt, 2),
    "lerp": (torch.lerp, 3),
}
"""PyTorch's function, and how many tensors it takes."""

GATED: dict[str, Callable[[Tensor], Tensor]] = {
    "silu_and_mul": functional.silu,
    "gelu_and_mul": functional.gelu,
    "gelu_tanh_and_mul": partial(functional.gelu, approximate="tanh"),
}


_normal = partial(normal, dtype=torch.float16)


def _compare(name: str, peer: Callable[..., Tensor], *operands: Tensor) -> dict[str, float]:
    calls = {"ours": getattr(elementwise, name), "eager": peer}
    ours, eager = device_times({n: partial(f, *operands) for n, f in calls.items()}).values()
    exact = peer(*(x.double() for x in operands))
    # A quotient may be past float16's range.
    fits = exact.to(ours.result.dtype).isfinite()
    found, bound = ours.result[fits].double(), accuracy.BOUNDS[torch.float16][0]
    return {
        "us": 1e6 * ours.seconds,
        "tb_s": sum(x.nbytes for x in (*operands, ours.result)) / ours.seconds / 1e12,
        "vs_eager": eager.seconds / ours.seconds,
        "error": accuracy.error(found, exact[fits].double(), bound, name),
    }


def plain(name: str) -> dict[str, float]:
    peer, count = PEERS[name]
    return _compare(name, peer, *(_normal(*SHAPE) for _ in range(count)))


def broadcast() -> dict[str, float]:
    return _compare("add", torch.add, _normal(*SHAPE), _normal(1, SHAPE[1]))


def gated(name: str) -> dict[str, float]:
    return _compare(name, partial(_gated, GATED[name]), _normal(*SHAPE))
