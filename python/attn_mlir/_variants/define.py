"""`define`, and the function that it returns."""

import uuid
import weakref
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor

from attn_mlir._ops import checks
from attn_mlir._ops.online import ARGUMENTS, online
from attn_mlir._ops.tile_plan import TilePlan
from attn_mlir._scalars.dtypes import ALL
from attn_mlir._variants.trace import Kind, trace

Function = Callable[..., Any] | None
Regions = tuple[str | None, ...]


def define(score: Function = None, mask: Function = None, output: Function = None) -> "Variant":
    """Attention whose scores, mask and output are scalar functions, fused into one kernel.

    The functions are PyTorch code made of the operations in `attn_mlir.elementwise`. b, h, i and j
    are the int32 batch, query head, query and key. `tensors` are the call's extra tensors, which
    they may index. They are traced once for each set of those tensors' types and ranks.

    Args:
        score: `(s, b, h, i, j, *tensors)` gives the score, from the scaled product s.
        mask: `(b, h, i, j, *tensors)` is true if query i sees key j.
        output: `(o, b, h, i, d, *tensors)` gives channel d of the result, from the normalised o.
    """
    return Variant(score, mask, output)


class Variant:
    """The result of `define`: call it to attend, and `plan` to find its visible tiles once."""

    def __init__(
        self, score: Function = None, mask: Function = None, output: Function = None
    ) -> None:
        self._functions = dict(zip(ARGUMENTS, (score, mask, output), strict=True))
        for name, function in self._functions.items():
            if function is not None and not callable(function):
                raise checks.wrong_type(name, "a function or None", function)
        self._traces: dict[tuple[Kind, ...], Regions] = {}
        self._name = uuid.uuid4().hex
        _variants[self._name] = self

    def __call__(
        self,
        q: Tensor,
        k: Tensor,
        v: Tensor,
        *tensors: Tensor,
        scale: float | None = None,
        plan: TilePlan | None = None,
        return_lse: bool = False,
    ) -> Any:
        """Attention of q `[B,H,Lq,D]` to k `[B,Hkv,Lk,D]` and v `[B,Hkv,Lk,Dv]`.

        Args:
            tensors: for the functions. Those of floats have gradients.
            scale: `D ** -0.5` by default.
            plan: the result of `plan`. Without it, each call finds the visible tiles anew.
            return_lse: also returns the log of the denominator, float32 `[B,H,Lq]`.

        Returns:
            `out` `[B,H,Lq,Dv]`, in q's order of dimensions, or `(out, lse)`.
        """
        checks.require_attention(q, k, v, scale, False, return_lse)
        score, mask, output = self._regions(tensors)
        if plan is not None and not isinstance(plan, TilePlan):
            raise checks.wrong_type("plan", "the result of this variant's plan()", plan)
        if plan is None and mask is not None:
            checks.check_attention_sizes(q, k, v)
            plan = TilePlan(q, k, tensors, mask)
        table = None if plan is None else plan._table_for(q, k, tensors, mask)
        results = online(q, k, v, scale, return_lse, tensors, score, mask, output, table)
        return tuple(results) if return_lse else results[0]

    def plan(self, q: Tensor, k: Tensor, *tensors: Tensor) -> TilePlan:
        """Finds the tiles that the mask leaves, for every call in which it hides the same pairs."""
        checks.require_tensor("q", q)
        checks.require_tensor("k", k)
        _, mask, _ = self._regions(tensors)
        if mask is None:
            raise ValueError("plan needs a variant with a mask, got one defined with mask=None")
        return TilePlan(q, k, tensors, mask)

    def __reduce__(self) -> tuple[Any, ...]:
        return define, tuple(self._functions.values())

    def _regions(self, tensors: Sequence[Tensor]) -> Regions:
        for number, tensor in enumerate(tensors):
            if not isinstance(tensor, Tensor):
                raise checks.wrong_type(f"extra tensor {number}", "a torch.Tensor", tensor)
        regions: Regions = _trace(self._name, tuple([(each.dtype, each.ndim) for each in tensors]))
        return regions


_variants: weakref.WeakValueDictionary[str, Variant] = weakref.WeakValueDictionary()


# torch.compile runs this instead of tracing it, and guards on the arguments. It cannot guard on an
# object, and on a function it would miss the numbers in its closure, so the variant comes by name.
@torch.compiler.assume_constant_result  # type: ignore[untyped-decorator]
def _trace(variant_name: str, kinds: tuple[Kind, ...]) -> Regions:
    variant = _variants[variant_name]
    if kinds not in variant._traces:
        for number, (dtype, _) in enumerate(kinds):
            if dtype not in ALL:
                allowed = " or ".join(map(str, ALL))
                raise TypeError(f"extra tensor {number} must have dtype {allowed}, got {dtype}")
        variant._traces[kinds] = tuple(
            None if function is None else trace(name, function, kinds)
            for name, function in variant._functions.items()
        )
    return variant._traces[kinds]
