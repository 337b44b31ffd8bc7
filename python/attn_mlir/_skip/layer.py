"""The base of the layers: a state for each branch, and the form in which those are stored."""

import math
from collections.abc import Callable, Hashable
from typing import Any

import torch
from torch import Tensor, nn

from attn_mlir._ops import checks
from attn_mlir._skip.state import State

_FORMAT = 1
"""Of all that `__getstate__` returns, with the subclasses' fields and the encoding of the lists.

Users store that, so every earlier format must keep loading. test/python/stored has their samples.
"""


class SkipLayer(nn.Module):
    """The states are no buffers, since offloading would overwrite those with stale copies."""

    def __init__(self, threshold: float) -> None:
        super().__init__()
        self._states: dict[Hashable, State] = {}
        # A CUDA graph writes to these, and so they must never be freed.
        self._captured: dict[int, State] = {}
        self.threshold = threshold

    @property
    def threshold(self) -> float:
        """As for `skip_list`. A new value also reaches graphs that are already captured."""
        return self._threshold

    @threshold.setter
    def threshold(self, threshold: float) -> None:
        checks.require_real("threshold", threshold)
        if math.isnan(threshold):
            raise ValueError(f"threshold must be a number, got {threshold}")
        checks.check_finite("threshold", None if math.isinf(threshold) else threshold)
        self._threshold = float(threshold)
        for state in self._states.values():
            state.threshold.fill_(self._threshold)

    def _attend(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        branch: Hashable,
        first_row: Callable[[], list[int]] | None = None,
        **options: Any,
    ) -> list[Tensor]:
        """`State.attend`. A new state starts with `first_row()` in each row, or with every tile."""
        checks.require_attention(q, k, v, None, False, False)
        state = self._states.get(branch)
        if state is not None and not state.fits(q, k):
            state = None
        if not torch.compiler.is_compiling():
            self._check_caller(state, q)
        if state is not None:
            return state.attend(q, k, v, **options)

        state = State.start(q, k, v, self._threshold)
        if first_row is not None:
            row = first_row()
            state.lists[..., : len(row)] = state.lists.new_tensor(row)
        results = state.attend(q, k, v, **options)
        # A new dict: from Python 3.12, torch.compile's guards miss the first entry of an empty one.
        self._states = {**self._states, branch: state.lasting()}
        return results

    def _check_caller(self, state: State | None, q: Tensor) -> None:
        """Refuses the callers that would repeat a call, and silently get other tiles."""
        if torch._C._current_graph_task_id() != -1:
            raise RuntimeError(
                f"{type(self).__name__} cannot run again during backward, as activation "
                "checkpointing asks, since its lists have moved on; use attn_mlir.skip_list there"
            )
        if q.is_cuda and torch.cuda.is_current_stream_capturing():
            if state is None:
                raise RuntimeError(
                    f"{type(self).__name__} must be called with this branch and shape before a "
                    "CUDA graph captures it, or each replay would start its lists anew"
                )
            self._captured[id(state)] = state

    def __getstate__(self) -> dict[str, Any]:
        fields: dict[str, Any] = super().__getstate__()  # type: ignore[no-untyped-call]
        del fields["_captured"]
        fields["skip_state"] = {
            "format": _FORMAT,
            "threshold": fields.pop("_threshold"),
            "branches": {
                branch: {
                    "lengths": state.lengths,
                    "lists": state.lists,
                    "sum": int(state.lists.sum()),
                    "calls": int(state.calls),
                }
                for branch, state in fields.pop("_states").items()
            },
        }
        return fields

    def __setstate__(self, fields: dict[str, Any]) -> None:
        stored = fields.pop("skip_state")
        if stored["format"] > _FORMAT:
            raise ValueError(
                f"this {type(self).__name__} was stored by a later release of attn_mlir, in format "
                f"{stored['format']}; this release reads formats up to {_FORMAT}"
            )
        super().__setstate__(fields)  # type: ignore[no-untyped-call]
        self._threshold, self._states, self._captured = stored["threshold"], {}, {}
        for branch, state in stored["branches"].items():
            lists = state["lists"]
            # PyTorch's legacy format fills tensors only once every object has been rebuilt.
            if not lists.is_meta and int(lists.sum()) != state["sum"]:
                raise ValueError(
                    f"the lists of this {type(self).__name__} are not those that were stored; the "
                    "file is damaged, or was saved with _use_new_zipfile_serialization=False"
                )
            resumed = State.resume(state["lengths"], lists, state["calls"], self._threshold)
            self._states[branch] = resumed.lasting()
