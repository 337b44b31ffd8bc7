"""Makes an op of the PyTorch dispatcher out of a class that describes one call.

torch.library.custom_op takes most of the time that a whole call may, so the kernels are registered
one level lower.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NoReturn

import torch
from torch import Tensor

from attn_mlir._ops.autograd import Launch, with_gradients, without_gradients
from attn_mlir._ops.backward import HasGradients
from attn_mlir._ops.call import Call, Casting, Op, run, run_if_plain
from attn_mlir._ops.observers import (
    is_observed,
    only_backend_remains,
    past_autograd,
    tensors_in,
    wants_gradient,
)
from attn_mlir._tensors import Tensors, check_addressable

if TYPE_CHECKING:
    from torch._C import DispatchKeySet

_SCHEMA_TYPES: dict[object, str] = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    Sequence[Tensor]: "Tensor[]",
    bool: "bool",
    bool | None: "bool?",
    float: "float",
    float | None: "float?",
    int: "SymInt",
    int | None: "SymInt?",
    Sequence[int]: "SymInt[]",
    Sequence[int] | None: "SymInt[]?",
    Sequence[bool]: "bool[]",
    tuple[int, int]: "int[2]",
    Sequence[bool | int | float]: "Scalar[]",
    Sequence[str]: "str[]",
    str: "str",
    str | None: "str?",
}

_BACKWARD_PARAMETERS = ["Tensor[] saved", "Tensor[] grads", "bool[] wanted"]

# The results' strides follow the inputs', so a graph compiler must not change those.
_KEEP_STRIDES = (
    getattr(torch.Tag, "needs_exact_strides", None) or torch.Tag.needs_fixed_stride_order
)

_library = torch.library.Library("attn_mlir", "DEF")


def _declare(field: dataclasses.Field[Any]) -> str:
    """The dispatcher leaves out trailing arguments that have their default, which saves time."""
    default = "=None" if field.default is None else ""
    return f"{_SCHEMA_TYPES[field.type]} {field.name}{default}"


def register(call: type[Call]) -> Callable[..., list[Tensor]]:
    """Defines the op in torch.ops.attn_mlir, and any backward op. Returns a function to call it."""
    name, parameters = call.NAME, [_declare(field) for field in dataclasses.fields(call)]
    # The other ops have nothing to cast: a backward op keeps the types of its forward call.
    if issubclass(call, Casting):
        _library.impl(name, functools.partial(_autocast, call, "cpu"), "AutocastCPU")
        _library.impl(name, functools.partial(_autocast, call, "cuda"), "AutocastCUDA")
    if not issubclass(call, HasGradients):
        return _define(name, parameters, call)
    backward = _define(f"{name}_backward", _BACKWARD_PARAMETERS + parameters, call.backward)

    def differentiate(arguments: tuple[Any, ...], launch: Launch, is_eager: bool) -> list[Tensor]:
        forward = call(*arguments)
        if is_eager:
            # ATTN_TARGET may have changed by the time that backward runs.
            forward.target = forward.target_on(Tensors(_device_of(arguments))).name
        return with_gradients(forward, launch, backward)

    return _define(name, parameters, call, differentiate)


def _device_of(arguments: tuple[Any, ...]) -> torch.device:
    first = arguments[1]  # after the target
    return (first if isinstance(first, Tensor) else tensors_in(arguments)[0]).device


def _autocast(call: type[Casting], device_type: str, *arguments: Any) -> list[Tensor]:
    cast = call(*arguments)
    # torch.autocast(enabled=False) would take as long as the rest of the call.
    torch.set_autocast_enabled(device_type, False)
    try:
        cast.autocast(torch.get_autocast_dtype(device_type))
        return _overload(call.NAME)(*cast.arguments())
    finally:
        torch.set_autocast_enabled(device_type, True)


def _overload(name: str) -> "torch._ops.OpOverload[..., list[Tensor]]":
    op: torch._ops.OpOverload[..., list[Tensor]] = getattr(torch.ops.attn_mlir, name).default
    return op


def _define(
    name: str,
    parameters: list[str],
    call: Op,
    differentiate: Callable[[tuple[Any, ...], Launch, bool], list[Tensor]] | None = None,
) -> Callable[..., list[Tensor]]:
    tags = (torch.Tag.pt2_compliant_tag, _KEEP_STRIDES)
    _library.define(f"{name}({', '.join(parameters)}) -> Tensor[]", tags=tags)
    op = _overload(name)

    def below_autograd(keys: "DispatchKeySet", arguments: tuple[Any, ...]) -> list[Tensor]:
        # A second trip through the dispatcher would add a third to the time of a plain call.
        if only_backend_remains(keys):
            return run(call, arguments)
        results: list[Tensor] = past_autograd(op, keys, arguments)
        return results

    def autograd(keys: "DispatchKeySet", *arguments: Any) -> list[Tensor]:
        if not wants_gradient(arguments):
            return below_autograd(keys, arguments)
        launch = functools.partial(below_autograd, keys)
        if differentiate is None:
            return without_gradients(name, arguments, launch)
        return differentiate(arguments, launch, only_backend_remains(keys))

    def other_backend(*arguments: Any) -> NoReturn:
        for parameter, argument in zip(parameters, arguments, strict=False):
            for tensor in tensors_in([argument]):
                check_addressable(parameter.split()[1].removesuffix("=None"), tensor)
        call(*arguments).allocate()  # refuses the type of a quantised tensor
        raise NotImplementedError(f"attn_mlir.{name} has no kernel for this kind of tensor")

    def call_op(*arguments: Any) -> list[Tensor]:
        # The dispatcher would double the time of a call that it only hands to the kernel.
        results = None if is_observed() else run_if_plain(call, arguments, torch.is_grad_enabled())
        return results or op(*arguments)

    _library.impl(name, lambda *arguments: run(call, arguments), "CPU")
    _library.impl(name, lambda *arguments: run(call, arguments), "CUDA")
    _library.impl(name, other_backend, "CompositeExplicitAutograd")
    _library.impl(name, autograd, "Autograd", with_keyset=True)
    torch.library.register_fake(op, lambda *arguments: call(*arguments).allocate(), lib=_library)
    return call_op
