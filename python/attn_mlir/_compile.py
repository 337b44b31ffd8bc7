"""Compiling MLIR text, and calling its entries on DLPack tensors."""

import functools
import numbers
from collections.abc import Callable
from typing import Any

from attn_mlir import _native
from attn_mlir._arrays import Arrays, NumPyArrays, arrays_like, dtype_name
from attn_mlir._loader import load
from attn_mlir._pickling import NeverPickled
from attn_mlir._target import Target, check_target, device_target, environment_target, scope


class Module(NeverPickled):
    """What `compile` returns. `module[name]` is an entry; a module with just one is callable."""

    _REFUSAL = "a compiled module cannot be pickled; store its text, and compile that again"

    def __init__(self, source: bytes, target: str | None) -> None:
        self._source = source
        self._target = target
        # With no target yet, `cpu` finds the entries and any errors, since it takes every module.
        self.entries = tuple(load(source, Target(target or "cpu")))
        if not self.entries:
            raise ValueError("text must hold a public function, got a module with none")

    def __repr__(self) -> str:
        return f"<attn_mlir module: {', '.join(self.entries)}>"

    def __getitem__(self, name: str) -> Callable[..., Any]:
        if name not in self.entries:
            raise KeyError(f"the module has no entry {name!r}, only {', '.join(self.entries)}")
        return functools.partial(self._call, name)

    def __call__(self, *arguments: Any) -> Any:
        if len(self.entries) > 1:
            raise TypeError(
                f"the module has the entries {', '.join(self.entries)}: "
                f"choose one, as in module[{self.entries[0]!r}](...)"
            )
        return self._call(self.entries[0], *arguments)

    def _call(self, name: str, *arguments: Any) -> Any:
        arrays = _common_arrays(arguments)
        target = device_target(self._target or _named_target(), arrays.gpu)
        entry = load(self._source, target)[name]
        inputs = tuple(
            _export(index, argument, arrays) if _is_tensor(argument) else _number(index, argument)
            for index, argument in enumerate(arguments)
        )
        outputs = tuple(
            arrays.empty(shape, dtype_name(dtype))
            for dtype, shape in _native.output_types(entry, inputs)
        )
        arrays.launch(entry, inputs, [arrays.export(output) for output in outputs])
        return outputs[0] if len(outputs) == 1 else outputs


def compile(text: str | bytes, target: str | None = None) -> Module:
    """Compiles an MLIR module. Each public function becomes an entry.

    An entry takes NumPy, CuPy or PyTorch arrays and Python numbers, and returns arrays of the same
    kind: one, or a tuple. The target is `target`, or else the one that `attn_mlir.target` or
    ATTN_TARGET names now. If there is none, each call picks its own.
    """
    if not isinstance(text, str | bytes):
        raise TypeError(f"text must be a str or bytes of MLIR, got {text!r}")
    source = text.encode() if isinstance(text, str) else text
    return Module(source, _named_target() if target is None else check_target(target))


def _named_target() -> str | None:
    return scope.target or environment_target()


def _is_tensor(argument: object) -> bool:
    return hasattr(argument, "__dlpack__")


def _export(index: int, tensor: object, arrays: Arrays) -> object:
    try:
        return arrays.export(tensor)
    except BufferError as error:
        raise TypeError(f"input {index} cannot be passed through DLPack: {error}") from error


def _number(index: int, argument: Any) -> int | float:
    if isinstance(argument, numbers.Integral):
        if not -(2**63) <= int(argument) < 2**63:
            raise ValueError(f"input {index} must fit in 64 bits, got {argument}")
        return int(argument)
    if isinstance(argument, numbers.Real):
        return float(argument)
    if getattr(argument, "dtype", None) == "bool":  # NumPy's bool is not registered as a number.
        return bool(argument)
    raise TypeError(f"input {index} must be a DLPack tensor or a number, got {argument!r}")


def _common_arrays(arguments: tuple[Any, ...]) -> Arrays:
    """The one library and device that all the tensors among `arguments` belong to."""
    tensors = {f"input {i}": tensor for i, tensor in enumerate(arguments) if _is_tensor(tensor)}
    if not tensors:
        return NumPyArrays()
    first, *others = tensors
    common = arrays_like(first, tensors[first])
    for name in others:
        arrays = arrays_like(name, tensors[name])
        if type(arrays) is not type(common):
            raise TypeError(
                f"{name} must come from the same library as {first}, "
                f"got {type(tensors[name])} and {type(tensors[first])}"
            )
        if arrays.gpu != common.gpu:
            raise ValueError(
                f"{name} must be on the same device as {first}, "
                f"got {tensors[name].device} and {tensors[first].device}"
            )
    return common
