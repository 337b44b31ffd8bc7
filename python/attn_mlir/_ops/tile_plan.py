"""The tiles that a traced mask leaves, found once for many calls."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir, online
from attn_mlir._ops.call import Call, Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.tensors import signless
from attn_mlir._pickling import NeverPickled
from attn_mlir._target import scope


class TilePlan(NeverPickled):
    """The result of `Variant.plan`, which is opaque: the tiles that a mask leaves."""

    _REFUSAL = (
        "a TilePlan cannot be pickled, since its table may change in any release; leave it out, "
        "and plan again with the variant's plan()"
    )

    def __init__(self, q: Tensor, k: Tensor, tensors: Sequence[Tensor], mask: str) -> None:
        [self._table] = _op(scope.target, q, k, list(tensors), mask)
        self._mask, self._sizes = mask, _sizes_seen_by(mask, q, k, tensors)

    def _table_for(
        self, q: Tensor, k: Tensor, tensors: Sequence[Tensor], mask: str | None
    ) -> Tensor:
        if mask != self._mask:
            raise ValueError(
                "plan must come from the same mask and kinds of extra tensors, got another's plan"
            )
        # The op refuses other ranks.
        if q.ndim == k.ndim == 4 and (sizes := _sizes_seen_by(mask, q, k, tensors)) != self._sizes:
            raise ValueError(f"plan must be made for {sizes}, got one for {self._sizes}")
        return self._table


def _uses(mask: str, argument: str) -> bool:
    """No other name in a region starts with b or h."""
    return f"%{argument}" in mask


def _sizes_seen_by(mask: str, q: Tensor, k: Tensor, tensors: Sequence[Tensor]) -> dict[str, object]:
    sizes = {"B": q.shape[0], "H": q.shape[1]}
    seen = {name: size for name, size in sizes.items() if _uses(mask, name.lower())}
    extras = {
        f"extra tensor {n}": list(tensor.shape)
        for n, tensor in enumerate(tensors)
        if f"%tensor{n}[" in mask or f"%tensor{n}," in mask
    }
    return {**seen, "Lq": q.shape[2], "Lk": k.shape[2], **extras}


@dataclasses.dataclass(slots=True)
class _PlanTiles(Call):
    NAME = "plan_tiles"

    q: Tensor
    k: Tensor
    tensors: Sequence[Tensor]
    mask: str

    def allocate(self) -> list[Tensor]:
        # Only their sizes matter, and under autocast their types may differ.
        for name, tokens in ("q", self.q), ("k", self.k):
            checks.check_tensor(name, tokens, checks.MAIN_TYPES, self.q.device)
            checks.check_tokens(name, "[B, H, L, D]", tokens)
        online.check_extras(self.tensors, self.q, self.k)
        batch, heads, *tiles = online.table_shape(self.q, self.k)
        shape = batch if _uses(self.mask, "b") else 1, heads if _uses(self.mask, "h") else 1, *tiles
        return [self.q.new_empty(shape, dtype=torch.int32)]

    def source(self) -> bytes:
        function = ir.Function()
        types = {"q": ir.tensor_type(self.q.dtype, 4), "k": ir.tensor_type(self.k.dtype, 4)}
        q, k = function.operands("ins", types)
        online.add_extras(function, self.tensors)
        online.add_region(function, "mask", self.mask, "i1")
        shape = [
            function.size(q, axis) if _uses(self.mask, name) else function.constant(1)
            for axis, name in enumerate("bh")
        ]
        queries, keys = (function.ceil_div(function.size(x, 2), online.TILE) for x in (q, k))
        table = function.empty(torch.int32, [*shape, queries, function.add(keys, 1)])
        return function.finish(self.NAME, [table])

    def inputs(self) -> Inputs:
        return self.q, self.k, *map(signless, self.tensors)


_op = register(_PlanTiles)
