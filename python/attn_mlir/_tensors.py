"""PyTorch as an array library."""

from collections.abc import Sequence

import torch
from torch import Tensor

from attn_mlir._arrays import Arrays


class Tensors(Arrays):
    def __init__(self, device: torch.device) -> None:
        self.gpu = device.index if device.type == "cuda" else None
        self._device = device

    def export(self, array: Tensor) -> object:
        # DLPack cannot say that a view is negated.
        return array.resolve_neg()

    def empty(self, shape: Sequence[int], dtype: str) -> Tensor:
        return torch.empty(shape, dtype=getattr(torch, dtype), device=self._device)

    def stream(self) -> int:
        # torch.cuda.current_stream gives the same handle, and takes several microseconds.
        return 0 if self.gpu is None else torch._C._cuda_getCurrentRawStream(self.gpu)

    def threads(self) -> int:
        return torch.get_num_threads()

    def workspace(self, size: int) -> Tensor:
        return torch.empty(size, dtype=torch.uint8, device=self._device)


def check_addressable(name: str, tensor: Tensor) -> None:
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} must be a strided tensor, got {tensor.layout}")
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
    return Tensors(tensor.device)
