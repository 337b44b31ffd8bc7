"""Which target a call runs on."""

import contextlib
import functools
import logging
import threading
from collections.abc import Iterator
from typing import NamedTuple

from attn_mlir import _native

TARGETS = ("cpu", "sm_89", "sm_90a", "sm_100a")

_log = logging.getLogger("attn_mlir")


class Target(NamedTuple):
    name: str
    emulated: bool = False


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
    """Makes this thread's calls use the target `name`, whatever ATTN_TARGET or the device says.

    On CPU tensors, a GPU target runs in the emulator.
    """
    outer = scope.target
    scope.target = check_target(name)
    try:
        yield
    finally:
        scope.target = outer


def environment_target() -> str | None:
    name = _native.environment_target()
    return check_target(name, "ATTN_TARGET") if name else None


def device_target(named: str | None, gpu: int | None) -> Target:
    """The target for tensors on CUDA device `gpu`, or on the CPU if that is None."""
    if named is None:
        return Target("cpu" if gpu is None else _native.gpu_target(gpu))
    if check_target(named) != "cpu":
        return _emulated(named) if gpu is None else Target(named)
    if gpu is not None:
        raise ValueError(f"target 'cpu' needs tensors on the CPU, got tensors on cuda:{gpu}")
    return Target(named)


@functools.cache
def _emulated(name: str) -> Target:
    """Cached, so that it warns once."""
    _log.warning("attn_mlir runs target %s in the emulator, since the tensors are on the CPU", name)
    return Target(name, emulated=True)
