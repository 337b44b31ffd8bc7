"""PyTorch as an array library."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from attn_mlir import _native
from attn_mlir._arrays import Arrays
from attn_mlir._versions import if_it_passes

# torch.cuda.current_stream gives the same handle, and takes several microseconds.
_current_stream: Callable[[int], int] = getattr(
    torch._C, "_cuda_getCurrentRawStream", lambda gpu: torch.cuda.current_stream(gpu).cuda_stream
)
_current_gpu: Callable[[], int] = getattr(torch._C, "_cuda_getDevice", torch.cuda.current_device)
_guards: Any = getattr(getattr(torch._C, "_dynamo", None), "guards", None)

_Sizes = tuple[int, ...]


def _empty_anywhere(gpu: int | None, shape: _Sizes, strides: _Sizes, dtype: torch.dtype) -> Tensor:
    device = "cpu" if gpu is None else torch.device("cuda", gpu)
    return torch.empty_strided(shape, strides, dtype=dtype, device=device)


def _allocates(empty: Callable[..., Tensor]) -> bool:
    made = empty(None, (2, 3), (1, 2), torch.int16)
    is_right = (made.shape, made.stride(), made.dtype) == ((2, 3), (1, 2), torch.int16)
    return is_right and hasattr(_guards, "_empty_strided_cuda")


@if_it_passes(_allocates, otherwise=_empty_anywhere)
def _empty(gpu: int | None, shape: _Sizes, strides: _Sizes, dtype: torch.dtype) -> Any:
    """As a compiled graph allocates: in half the time, but on no GPU other than the current one."""
    if gpu is None:
        return _guards._empty_strided_cpu(shape, strides, dtype)
    if gpu == _current_gpu():
        return _guards._empty_strided_cuda(shape, strides, dtype)
    return _empty_anywhere(gpu, shape, strides, dtype)


class Tensors(Arrays):
    """The native module reads these in place, through DLPack's table of C functions."""

    def __init__(self, device: torch.device) -> None:
        self.gpu = device.index if device.type == "cuda" else None
        self._device = device

    def export(self, array: Tensor) -> object:
        # DLPack cannot say that a view is negated.
        return array.resolve_neg()

    def empty(self, shape: Sequence[int], dtype: str) -> Tensor:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=self._device)

    def stream(self) -> int:
        return 0 if self.gpu is None else _current_stream(self.gpu)

    def threads(self) -> int:
        return torch.get_num_threads()

    def workspace(self, size: int) -> object:
        return _empty(self.gpu, (size,), (1,), torch.uint8)

    def allocator(self, like: Tensor) -> Callable[[], Tensor]:
        """Makes new tensors with the type, shape and strides of `like`."""
        return functools.partial(_empty, self.gpu, tuple(like.shape), like.stride(), like.dtype)


class _TensorsInCapsules(Tensors):
    """For a PyTorch that lacks that table. Exporting each tensor takes a few microseconds."""

    def export(self, array: Tensor) -> object:
        # A view of freed storage has its offset for an address, which the runtime would read.
        if array.numel() > 0 and array.untyped_storage().data_ptr() == 0:
            raise ValueError(
                f"each tensor must have memory, got one of shape {list(array.shape)} "
                "whose storage has been freed"
            )
        return torch.to_dlpack(array.resolve_neg())  # type: ignore[attr-defined]

    def workspace(self, size: int) -> object:
        return self._wrap(super().workspace(size))

    def launch(
        self, entry: "_native.Handle", inputs: tuple[object, ...], outputs: list[Any]
    ) -> None:
        super().launch(entry, tuple(map(self._wrap, inputs)), list(map(self._wrap, outputs)))

    def _wrap(self, value: object) -> object:
        return self.export(value) if isinstance(value, Tensor) else value


tensors_on = Tensors if _native.reads_in_place(Tensor) else _TensorsInCapsules


def check_strided(name: str, tensor: Tensor) -> None:
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} must be a strided tensor, got {tensor.layout}")


def check_addressable(name: str, tensor: Tensor) -> None:
    check_strided(name, tensor)
    if tensor.device.type not in ("cpu", "cuda"):
        raise ValueError(f"{name} must be on the CPU or a CUDA device, got {tensor.device}")


def tensors_like(name: str, tensor: Tensor) -> Tensors:
    """For a compiled module's argument `name`, which autograd does not see."""
    if tensor.requires_grad and torch.is_grad_enabled():
        raise ValueError(
            f"{name} requires a gradient, which a compiled module does not compute: "
            "detach it, or call under torch.no_grad()"
        )
    check_addressable(name, tensor)
    return tensors_on(tensor.device)
