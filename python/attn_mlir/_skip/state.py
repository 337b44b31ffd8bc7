"""What a layer keeps between calls, in tensors that CUDA graphs and torch.compile can advance."""

import dataclasses
from typing import Any

import torch
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.skip_list import skip_list
from attn_mlir._skip.lists import list_shape, row_of_every_tile


@dataclasses.dataclass
class State:
    """Of one branch. The tensors are only ever written in place."""

    lengths: tuple[int, int]
    lists: Tensor
    calls: Tensor
    """Since the last reset. Its lowest bit is the direction of the next walk."""
    threshold: Tensor
    every_tile: Tensor
    """The row that names them all."""

    @staticmethod
    def start(q: Tensor, k: Tensor, v: Tensor, threshold: float) -> "State":
        """Refuses the sizes that `skip_list` would, before a list is made for them."""
        _, _, queries, keys = checks.check_attention_sizes(q, k, v)
        lists = q.new_empty(list_shape(q, k), dtype=torch.int16)
        state = State.resume((queries, keys), lists, 0, threshold)
        state.reset()
        return state

    @staticmethod
    def resume(lengths: tuple[int, int], lists: Tensor, calls: int, threshold: float) -> "State":
        return State(
            lengths,
            lists,
            lists.new_full((), calls, dtype=torch.int64),
            lists.new_full((), threshold, dtype=torch.float32),
            row_of_every_tile(lists, lists.shape[3]),
        )

    def fits(self, q: Tensor, k: Tensor) -> bool:
        return (
            self.lists.shape == list_shape(q, k)
            and self.lengths == (q.shape[2], k.shape[2])
            and self.lists.device == q.device
        )

    def reset(self) -> None:
        self.lists.copy_(self.every_tile)
        self.calls.zero_()

    def attend(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        refresh_every: int | None = None,
        turns_round: bool = True,
        **options: Any,
    ) -> list[Tensor]:
        """One step: out and, if `options` ask for it, lse.

        Nothing is written until the op has accepted its arguments.
        """
        read = self.lists
        if refresh_every is not None:
            read = torch.where(self.calls % refresh_every == 0, self.every_tile, read)
        descending = self.calls % 2 == 1 if turns_round else True
        read = for_backward(read, q, k, v)
        out, written, *lse = skip_list(
            q, k, v, read, threshold=self.threshold, descending=descending, **options
        )
        self.lists.copy_(written)
        self.calls.add_(1)
        return [out, *lse]

    def lasting(self) -> "State":
        """A copy that outlives the graph, or the inference mode, that made this."""
        tensors = [self.lists, self.calls, self.threshold, self.every_tile]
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
