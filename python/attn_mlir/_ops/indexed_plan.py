"""What is worked out once for lists of members, and serves every layer that shares them."""

import dataclasses
from collections.abc import Sequence

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir
from attn_mlir._ops.call import Call, Inputs
from attn_mlir._ops.registry import register
from attn_mlir._pickling import NeverPickled
from attn_mlir._target import scope

MAX_MEMBERS = 1024

# The sizes that the dialect's ops state.
_GROUP_QUERIES, _SLOTS_PER_RUN, _SPARE_RUNS, _RUN_WORDS = 16, 2, 4, 12
_BLOCK_KEYS, _BLOCK_BOUNDS = 8, 10

PLAN_TYPES = {
    "counts": ir.tensor_type(torch.int32, 2),
    "runs": ir.tensor_type(torch.int32, 3, _RUN_WORDS),
}
REVERSE_TYPES = {
    "bounds": ir.tensor_type(torch.int32, 2, _BLOCK_BOUNDS),
    "entries": ir.tensor_type(torch.int64, 2),
}


class MemberPlan(NeverPickled):
    """The result of `plan_members`, which is opaque. It has its own copy of the members."""

    _REFUSAL = (
        "a MemberPlan cannot be pickled, since its tables may change in any release; store the "
        "members, and plan again with plan_members"
    )

    def __init__(self, members: Tensor, num_keys: int) -> None:
        checks.require_tensor("members", members)
        checks.require_integer("num_keys", num_keys)
        copy, counts, runs = _plan_op(scope.target, members, num_keys)
        # In the order of the op's arguments.
        self._lists = (copy, num_keys, counts, runs)
        self._reverse: list[Tensor] | None = None
        self._is_in_graph = _is_capturing(members)

    def _reverse_half(self) -> list[Tensor]:
        """The half that backward needs. The first call builds it."""
        if self._reverse is not None:
            return self._reverse
        members, num_keys, _, _ = self._lists
        reverse = _reverse_op(scope.target, members, num_keys)
        # A captured result holds nothing until a replay, and the plan may be used before one.
        if self._is_in_graph or not _is_capturing(members):
            self._reverse = reverse
        return reverse


def plan_members(members: Tensor, num_keys: int) -> MemberPlan:
    """Prepares `members` for `indexed_neighborhood`, which takes the result in their place.

    Args:
        members: int32 or int64 `[B,Lq,M]`, with M from 1 to 1024.
        num_keys: the length Lk of the keys that they index.
    """
    return MemberPlan(members, num_keys)


def _is_capturing(tensor: Tensor) -> bool:
    return (
        not torch.compiler.is_compiling()
        and tensor.is_cuda
        and torch.cuda.is_current_stream_capturing()
    )


def check_members(members: Tensor, device: torch.device) -> torch.Size:
    checks.check_tensor("members", members, (torch.int32, torch.int64), device)
    shape = members.shape
    if len(shape) != 3 or not 1 <= shape[2] <= MAX_MEMBERS:
        raise ValueError(
            f"members must have shape [B, Lq, M] with M from 1 to {MAX_MEMBERS}, got {list(shape)}"
        )
    checks.check_length("members", shape[0], "a batch size")
    checks.check_length("members", shape[1])
    return shape


def check_reversible(queries: int, slots: int) -> None:
    if queries * slots >= 2**31:
        raise ValueError(
            f"members must have Lq * M below 2**31 for gradients, got {queries} * {slots}"
        )


def _ceil_div(size: int, divisor: int) -> int:
    return (size + divisor - 1) // divisor


@dataclasses.dataclass(slots=True)
class _OfMembers(Call):
    members: Tensor
    num_keys: int

    def check(self) -> torch.Size:
        if not 0 <= self.num_keys <= checks.MAX_LENGTH:
            raise ValueError(f"num_keys must be from 0 to {checks.MAX_LENGTH}, got {self.num_keys}")
        return check_members(self.members, self.members.device)

    def start(self) -> tuple[ir.Function, Sequence[ir.Value]]:
        """An entry that takes `inputs`, and the sizes B, Lq and M."""
        function = ir.Function()
        [members] = function.operands("ins", {"members": ir.tensor_type(self.members.dtype, 3)})
        function.argument("keys", "index")
        return function, [function.size(members, axis) for axis in range(3)]

    def inputs(self) -> Inputs:
        return self.members, self.num_keys


@dataclasses.dataclass(slots=True)
class _Plan(_OfMembers):
    NAME = "plan_members"

    def allocate(self) -> list[Tensor]:
        batch, queries, slots = self.check()
        groups = (batch, _ceil_div(queries, _GROUP_QUERIES))
        runs = (*groups, _ceil_div(slots, _SLOTS_PER_RUN) + _SPARE_RUNS, _RUN_WORDS)
        shapes = (batch, queries, slots), groups, runs
        return [self.members.new_empty(shape, dtype=torch.int32) for shape in shapes]

    def source(self) -> bytes:
        function, (batch, queries, slots) = self.start()
        groups = [batch, function.ceil_div(queries, _GROUP_QUERIES)]
        room = function.add(function.ceil_div(slots, _SLOTS_PER_RUN), _SPARE_RUNS)
        outs = [
            function.empty(torch.int32, [batch, queries, slots]),
            function.empty(torch.int32, groups),
            function.empty(torch.int32, [*groups, room], _RUN_WORDS),
        ]
        return function.finish(self.NAME, outs)


@dataclasses.dataclass(slots=True)
class _Reverse(_OfMembers):
    NAME = "reverse_members"

    def allocate(self) -> list[Tensor]:
        batch, queries, slots = self.check()
        check_reversible(queries, slots)
        blocks = _ceil_div(self.num_keys, _BLOCK_KEYS)
        return [
            self.members.new_empty((batch, blocks, _BLOCK_BOUNDS), dtype=torch.int32),
            self.members.new_empty((batch, queries * slots), dtype=torch.int64),
        ]

    def source(self) -> bytes:
        function, (batch, queries, slots) = self.start()
        blocks = function.ceil_div(function["keys"], _BLOCK_KEYS)
        outs = [
            function.empty(torch.int32, [batch, blocks], _BLOCK_BOUNDS),
            function.empty(torch.int64, [batch, function.multiply(queries, slots)]),
        ]
        return function.finish(self.NAME, outs)


_plan_op = register(_Plan)
_reverse_op = register(_Reverse)
