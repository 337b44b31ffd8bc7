"""Attention with regions that were traced from Python."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir
from attn_mlir._ops.attention import Attention, AttentionFunction
from attn_mlir._ops.call import Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.tensors import empty_in_order_of, signless
from attn_mlir._target import scope

ARGUMENTS = {"score": "sbhij", "mask": "bhij", "output": "bhido"}
"""A region is given as lines that use these and the values of `extra`, then its result's name."""

TILE = 128

_MAX_EXTRA_SIZE = 2**31 - 1  # a region has the sizes as int32


def extra(number: int, dtype: torch.dtype, rank: int) -> ir.Value:
    return ir.Value(f"%tensor{number}", ir.tensor_type(dtype, rank))


def add_extras(function: ir.Function, tensors: Sequence[Tensor]) -> None:
    for number, tensor in enumerate(tensors):
        name, type = extra(number, tensor.dtype, tensor.ndim)
        function.argument(name.removeprefix("%"), type)


def add_region(function: ir.Function, name: str, text: str, type: str, *more: str) -> None:
    """The region yields its result, and then the f32 values named in `more`, as `type`."""
    arguments = [ir.Value(f"%{x}", "f32" if x in "so" else "i32") for x in ARGUMENTS[name]]
    *lines, result = text.splitlines()
    names = [result, *more]
    if type not in ("i1", "f32"):
        lines += [f"%stored{n} = arith.truncf {x} : f32 to {type}" for n, x in enumerate(names)]
        names = [f"%stored{n}" for n in range(len(names))]
    function.region(name, arguments, lines, [ir.Value(each, type) for each in names])


def check_extras(tensors: Sequence[Tensor], q: Tensor, k: Tensor) -> None:
    for number, tensor in enumerate(tensors):
        name, shape = f"extra tensor {number}", list(tensor.shape)
        checks.check_tensor(name, tensor, (tensor.dtype,), q.device)
        if len(shape) > checks.MAX_RANK:
            raise ValueError(
                f"{name} must have at most {checks.MAX_RANK} dimensions, got shape {shape}"
            )
        if any(size > _MAX_EXTRA_SIZE for size in shape):
            raise ValueError(
                f"{name} must have sizes of at most {_MAX_EXTRA_SIZE}, got shape {shape}"
            )
        if tensor.numel() == 0 and q.numel() != 0 and k.numel() != 0:
            raise ValueError(f"{name} must have elements, got shape {shape}")


def table_shape(q: Tensor, k: Tensor) -> tuple[int, int, int, int]:
    query_tiles, key_tiles = ((x.shape[2] + TILE - 1) // TILE for x in (q, k))
    return q.shape[0], q.shape[1], query_tiles, key_tiles + 1


def online(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None,
    return_lse: bool,
    tensors: Sequence[Tensor],
    score: str | None,
    mask: str | None,
    output: str | None,
    table: Tensor | None,
) -> list[Tensor]:
    options = (list(tensors), score, mask, output, table, False)
    return _op(scope.target, q, k, v, scale, False, return_lse, *options)


@dataclasses.dataclass(slots=True)
class _Online(Attention):
    NAME = "online"

    tensors: Sequence[Tensor]
    score: str | None
    mask: str | None
    output: str | None
    table: Tensor | None
    """From `plan_tiles`, so its first two sizes may be 1."""
    return_plain: bool
    """Asks for a last result, what `output` was given."""

    def allocate(self) -> list[Tensor]:
        checks.check_attention(self.q, self.k, self.v, self.scale)
        check_extras(self.tensors, self.q, self.k)
        if self.table is not None:
            checks.check_tensor("plan", self.table, (torch.int32,), self.q.device)
        plain = [empty_in_order_of(self.q, self.v.shape[3])] if self.return_plain else []
        return self.results() + plain

    def source(self) -> bytes:
        function = self._with_regions(AttentionFunction(self), self.return_plain)
        out, *lse = function.results(function.rows())
        plain = function.results(function.rows())[:1] if self.return_plain else []
        if self.output is not None:
            function.clause(f"stores {[1] * (1 + len(plain))}")
        return function.finish(self.NAME, [out, *plain, *lse], order=[out, *lse, *plain])

    def inputs(self) -> Inputs:
        table = None if self.table is None else self.table.expand(table_shape(self.q, self.k))
        return (*self.leading_inputs(), *map(signless, self.tensors), table)

    def prepare(self) -> int:
        adds_plain = self.output is not None and not self.return_plain
        self.return_plain = self.output is not None
        return Attention.prepare(self) + adds_plain

    def save(self, results: list[Tensor]) -> list[Tensor]:
        return [results[-1 if self.return_plain else 0], results[1]]

    def internal(self, results: list[Tensor]) -> list[Tensor]:
        return results[-1:] if self.return_plain else []

    def on_request(self) -> dict[str, Tensor | None]:
        return {f"tensor{number}": tensor for number, tensor in enumerate(self.tensors)}

    def request(self, function: ir.Function, names: Sequence[str]) -> None:
        if names:
            function.clause(f"wrt({ir.typed(*(function[name] for name in names))})")

    def backward_function(self, deterministic: bool) -> ir.Function:
        return self._with_regions(AttentionFunction(self, deterministic), yields_plain=False)

    def _with_regions(self, function: AttentionFunction, yields_plain: bool) -> AttentionFunction:
        add_extras(function, self.tensors)
        if self.table is not None:
            function.operand("table", ir.tensor_type(torch.int32, 4))
        if self.score is not None:
            add_region(function, "score", self.score, "f32")
        if self.mask is not None:
            add_region(function, "mask", self.mask, "i1")
        if self.output is not None:
            type = ir.element_type(self.q.dtype)
            add_region(function, "output", self.output, type, *["%o"] * yields_plain)
        return function


_op = register(_Online)
