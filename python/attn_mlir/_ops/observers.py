"""Whether any part of PyTorch has to see a call on its way to the kernel."""

import functools
from typing import Any

import torch
from torch._C import DispatchKey, DispatchKeySet
from torch.autograd import forward_ad, profiler

_USUAL_KEYS = DispatchKeySet(DispatchKey.BackendSelect).add(DispatchKey.ADInplaceOrView).raw_repr()


def wants_gradient(arguments: tuple[Any, ...]) -> bool:
    return forward_ad._current_level >= 0 or (
        torch.is_grad_enabled() and torch._C._any_requires_grad(*arguments)
    )


def is_observed(arguments: tuple[Any, ...]) -> bool:
    """Whether a tracer, a mode, a transform, autocast, the profiler or autograd is at work."""
    return (
        torch.compiler.is_dynamo_compiling()
        # Dispatch modes, torch.func and the JIT's tracer each add a key to those of their thread.
        or torch._C._dispatch_tls_local_include_set().raw_repr() & ~_USUAL_KEYS != 0
        or torch._C._is_torch_function_mode_enabled()
        or torch._C._is_any_autocast_enabled()
        or profiler._is_profiler_enabled
        or wants_gradient(arguments)
    )


@functools.cache
def only_backend_remains(raw_keys: int) -> bool:
    """Whether no mode, subclass or tracer has to see a call that autograd is done with."""
    keys = DispatchKeySet.from_raw_repr(raw_keys) & torch._C._after_autograd_keyset
    return keys.highestPriorityTypeId() in (DispatchKey.CPU, DispatchKey.CUDA)
