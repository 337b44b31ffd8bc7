"""What every op over q, k and v has in common."""

import dataclasses

import torch
from torch import Tensor

from attn_mlir._ops import ir
from attn_mlir._ops.call import Call
from attn_mlir._ops.tensors import autocast, empty_in_order_of


@dataclasses.dataclass(slots=True)
class Attention(Call):
    q: Tensor
    k: Tensor
    v: Tensor
    scale: float | None
    causal: bool
    return_lse: bool

    def results(self, *extras: Tensor) -> list[Tensor]:
        """An empty output, then `extras`, then lse if it is wanted."""
        results = [empty_in_order_of(self.q, self.v.shape[3]), *extras]
        if self.return_lse:
            results.append(self.q.new_empty(self.q.shape[:3], dtype=torch.float32))
        return results

    def leading_inputs(self) -> tuple[Tensor, Tensor, Tensor, float]:
        scale = self.q.shape[3] ** -0.5 if self.scale is None else self.scale
        return self.q, self.k, self.v, scale

    def autocast(self, dtype: torch.dtype) -> None:
        self.q, self.k, self.v = (autocast(tensor, dtype) for tensor in (self.q, self.k, self.v))


class AttentionFunction(ir.Function):
    """An entry that starts with `Attention.leading_inputs` and returns `Attention.results`."""

    def __init__(self, call: Attention) -> None:
        super().__init__()
        dtype, head_size, value_size = call.q.dtype, call.q.shape[3], call.v.shape[3]
        q = self.argument("q", ir.tensor_type(dtype, 3, head_size))
        k = self.argument("k", ir.tensor_type(dtype, 3, head_size))
        v = self.argument("v", ir.tensor_type(dtype, 3, value_size))
        self.clause(f"ins({ir.typed(q, k, v)})")
        self.number("scale", "f32")
        if call.causal:
            self.clause("causal")

        self.k = k
        self.rows = [self.size(q, axis) for axis in range(3)]
        self._out = self.empty(dtype, self.rows, value_size)
        self._lse = [self.empty(torch.float32, self.rows)] if call.return_lse else []

    def finish_attention(self, op: str, *extras: ir.Value) -> bytes:
        return self.finish(op, [self._out, *extras, *self._lse])
