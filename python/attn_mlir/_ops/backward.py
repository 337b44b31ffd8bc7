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
class Differentiable(Casting):
    """A call of an op that has a backward op."""

    ON_REQUEST: ClassVar[tuple[str, ...]] = ()
    """The options whose gradients follow those of `variables`, each only if it is wanted."""

    @abc.abstractmethod
    def variables(self) -> dict[str, Tensor]:
        """The tensors that always get a gradient, by their names in the entry."""

    def prepare(self) -> bool:
        """Asks for what backward needs. True if that adds a last result, for backward alone."""
        return False

    def save(self, results: list[Tensor]) -> list[Tensor]:
        """The results that backward needs. Forgets any argument that it does not."""
        return []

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


class Backward(Call):
    """A call of a backward op. `grads` are the gradients of out and, if it has one, of lse."""

    def __init__(
        self,
        op: type[Differentiable],
        saved: Sequence[Tensor],
        grads: Sequence[Tensor],
        wanted: Sequence[bool],
        *arguments: Any,
    ) -> None:
        self._forward = op(*arguments)
        self._saved, self._grads = saved, grads
        self._requested = [name for name, on in zip(op.ON_REQUEST, wanted, strict=True) if on]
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
        for name in self._requested:
            function.clause(f"{name}_grad")
        outs = self._forward.gradient_outs(function, self._variables())
        return function.finish(f"{self._forward.NAME}_backward", outs)

    def inputs(self) -> Inputs:
        return (*self._forward.backward_inputs(), *self._saved, *self._grads)

    def _variables(self) -> dict[str, Tensor]:
        requested = {name: getattr(self._forward, name) for name in self._requested}
        return self._forward.variables() | requested

    def _type_of(self, tensor: Tensor) -> str:
        """One that is shaped like out has a static head size; lse and the index lack that axis."""
        rows = self._grads[0].ndim - 1
        return ir.tensor_type(tensor.dtype, rows, *tensor.shape[rows:])
