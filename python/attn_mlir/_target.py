"""Which target a call runs on."""

import contextlib
import threading
from collections.abc import Iterator

from attn_mlir import _native

TARGETS = ("cpu", "sm_90a")


class _Scope(threading.local):
    """What `target` has set. torch.compile can guard on this, but not on a context variable."""

    def __init__(self) -> None:
        self.target: str | None = None


scope = _Scope()


def check_target(name: object, argument: str = "target") -> str:
    if not isinstance(name, str):
        raise TypeError(f"{argument} must be a string, got {name!r}")
    if name not in TARGETS:
        raise ValueError(f"{argument} must be one of {', '.join(TARGETS)}, got {name!r}")
    return name


@contextlib.contextmanager
def target(name: str) -> Iterator[None]:
    """Makes this thread's calls use the target `name`, whatever ATTN_TARGET or the device says."""
    outer = scope.target
    scope.target = check_target(name)
    try:
        yield
    finally:
        scope.target = outer


def environment_target() -> str | None:
    name = _native.environment_target()
    return check_target(name, "ATTN_TARGET") if name else None


def device_target(named: str | None, gpu: int | None) -> str:
    """The target for tensors on CUDA device `gpu`, or on the CPU if that is None."""
    if named is None:
        return "cpu" if gpu is None else _native.gpu_target(gpu)
    if check_target(named) == "cpu":
        if gpu is not None:
            raise ValueError(f"target 'cpu' needs tensors on the CPU, got tensors on cuda:{gpu}")
    elif gpu is None:
        raise ValueError(f"target {named!r} needs tensors on a CUDA device, got tensors on the CPU")
    return named
