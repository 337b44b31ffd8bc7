"""Repeats an eager call without its Python.

Checking arguments and making views take most of a call's time on the host, and a model repeats its
calls. If a call made one launch, on its arguments' own memory, then the next with the same key
needs only new results, and that launch at other addresses.
"""

import functools
from collections.abc import Callable, Hashable
from typing import Any, ParamSpec, TypeVar

import torch
from torch import Tensor

from attn_mlir import _native
from attn_mlir._ops.call import PLAIN_TENSORS, Launched, log
from attn_mlir._ops.observers import is_observed, tensors_in
from attn_mlir._target import scope

_MAX_SHORTCUTS = 4096

_P = ParamSpec("_P")
_R = TypeVar("_R")

_Shortcut = Callable[[bytes], Any]
"""Takes the addresses of a call's tensors, and returns its results."""

# True after a key's first call, since many never have a second; False if there is no shortcut.
_shortcuts: dict[Hashable, _Shortcut | bool] = {}


def with_shortcut(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """For a function that reads no tensor on the host, and writes to none but through an op."""

    @functools.wraps(function)
    def call(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
        if is_observed():
            return function(*arguments, **keywords)
        values = (*arguments, *keywords.values())
        described = _native.key_of(values, PLAIN_TENSORS, torch.is_grad_enabled())
        if described is None:
            return function(*arguments, **keywords)

        layouts, addresses = described
        settings = scope.target, _native.environment_target(), torch.get_default_dtype()
        key = (function, settings, layouts, *keywords)
        known = _shortcuts.get(key)
        if callable(known):
            return known(addresses)  # type: ignore[no-any-return]
        if known is None:
            if len(_shortcuts) >= _MAX_SHORTCUTS:
                _shortcuts.clear()
            _shortcuts[key] = True
        if not known:
            return function(*arguments, **keywords)

        launches = log.launches = []
        try:
            results = function(*arguments, **keywords)
        finally:
            log.launches = None
        _shortcuts[key] = _find_shortcut(tensors_in(values), launches, results) or False
        return results

    # torch.compile keeps only a few graphs for each code object.
    call.__code__ = call.__code__.replace(co_name=function.__name__)  # type: ignore[attr-defined]
    return call


def _find_shortcut(
    arguments: list[Tensor], launches: list[Launched], returned: Any
) -> _Shortcut | None:
    if len(launches) != 1:
        return None
    [(entry, tensors, inputs, outputs)] = launches
    results = returned if isinstance(returned, tuple) else (returned,)
    if len(results) != len(outputs) or not all(map(_is_all_of, results, outputs)):
        return None
    places = []
    for tensor in tensors_in(inputs):
        if (place := _place_of(tensor, arguments)) is None:
            return None
        places.append(place)
    allocators = tuple(map(tensors.allocator, results))
    take = _native.shortcut(entry, inputs, outputs, places, allocators, tensors)
    return take if isinstance(returned, tuple) else lambda addresses: take(addresses)[0]


def _is_all_of(result: object, output: Tensor) -> bool:
    return (
        isinstance(result, Tensor)
        and result.data_ptr() == output.data_ptr()
        and result.nbytes == output.nbytes > 0
    )


def _place_of(tensor: Tensor, arguments: list[Tensor]) -> tuple[int, int] | None:
    """Arguments may share their storage, so only a lone one can be said to hold its middle."""
    storage = tensor.untyped_storage().data_ptr()
    for number, argument in enumerate(arguments):
        offset = tensor.data_ptr() - argument.data_ptr()
        is_view = argument.untyped_storage().data_ptr() == storage and tensor.numel() > 0
        if is_view and (offset == 0 or len(arguments) == 1):
            return number, offset
    return None
