"""Softmax attention over a list of keys for each query."""

import dataclasses
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir
from attn_mlir._ops.attention import Attention, AttentionFunction
from attn_mlir._ops.call import Inputs
from attn_mlir._ops.indexed_plan import (
    PLAN_TYPES,
    REVERSE_TYPES,
    MemberPlan,
    check_members,
    check_reversible,
)
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._ops.tensors import is_castable, widened
from attn_mlir._target import scope

_OPTIONS = ("bias", "mask", "blank_k", "blank_v")


def indexed_neighborhood(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    members: Tensor | MemberPlan,
    *,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    blank_k: Tensor | None = None,
    blank_v: Tensor | None = None,
    scale: float | None = None,
    return_lse: bool = False,
) -> Any:
    """Attention of each query of q `[B,H,Lq,D]` to the rows of k and v that its list names.

    k is `[B,Hkv,Lk,D]` and v `[B,Hkv,Lk,Dv]`. A member outside `[0,Lk)` is masked, and a repeated
    one counts each time. A query that sees no key gives zeros.

    Args:
        members: int32 or int64 `[B,Lq,M]`, with M from 1 to 1024; or their `plan_members`.
        bias: float32 or q's dtype, `[B,H,Lq,M]`; added to the scaled scores.
        mask: bool `[B,1 or H,Lq,M]`, true where a member is visible.
        blank_k: float32 or q's dtype, `[H,D]`; one more key, which every query sees.
        blank_v: its value, `[H,Dv]`.
        scale: `D ** -0.5` by default.
        return_lse: also returns the log of the denominator, float32 `[B,H,Lq]`.

    Returns:
        `out` `[B,H,Lq,Dv]`, in q's order of dimensions, or `(out, lse)`.
    """
    # The shortcut is in `_attend`, so every call pays for what comes before it.
    options = (bias, mask, blank_k, blank_v)
    is_training = False
    if torch.is_grad_enabled():
        for tensor in q, k, v, bias, blank_k, blank_v:
            if getattr(tensor, "requires_grad", False):
                is_training = True
                break

    if not isinstance(members, MemberPlan):
        _require_types(q, k, v, scale, return_lse, options)
        _check_before_planning(q, k, v, members, is_training)
        members = MemberPlan(members, k.shape[2])
    elif is_training and members._reverse is None:
        _require_types(q, k, v, scale, return_lse, options)
        _check_before_planning(q, k, v, members._lists[0], is_training)
    reverse = members._reverse_half() if is_training else ()
    return _attend(q, k, v, scale, return_lse, members._lists, options, reverse)


def _require_types(
    q: object, k: object, v: object, scale: object, return_lse: object, options: Sequence[object]
) -> None:
    checks.require_attention(q, k, v, scale, False, return_lse)
    for name, option in zip(_OPTIONS, options, strict=True):
        if option is not None:
            checks.require_tensor(name, option)


def _check_before_planning(
    q: Tensor, k: Tensor, v: Tensor, members: Tensor, is_training: bool
) -> None:
    if not isinstance(members, Tensor):
        raise checks.wrong_type("members", "a torch.Tensor or a MemberPlan", members)
    # Under autocast, only the op knows which of the other types will do.
    if not is_castable(q):
        checks.check_tensor("q", q, checks.MAIN_TYPES, q.device)
    checks.check_attention_sizes(q, k, v)
    slots = _check_members_of(q, members)
    if is_training:
        check_reversible(q.shape[2], slots)


def _check_members_of(q: Tensor, members: Tensor) -> int:
    """Returns M."""
    slots = check_members(members, q.device)[2]
    checks.check_shape("members", members, "[B, Lq, M]", (q.shape[0], q.shape[2], slots))
    return slots


@with_shortcut
def _attend(
    q: Tensor,
    k: Tensor,
    v: Tensor,
    scale: float | None,
    return_lse: bool,
    lists: tuple[Tensor, int, Tensor, Tensor],
    options: Sequence[Tensor | None],
    reverse: Sequence[Tensor],
) -> Any:
    _require_types(q, k, v, scale, return_lse, options)
    results = _op(scope.target, q, k, v, scale, False, return_lse, *lists, *options, *reverse)
    return tuple(results) if return_lse else results[0]


@dataclasses.dataclass(slots=True)
class _Indexed(Attention):
    NAME = "indexed_neighborhood"
    ON_REQUEST = ("bias", "blank_k", "blank_v")

    members: Tensor
    num_keys: int
    counts: Tensor
    runs: Tensor
    bias: Tensor | None = None
    mask: Tensor | None = None
    blank_k: Tensor | None = None
    blank_v: Tensor | None = None
    bounds: Tensor | None = None
    entries: Tensor | None = None
    """With `bounds`, the plan's reverse half, for backward alone."""

    def allocate(self) -> list[Tensor]:
        batch, heads, queries, keys = checks.check_attention(self.q, self.k, self.v, self.scale)
        device, floats = self.q.device, (torch.float32, self.q.dtype)
        slots = _check_members_of(self.q, self.members)
        if self.num_keys != keys:
            raise ValueError(
                f"the plan of members must have num_keys = Lk = {keys}, got {self.num_keys}"
            )
        if self.bias is not None:
            checks.check_tensor("bias", self.bias, floats, device)
            checks.check_shape("bias", self.bias, "[B, H, Lq, M]", (batch, heads, queries, slots))
        if self.mask is not None:
            checks.check_tensor("mask", self.mask, (torch.bool,), device)
            own = 1 if self.mask.ndim == 4 and self.mask.shape[1] == 1 else heads
            checks.check_shape(
                "mask", self.mask, "[B, 1 or H, Lq, M]", (batch, own, queries, slots)
            )
        checks.require_together("blank_k", self.blank_k, "blank_v", self.blank_v)
        blanks = ("blank_k", self.blank_k, "D", self.k), ("blank_v", self.blank_v, "Dv", self.v)
        for name, blank, size, like in blanks:
            if blank is not None:
                checks.check_tensor(name, blank, floats, device)
                checks.check_shape(name, blank, f"[H, {size}]", (heads, like.shape[3]))
        return self.results()

    def source(self) -> bytes:
        function = self._function()
        return function.finish(self.NAME, function.results(function.rows()))

    def inputs(self) -> Inputs:
        options = (self.bias, self.mask, self.blank_k, self.blank_v)
        return (*self.leading_inputs(), self.members, self.counts, self.runs, *options)

    def autocast(self, dtype: torch.dtype) -> None:
        Attention.autocast(self, dtype)
        for name in self.ON_REQUEST:
            if (tensor := getattr(self, name)) is not None:
                setattr(self, name, widened(tensor, unless=dtype))

    def backward_function(self, deterministic: bool) -> ir.Function:
        function = self._function()
        if self.bounds is not None:
            _add_pair(function, "reverse", REVERSE_TYPES)
        return function

    def backward_inputs(self) -> Inputs:
        return (*self.inputs(), self.bounds, self.entries)

    def _function(self) -> AttentionFunction:
        function = AttentionFunction(self)
        function.operands("members", {"members": ir.tensor_type(self.members.dtype, 3)})
        _add_pair(function, "plan", PLAN_TYPES)
        for name in _OPTIONS:
            if (tensor := getattr(self, name)) is not None:
                # A blank has a static head size.
                sizes = (4,) if tensor.ndim == 4 else (1, tensor.shape[1])
                function.operand(name, ir.tensor_type(tensor.dtype, *sizes))
        return function


def _add_pair(function: ir.Function, clause: str, types: dict[str, str]) -> None:
    values = [function.argument(name, type) for name, type in types.items()]
    function.clause(f"{clause}({ir.typed(*values)})")


_op = register(_Indexed)
