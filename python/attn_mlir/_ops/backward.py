"""The `_backward` ops, which take their forward op's arguments and a few more."""

import abc
import dataclasses
from collections.abc import Sequence
from typing import Any, ClassVar

import torch
from torch import Tensor

from attn_mlir._ops import ir
from attn_mlir._ops.call import Call, Casting, Inputs


@dataclasses.dataclass(slots=True)
class HasGradients(Casting):
    """A call of an op that has a backward op, as autograd sees it."""

    ON_REQUEST: ClassVar[tuple[str, ...]] = ()
    """The options whose gradients follow those of `variables`, each only if it is wanted."""

    @abc.abstractmethod
    def variables(self) -> dict[str, Tensor]:
        """The tensors that always get a gradient, by their names in the entry."""

    def on_request(self) -> dict[str, Tensor | None]:
        return {name: getattr(self, name) for name in self.ON_REQUEST}

    def prepare(self) -> int:
        """Asks for what backward needs. Returns how many last results that adds, for it alone."""
        return 0

    def save(self, results: list[Tensor]) -> list[Tensor]:
        """The results that backward needs. Forgets any argument that it does not."""
        return []

    def internal(self, results: list[Tensor]) -> list[Tensor]:
        """The results that exist only to be saved, and take no gradient."""
        return []

    @classmethod
    @abc.abstractmethod
    def backward(
        cls, saved: Sequence[Tensor], grads: Sequence[Tensor], wanted: Sequence[bool], *call: Any
    ) -> Call:
        """The call of the backward op. `wanted` speaks of `on_request`."""


@dataclasses.dataclass(slots=True)
class Differentiable(HasGradients):
    """One whose backward op is an op of the dialect."""

    @classmethod
    def backward(
        cls, saved: Sequence[Tensor], grads: Sequence[Tensor], wanted: Sequence[bool], *call: Any
    ) -> Call:
        return _Backward(cls(*call), saved, grads, wanted)

    def request(self, function: ir.Function, names: Sequence[str]) -> None:
        """Asks the backward op for the gradients of these of `on_request`."""
        for name in names:
            function.clause(f"{name}_grad")

    @abc.abstractmethod
    def backward_function(self, deterministic: bool) -> ir.Function:
        """An entry with this call's tensors and options, as the backward op takes them."""

    def backward_inputs(self) -> Inputs:
        """The arguments of `backward_function`."""
        return self.inputs()

    def allocate_gradients(self, variables: dict[str, Tensor]) -> list[Tensor]:
        """The backward op's results. Any after those of `variables` are thrown away."""
        return [torch.empty_like(variable) for variable in variables.values()]

    def gradient_outs(self, function: ir.Function, variables: dict[str, Tensor]) -> list[ir.Value]:
        """As `allocate_gradients`, in the entry."""
        return [function.empty_like(name) for name in variables]


class _Backward(Call):
    """A call of a backward op. `grads` are the gradients of out and, if it has one, of lse."""

    def __init__(
        self,
        forward: Differentiable,
        saved: Sequence[Tensor],
        grads: Sequence[Tensor],
        wanted: Sequence[bool],
    ) -> None:
        self._forward = forward
        self._saved, self._grads = saved, grads
        self._wanted = wanted
        self.target = self._forward.target
        # Read here, and not passed as an argument, so that a traced graph does not fix it.
        self._deterministic = torch.are_deterministic_algorithms_enabled()

    def form(self) -> bool:
        return self._deterministic

    def allocate(self) -> list[Tensor]:
        return self._forward.allocate_gradients(self._variables())

    def source(self) -> bytes:
        function = self._forward.backward_function(self._deterministic)
        for name, tensors in ("saved", self._saved), ("grads", self._grads):
            if tensors:
                types = {f"{name}{n}": self._type_of(tensor) for n, tensor in enumerate(tensors)}
                function.operands(name, types)
        self._forward.request(function, list(self._requested()))
        outs = self._forward.gradient_outs(function, self._variables())
        return function.finish(f"{self._forward.NAME}_backward", outs)

    def inputs(self) -> Inputs:
        return (*self._forward.backward_inputs(), *self._saved, *self._grads)

    def _variables(self) -> dict[str, Tensor]:
        return self._forward.variables() | self._requested()

    def _requested(self) -> dict[str, Tensor]:
        offered = zip(self._forward.on_request().items(), self._wanted, strict=True)
        return {name: tensor for (name, tensor), on in offered if on and tensor is not None}

    def _type_of(self, tensor: Tensor) -> str:
        """One that is shaped like out has a static head size; lse and the index lack that axis."""
        rows = self._grads[0].ndim - 1
        return ir.tensor_type(tensor.dtype, rows, *tensor.shape[rows:])
