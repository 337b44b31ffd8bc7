"""Makes an op of the PyTorch dispatcher out of a class that describes one call.

torch.library.custom_op takes most of the time that a whole call may, so the kernels are registered
one level lower.
"""

import dataclasses
import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor
from torch._C import DispatchKey, DispatchKeySet

from attn_mlir._ops.call import Call, run, run_if_plain
from attn_mlir._ops.observers import is_observed, only_backend_remains, wants_gradient
from attn_mlir._tensors import check_addressable

_SCHEMA_TYPES: dict[object, str] = {
    Tensor: "Tensor",
    Tensor | None: "Tensor?",
    Sequence[Tensor]: "Tensor[]",
    bool: "bool",
    float: "float",
    float | None: "float?",
    int | None: "SymInt?",
    Sequence[int] | None: "SymInt[]?",
    tuple[int, int]: "int[2]",
    str | None: "str?",
}

_AUTOCAST_KEYS = DispatchKeySet(DispatchKey.AutocastCPU) | DispatchKeySet(DispatchKey.AutocastCUDA)

_library = torch.library.Library("attn_mlir", "DEF")


class _ForwardOnly(torch.autograd.Function):
    """Gives results a place in the autograd graph, so that no gradient is silently lost."""

    @staticmethod
    def forward(ctx: Any, name: str, launch: Callable[[], list[Tensor]], *inputs: Tensor) -> Any:
        ctx.op_name = name
        return tuple(launch())

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> NoReturn:
        raise NotImplementedError(
            f"attn_mlir.{ctx.op_name} computes no gradients: "
            "detach its inputs, or call it under torch.no_grad()"
        )

    jvp = backward


def _declare(field: dataclasses.Field[Any]) -> str:
    """The dispatcher leaves out trailing arguments that have their default, which saves time."""
    default = "=None" if field.default is None else ""
    return f"{_SCHEMA_TYPES[field.type]} {field.name}{default}"


def _tensors_in(value: object) -> list[Tensor]:
    return [leaf for leaf in torch.utils._pytree.tree_leaves(value) if isinstance(leaf, Tensor)]


def register(name: str, call: type[Call]) -> Callable[..., list[Tensor]]:
    """Defines torch.ops.attn_mlir.<name>, and returns a function that calls it."""
    fields = dataclasses.fields(call)
    schema = ", ".join(map(_declare, fields))
    # The results' strides follow the inputs', so a graph compiler must not change those.
    tags = (torch.Tag.pt2_compliant_tag, torch.Tag.needs_exact_strides)
    _library.define(f"{name}({schema}) -> Tensor[]", tags=tags)
    op: torch._ops.OpOverload[..., list[Tensor]] = getattr(torch.ops.attn_mlir, name).default

    def below_autograd(keys: DispatchKeySet, arguments: tuple[Any, ...]) -> list[Tensor]:
        # A second trip through the dispatcher would add a third to the time of a plain call.
        if only_backend_remains(keys.raw_repr()):
            return run(call, arguments)
        with torch._C._AutoDispatchBelowAutograd():
            return op.redispatch(keys & torch._C._after_autograd_keyset, *arguments)

    def autograd(keys: DispatchKeySet, *arguments: Any) -> list[Tensor]:
        if not wants_gradient(arguments):
            return below_autograd(keys, arguments)
        forward = functools.partial(below_autograd, keys, arguments)
        tensors = _tensors_in(arguments)
        return list(_ForwardOnly.apply(name, forward, *tensors))  # type: ignore[no-untyped-call]

    def autocast(device_type: str, *arguments: Any) -> list[Tensor]:
        cast = call(*arguments)
        with torch._C._ExcludeDispatchKeyGuard(_AUTOCAST_KEYS):
            cast.autocast(torch.get_autocast_dtype(device_type))
            return op(*[getattr(cast, field.name) for field in fields])

    def other_backend(*arguments: Any) -> NoReturn:
        for field, argument in zip(fields, arguments, strict=False):
            for tensor in _tensors_in(argument):
                check_addressable(field.name, tensor)
        call(*arguments).allocate()  # refuses the type of a quantised tensor
        raise NotImplementedError(f"attn_mlir.{name} has no kernel for this kind of tensor")

    def call_op(*arguments: Any) -> list[Tensor]:
        # The dispatcher would double the time of a call that it only hands to the kernel.
        if not is_observed(arguments) and (results := run_if_plain(call, arguments)):
            return results
        return op(*arguments)

    _library.impl(name, lambda *arguments: run(call, arguments), "CPU")
    _library.impl(name, lambda *arguments: run(call, arguments), "CUDA")
    _library.impl(name, other_backend, "CompositeExplicitAutograd")
    _library.impl(name, autograd, "Autograd", with_keyset=True)
    _library.impl(name, functools.partial(autocast, "cpu"), "AutocastCPU")
    _library.impl(name, functools.partial(autocast, "cuda"), "AutocastCUDA")
    torch.library.register_fake(op, lambda *arguments: call(*arguments).allocate(), lib=_library)
    return call_op
