"""What an op says about a call, and how that becomes a launch."""

import abc
import dataclasses
import threading
from collections.abc import Callable, Hashable
from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor

from attn_mlir import _native
from attn_mlir._loader import load
from attn_mlir._target import Target, device_target, environment_target
from attn_mlir._tensors import Tensors, tensors_on

Inputs = tuple[Tensor | float | None, ...]
Arrange = Callable[[Inputs, list[Tensor]], tuple[Inputs, list[Tensor]]]

_MAX_PLANS = 4096
PLAIN_TENSORS = frozenset([Tensor, torch.nn.Parameter])


@dataclasses.dataclass(slots=True)
class Call(abc.ABC):
    """One call of an op. The fields are the op's arguments, and it returns a list of tensors."""

    NAME: ClassVar[str]
    """Of the op, in the dialect and in torch.ops.attn_mlir."""

    target: str | None
    """What `attn_mlir.target` names. As an argument, it is kept in a traced graph."""

    @abc.abstractmethod
    def allocate(self) -> list[Tensor]:
        """Checks the arguments and returns empty results. This is also the fake kernel."""

    @abc.abstractmethod
    def source(self) -> bytes:
        """The module whose last entry serves this call, and all that differ in run-time values."""

    @abc.abstractmethod
    def inputs(self) -> Inputs:
        """The arguments of the module's entry, and None for an option that is absent."""

    def arrange(self, outputs: list[Tensor]) -> Arrange | None:
        """If the entry takes views of the inputs and outputs: what makes them, for like calls."""
        return None

    def form(self) -> Hashable:
        """What picks between two modules, though no argument's type, shape or strides show it."""
        return False

    def arguments(self) -> tuple[Any, ...]:
        return tuple([getattr(self, name) for name in self.__match_args__])

    def target_on(self, tensors: Tensors) -> Target:
        return device_target(self.target or environment_target(), tensors.gpu)


@dataclasses.dataclass(slots=True)
class Casting(Call):
    """A call of an op that has an autocast rule."""

    @abc.abstractmethod
    def autocast(self, dtype: torch.dtype) -> None:
        """Replaces the tensors by what they are under autocast to `dtype`."""


Op = Callable[..., Call]
"""Makes a call from its arguments."""


class Launched(NamedTuple):
    entry: "_native.Handle"
    tensors: Tensors
    inputs: Inputs
    outputs: list[Tensor]


class _Log(threading.local):
    launches: list[Launched] | None = None
    """While this is a list, the thread's launches are added to it."""


log = _Log()


class _Plan(NamedTuple):
    """All that calls share if they differ only in their tensors' addresses and elements."""

    entry: "_native.Handle"
    tensors: Tensors
    allocators: list[Callable[[], Tensor]]
    arrange: Arrange | None

    def launch(self, call: Call) -> list[Tensor]:
        results = [allocate() for allocate in self.allocators]
        inputs, outputs = call.inputs(), results
        if self.arrange is not None:
            inputs, outputs = self.arrange(inputs, outputs)
        self.tensors.launch(self.entry, inputs, outputs)
        if log.launches is not None:
            log.launches.append(Launched(self.entry, self.tensors, inputs, outputs))
        return results


# A model repeats its calls, and checking the arguments takes as long as all the rest.
_plans: dict[tuple[Op, str, Hashable, bytes], _Plan] = {}


def run(op: Op, arguments: tuple[Any, ...]) -> list[Tensor]:
    """The kernel of every op, for the CPU and for CUDA."""
    if outputs := run_if_plain(op, arguments, tracks_gradients=False):
        return outputs
    call = op(*arguments)
    return _make_plan(call).launch(call)


def run_if_plain(op: Op, arguments: tuple[Any, ...], tracks_gradients: bool) -> list[Tensor] | None:
    """Runs the call, unless some argument is of a kind that the dispatcher may treat specially."""
    described = _native.key_of(arguments, PLAIN_TENSORS, tracks_gradients)
    if described is None:
        return None
    call = op(*arguments)
    key = (op, _native.environment_target(), call.form(), described[0])
    plan = _plans.get(key)
    if plan is None:
        if len(_plans) >= _MAX_PLANS:
            _plans.clear()
        plan = _plans[key] = _make_plan(call)
    return plan.launch(call)


def _make_plan(call: Call) -> _Plan:
    outputs = call.allocate()
    tensors = tensors_on(outputs[0].device)
    *_, entry = load(call.source(), call.target_on(tensors)).values()
    return _Plan(entry, tensors, list(map(tensors.allocator, outputs)), call.arrange(outputs))
