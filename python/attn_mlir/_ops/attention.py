"""What every op over q, k and v has in common."""

import dataclasses
from typing import ClassVar

import torch
from torch import Tensor

from attn_mlir._ops import ir
from attn_mlir._ops.backward import Differentiable
from attn_mlir._ops.tensors import autocast, empty_in_order_of


@dataclasses.dataclass(slots=True)
class Attention(Differentiable):
    ROWS_TYPE: ClassVar[torch.dtype] = torch.float32

    q: Tensor
    k: Tensor
    v: Tensor
    scale: float | None
    causal: bool
    return_rows: bool
    """Asks for the last result, a number for each query: lse, or the index of hard attention."""

    def results(self, *extras: Tensor) -> list[Tensor]:
        """An empty output, then `extras`, then the rows if they are wanted."""
        results = [empty_in_order_of(self.q, self.v.shape[3]), *extras]
        if self.return_rows:
            results.append(self.q.new_empty(self.q.shape[:3], dtype=self.ROWS_TYPE))
        return results

    def leading_inputs(self) -> tuple[Tensor, Tensor, Tensor, float]:
        scale = self.q.shape[3] ** -0.5 if self.scale is None else self.scale
        return self.q, self.k, self.v, scale

    def autocast(self, dtype: torch.dtype) -> None:
        self.q, self.k, self.v = (autocast(tensor, dtype) for tensor in (self.q, self.k, self.v))

    def variables(self) -> dict[str, Tensor]:
        return {"q": self.q, "k": self.k, "v": self.v}

    def prepare(self) -> int:
        was_wanted, self.return_rows = self.return_rows, True
        return not was_wanted

    def save(self, results: list[Tensor]) -> list[Tensor]:
        return [results[0], results[-1]]


class AttentionFunction(ir.Function):
    """An entry that starts with `Attention.leading_inputs`."""

    def __init__(self, call: Attention, deterministic: bool = False) -> None:
        super().__init__()
        self._call = call
        types = {
            name: ir.tensor_type(tensor.dtype, 3, tensor.shape[3])
            for name, tensor in Attention.variables(call).items()
        }
        self.q, self.k, _ = self.operands("ins", types)
        self.number("scale", "f32")
        if call.causal:
            self.clause("causal")
        if deterministic:
            self.clause("deterministic")

    def rows(self) -> list[ir.Value]:
        """The sizes B, H and Lq."""
        return [self.size(self.q, axis) for axis in range(3)]

    def results(self, rows: list[ir.Value]) -> list[ir.Value]:
        """As `Attention.results`, without extras."""
        call = self._call
        out = self.empty(call.q.dtype, rows, call.v.shape[3])
        return [out, self.empty(call.ROWS_TYPE, rows)] if call.return_rows else [out]
