"""Whether any part of PyTorch has to see a call on its way to the kernel."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import torch
from torch import _C, Tensor
from torch.autograd import forward_ad, profiler
from torch.compiler import is_dynamo_compiling

from attn_mlir._versions import if_it_passes

if TYPE_CHECKING:
    from torch._C import DispatchKeySet
    from torch._ops import OpOverload

Arguments = tuple[Any, ...]


def tensors_in(values: Iterable[Any]) -> list[Tensor]:
    """Those among an op's arguments, and in its lists."""
    lists = (value if isinstance(value, list | tuple) else [value] for value in values)
    return [item for items in lists for item in items if isinstance(item, Tensor)]


def _sees_gradients(test: Callable[[Arguments], bool]) -> bool:
    plain, leaf = torch.empty(0, device="cpu"), torch.empty(0, device="cpu", requires_grad=True)
    with torch.enable_grad():
        return test((None, 1.0, [plain, leaf])) and not test((None, 1.0, [plain]))


def _some_tensor_wants_gradient(arguments: Arguments) -> bool:
    return any(
        (tensor.requires_grad and torch.is_grad_enabled())
        or forward_ad.unpack_dual(tensor).tangent is not None
        for tensor in tensors_in(arguments)
    )


@if_it_passes(_sees_gradients, otherwise=_some_tensor_wants_gradient)
def wants_gradient(arguments: Arguments) -> bool:
    """For arguments from the dispatcher alone: this looks into lists, but not into tuples."""
    return forward_ad._current_level >= 0 or (
        torch.is_grad_enabled() and _C._any_requires_grad(*arguments)
    )


def _keys(*names: str) -> DispatchKeySet:
    first, *others = (getattr(_C.DispatchKey, name) for name in names)
    return functools.reduce(_C.DispatchKeySet.add, others, _C.DispatchKeySet(first))


@functools.cache
def _has_unusual_key(raw_keys: int) -> bool:
    return raw_keys & ~_keys("BackendSelect", "ADInplaceOrView").raw_repr() != 0


def _sees_observers(test: Callable[[], bool]) -> bool:
    with torch.device("cpu"):
        sees_modes = test()
    with torch.autocast("cpu"):
        sees_autocast = test()
    with forward_ad.dual_level():
        sees_tangents = test()
    return sees_modes and sees_autocast and sees_tangents


@if_it_passes(_sees_observers, otherwise=lambda: True)
def is_observed() -> bool:
    """Whether a tracer, mode or transform, autocast, the profiler or forward AD may be at work."""
    return (
        is_dynamo_compiling()
        # Dispatch modes, torch.func and the JIT's tracer each add a key to those of their thread.
        or _has_unusual_key(_C._dispatch_tls_local_include_set().raw_repr())
        or _C._is_torch_function_mode_enabled()
        or _C._is_any_autocast_enabled()
        or profiler._is_profiler_enabled
        or forward_ad._current_level >= 0
    )


@functools.cache
def _only_backend_remains(raw_keys: int) -> bool:
    keys = _C.DispatchKeySet.from_raw_repr(raw_keys) & _C._after_autograd_keyset
    return keys.highestPriorityTypeId() in (_C.DispatchKey.CPU, _C.DispatchKey.CUDA)


def _sees_subclasses(test: Callable[[DispatchKeySet], bool]) -> bool:
    return test(_keys("AutogradCPU", "CPU")) and not test(_keys("AutogradCPU", "Python", "CPU"))


@if_it_passes(_sees_subclasses, otherwise=lambda keys: False)
def only_backend_remains(keys: DispatchKeySet) -> bool:
    """Whether surely no mode, subclass or tracer has to see a call that autograd is done with."""
    return _only_backend_remains(keys.raw_repr())


def _drop_first_key(op: OpOverload[..., Any], keys: DispatchKeySet, arguments: Arguments) -> Any:
    with torch.no_grad():
        return op.redispatch(keys.remove(keys.highestPriorityTypeId()), *arguments)


def _escapes_autograd(redispatch: Callable[..., Any]) -> bool:
    leaf = torch.empty(0, device="cpu", requires_grad=True)
    result = redispatch(torch.ops.aten.neg.default, _keys("AutogradCPU", "CPU"), (leaf,))
    return not result.requires_grad


@if_it_passes(_escapes_autograd, otherwise=_drop_first_key)
def past_autograd(op: OpOverload[..., Any], keys: DispatchKeySet, arguments: Arguments) -> Any:
    """Hands a call from its autograd kernel to whatever comes next."""
    with _C._AutoDispatchBelowAutograd():
        return op.redispatch(keys & _C._after_autograd_keyset, *arguments)
