"""What a launch needs of an array library: its arrays, new ones, and where to run."""

from __future__ import annotations

import abc
import sys
from collections.abc import Sequence
from typing import Any

from attn_mlir import _native

# From DLPack's DLDeviceType and DLDataTypeCode.
_HOST_DEVICES = (1, 3)  # ordinary and pinned memory
_TYPE_FAMILIES = {0: "int", 2: "float", 4: "bfloat"}
_BOOL = 6


def dtype_name(dtype: _native.DataType) -> str:
    """The name that NumPy, CuPy and PyTorch share for a DLPack type."""
    code, bits = dtype
    return "bool" if code == _BOOL else f"{_TYPE_FAMILIES[code]}{bits}"


class Arrays(abc.ABC):
    """One library's arrays on one device."""

    gpu: int | None = None
    """The CUDA device, or None for the CPU."""

    @abc.abstractmethod
    def export(self, array: Any) -> object:
        """`array` in a form that the native module reads, made without a copy or a wait."""

    @abc.abstractmethod
    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        """A new row-major array."""

    def stream(self) -> int:
        return 0

    def threads(self) -> int:
        """The most threads to use on the CPU; 0 is one for each core."""
        return 0

    def launch(self, entry: _native.Handle, inputs: tuple[object, ...], outputs: list[Any]) -> None:
        """Runs `entry`. The tensors among its inputs and outputs have been exported."""
        _native.launch(entry, inputs, outputs, self.workspace, self.stream(), self.threads())

    def workspace(self, size: int) -> object:
        """Scratch memory, as an exported array.

        It is freed while the launch is still queued. PyTorch and CuPy allow that, because they
        reuse memory only on the stream that allocated it.
        """
        return self.export(self.empty((size,), "uint8"))


class NumPyArrays(Arrays):
    """NumPy's arrays, and those of any other library in host memory."""

    def export(self, array: Any) -> object:
        try:
            return array.__dlpack__(max_version=(1, 0))
        except TypeError:  # The library predates DLPack 1.0.
            return array.__dlpack__()

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        import numpy

        if dtype == "bfloat16":
            raise TypeError("an output is bfloat16, which NumPy lacks: pass PyTorch tensors")
        return numpy.empty(shape, dtype)


class CuPyArrays(Arrays):
    def __init__(self, gpu: int) -> None:
        import cupy

        self.gpu = gpu
        self._cupy = cupy

    def export(self, array: Any) -> object:
        # The launch goes to CuPy's own stream, so there is nothing to wait for.
        return array.__dlpack__(stream=-1)

    def empty(self, shape: Sequence[int], dtype: str) -> Any:
        with self._cupy.cuda.Device(self.gpu):
            return self._cupy.empty(shape, dtype)

    def stream(self) -> int:
        with self._cupy.cuda.Device(self.gpu):
            return int(self._cupy.cuda.get_current_stream().ptr)


def _belongs_to(array: object, module: str, type_name: str) -> bool:
    """Tests an array's type without importing a library that the caller does not use."""
    library = sys.modules.get(module)
    return library is not None and isinstance(array, getattr(library, type_name))


def arrays_like(name: str, array: Any) -> Arrays:
    """The library and device of the argument `name`."""
    if _belongs_to(array, "torch", "Tensor"):
        from attn_mlir._tensors import tensors_like

        return tensors_like(name, array)
    if _belongs_to(array, "cupy", "ndarray"):
        return CuPyArrays(array.device.id)
    device_type, _ = array.__dlpack_device__()
    if device_type not in _HOST_DEVICES:
        raise TypeError(
            f"{name} is not in host memory, so it must come from PyTorch or CuPy, "
            f"got {type(array).__module__}.{type(array).__name__}"
        )
    return NumPyArrays()
