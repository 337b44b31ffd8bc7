"""What a layer keeps between calls, in tensors that CUDA graphs and torch.compile can advance."""

import dataclasses
from typing import Any

import torch
from torch import Tensor

from attn_mlir._ops.skip_list import skip_list
from attn_mlir._skip.lists import list_shape, name_every_tile


@dataclasses.dataclass
class State:
    """Of one branch. The tensors are only ever written in place."""

    lengths: tuple[int, int]
    lists: Tensor
    calls: Tensor
    """Since the last reset. Its lowest bit is the direction of the next walk."""
    threshold: Tensor

    @staticmethod
    def start(q: Tensor, k: Tensor, threshold: float) -> "State":
        state = State(
            (q.shape[2], k.shape[2]),
            q.new_full(list_shape(q, k), -1, dtype=torch.int16),
            q.new_zeros((), dtype=torch.int64),
            q.new_full((), threshold, dtype=torch.float32),
        )
        state.reset()
        return state

    def fits(self, q: Tensor, k: Tensor) -> bool:
        return (
            self.lists.shape == list_shape(q, k)
            and self.lengths == (q.shape[2], k.shape[2])
            and self.lists.device == q.device
        )

    def reset(self) -> None:
        name_every_tile(self.lists, when=self.calls.zero_() == 0)

    def attend(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        refresh_every: int | None = None,
        turns_round: bool = True,
        **options: Any,
    ) -> list[Tensor]:
        """One step: out and, if `options` ask for it, lse."""
        if refresh_every is not None:
            name_every_tile(self.lists, when=self.calls % refresh_every == 0)
        descending = self.calls % 2 == 1 if turns_round else True
        read = for_backward(self.lists, q, k, v)
        out, written, *lse = skip_list(
            q, k, v, read, threshold=self.threshold, descending=descending, **options
        )
        self.lists.copy_(written)
        self.calls.add_(1)
        return [out, *lse]

    def lasting(self) -> "State":
        """A copy that outlives the graph, or the inference mode, that made this."""
        tensors = [self.lists, self.calls, self.threshold]
        return State(self.lengths, *(_copy(tensor) for tensor in tensors))


def for_backward(lists: Tensor, *inputs: Tensor) -> Tensor:
    """`lists`, or a copy if backward is to read them after they have been overwritten."""
    wants_gradient = torch.is_grad_enabled() and any(x.requires_grad for x in inputs)
    return _copy(lists) if wants_gradient else lists


def _lasting_copy(tensor: Tensor) -> Tensor:
    with torch.inference_mode(False):
        return tensor.clone()


# As an op of its own, the copy is one that torch.compile can neither elide nor place in a CUDA
# graph's memory, which the next replay overwrites.
_library = torch.library.Library("attn_mlir_internal", "FRAGMENT")
_tags = [torch.Tag.cudagraph_unsafe] if hasattr(torch.Tag, "cudagraph_unsafe") else []
_library.define("lasting_copy(Tensor tensor) -> Tensor", tags=_tags)
_library.impl("lasting_copy", _lasting_copy, "CompositeExplicitAutograd")
torch.library.register_fake("attn_mlir_internal::lasting_copy", torch.empty_like, lib=_library)


def _copy(tensor: Tensor) -> Tensor:
    copy: Tensor = torch.ops.attn_mlir_internal.lasting_copy(tensor)
    return copy
