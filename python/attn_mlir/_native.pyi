"""The C APIs of the compiler and the runtime.

A tensor is a DLPack capsule or a PyTorch tensor, which is borrowed. An input of None is left out.
"""

from collections.abc import Callable
from typing import Any, NewType, TypeAlias

from attn_mlir._arrays import Arrays

Handle = NewType("Handle", object)
DataType: TypeAlias = tuple[int, int]  # DLPack's type code and width in bits

def fingerprint() -> bytes:
    """Everything besides the source and the target that decides what `compile` returns."""

def compile(source: bytes, target: str, emulate: bool, /) -> bytes:
    """The object file for an MLIR module."""

def load(code: bytes, /) -> tuple[tuple[str, Handle], ...]:
    """Links an object file into the process, for good, and returns its named entries."""

def gpu_target(index: int, /) -> str:
    """The target that serves a CUDA device."""

def environment_target() -> str:
    """ATTN_TARGET, or the empty string. Asking os.environ takes microseconds."""

def reads_in_place(tensor_type: type, /) -> bool:
    """Whether tensors of this type can be passed as they are, and need no DLPack capsule."""

def key_of(
    arguments: tuple[object, ...], tensor_types: frozenset[type], tracks_gradients: bool, /
) -> tuple[bytes, bytes] | None:
    """A key, and the addresses of the tensors, as an array of pointers.

    The key is equal for arguments that differ only in the addresses and elements of their tensors,
    if the same ones share an address.

    None unless all are plain: Python's own numbers and strings, and strided tensors on the CPU or
    CUDA that have memory, are not negated views and have exactly one of `tensor_types`. With
    `tracks_gradients`, none may require a gradient.
    """

def output_types(
    entry: Handle, inputs: tuple[object, ...], /
) -> tuple[tuple[DataType, tuple[int, ...]], ...]:
    """Checks the inputs, and returns the type and shape of each output."""

def launch(
    entry: Handle,
    inputs: tuple[object, ...],
    outputs: list[Any],
    allocate: Callable[[int], object],
    stream: int,
    threads: int,
    /,
) -> None:
    """Runs an entry, with a workspace from `allocate(bytes)` if it needs one."""

def shortcut(
    entry: Handle,
    inputs: tuple[object, ...],
    outputs: list[Any],
    places: list[tuple[int, int]],
    allocators: tuple[Callable[[], Any], ...],
    arrays: Arrays,
    /,
) -> Callable[[bytes], tuple[Any, ...]]:
    """A function that repeats a launch at the addresses from `key_of`, and returns new outputs.

    It keeps no tensor alive.

    Args:
        places: for each tensor among the inputs, which address it follows, and by how many bytes.
        allocators: each makes a tensor that holds one output, from its first element on.
    """
