"""One op for all rows of the table of scalar bodies, and the functions that call it."""

import dataclasses
import inspect
import math
from collections.abc import Callable, Hashable, Sequence
from numbers import Real
from typing import Any

import torch
from torch import Tensor

from attn_mlir._ops import checks, ir, loops
from attn_mlir._ops.backward import HasGradients
from attn_mlir._ops.call import Arrange, Call, Inputs
from attn_mlir._ops.registry import register
from attn_mlir._ops.shortcuts import with_shortcut
from attn_mlir._ops.tensors import autocast
from attn_mlir._scalars import ROWS, Body, Row, Scalar
from attn_mlir._scalars.dtypes import ALL, Number, Say, dtype_of, plain_number
from attn_mlir._scalars.table import QUICK_EXPONENTS
from attn_mlir._target import scope

_NUMBERS = (float, int, torch.SymFloat, torch.SymInt, torch.SymBool)

_PASS_NUMBERS_ON = frozenset(["clamp", "clamp_max", "clamp_min", "masked_fill", "where"])

_WIDENED = frozenset(
    ["exp", "expm1", "log", "log1p", "log2", "pow", "reciprocal", "rsqrt", "square"]
)
"""What PyTorch's autocast computes in float32 on a GPU."""


def function_of(row: Row) -> Callable[..., Any]:
    name, signature = row.name, row.signature
    if row.is_gated:
        only = inspect.Parameter("input", inspect.Parameter.POSITIONAL_OR_KEYWORD)
        signature = signature.replace(parameters=[only])
    operands = ("input",) if row.is_gated else tuple(row.operands)

    def function(*arguments: Any, **keywords: Any) -> Any:
        if any(isinstance(each, Scalar) for each in (*arguments, *keywords.values())):
            return ROWS[name](*arguments, **keywords)
        given = dict(zip(operands, arguments, strict=False))
        given.update(keywords)
        if len(given) < len(arguments) + len(keywords):
            raise TypeError(
                f"{name} takes {', '.join(operands)} once each and the rest by keyword, "
                f"got {len(arguments)} positional arguments and the keywords {list(keywords)}"
            )
        return _apply(name, given)

    function.__module__, function.__name__ = "attn_mlir.elementwise", name
    function.__qualname__ = name
    function.__doc__ = (
        f"`{name.removesuffix('_and_mul')}` of the first half of the last axis, times the second."
        if row.is_gated
        else f"As PyTorch's `{name}`."
    )
    function.__signature__ = signature  # type: ignore[attr-defined]
    return with_shortcut(function)


def _apply(row: str, given: dict[str, Any]) -> Tensor:
    if given.pop("out", None) is not None or given.pop("inplace", False):
        raise ValueError(f"{row} returns a new tensor, so it takes neither out nor inplace")
    tensors, numbers, words = {}, {}, {}
    for name, value in given.items():
        if isinstance(value, Tensor):
            tensors[name] = value
        elif isinstance(value, _NUMBERS):
            if type(value) is int:
                checks.require_integer(name, value)
            numbers[name] = value
        elif isinstance(value, Real):
            numbers[name] = plain_number(value)
        elif isinstance(value, str):
            words[name] = value
        elif value is not None:
            raise checks.wrong_type(f"{name} of {row}", "a tensor or a number", value)
    if not tensors:
        raise TypeError(f"some operand of {row} must be a tensor, got {given}")
    lists = _on_one_device(list(tensors.values())), list(numbers.values()), list(words.values())
    return _op(scope.target, row, *lists, [*tensors, *numbers, *words])[0]


def _on_one_device(tensors: list[Tensor]) -> list[Tensor]:
    """PyTorch lets a 0-d tensor on the CPU stand beside those of any device."""
    for tensor in tensors:
        if not tensor.is_cpu:
            return [x.to(tensor.device) if x.is_cpu and x.ndim == 0 else x for x in tensors]
    return tensors


def _shapes_the_code(name: str, number: Number) -> bool:
    """Any other number is a run-time value."""
    if name == "exponent":
        return number in QUICK_EXPONENTS or (dtype_of(number) == torch.int64 and number < 0)
    return name == "decimals" or dtype_of(number) == torch.bool


@dataclasses.dataclass(slots=True)
class _Elementwise(HasGradients):
    NAME = "elementwise"

    row: str
    tensors: Sequence[Tensor]
    numbers: Sequence[Number]
    words: Sequence[str]
    names: Sequence[str]
    """Of the row's parameters that those three lists fill, in that order."""

    def allocate(self) -> list[Tensor]:
        for name, tensor in zip(self.names, self.tensors, strict=False):
            checks.check_tensor(name, tensor, ALL, self.tensors[0].device)
        if ROWS[self.row].is_gated:
            self._check_gated()
        result = self.result(self.tensors[0].device)
        if self.row in _PASS_NUMBERS_ON:
            self._check_numbers_fit(result.dtype)
        if result.ndim > loops.MAX_LOOPS:
            self._views(result)  # refuses too many loops
        return [result]

    def result(self, device: torch.device) -> Tensor:
        """Its dimensions lie in the order of the first operand that has them all."""
        dtype, operands = self._trace().dtype, self.operands()
        shape = loops.broadcast_shape(operands)
        for tensor in operands.values():
            if list(tensor.shape) == shape:
                return torch.empty_like(tensor, dtype=dtype, device=device)
        return torch.empty(shape, dtype=dtype, device=device)

    def operands(self) -> dict[str, Tensor]:
        names = ROWS[self.row].operands if ROWS[self.row].is_gated else self.names
        return dict(zip(names, self.split(self.tensors), strict=False))

    def split(self, tensors: Sequence[Tensor]) -> Sequence[Tensor]:
        """The row's operands, from tensors that are shaped like this call's."""
        return tensors[0].tensor_split(2, -1) if ROWS[self.row].is_gated else tensors

    def source(self) -> bytes:
        return self.module(self._views(self.result(torch.device("meta"))))

    def module(self, views: Sequence[loops.View], constants: Sequence[str] | None = None) -> bytes:
        """With the names of the operands that need no gradient, it has a backward entry too."""
        function, result = ir.Function(), self._trace()
        operands = [
            ir.Operand(
                function.argument(name, ir.tensor_type(tensor.dtype, len(view.loops))),
                view.loops,
                ir.Value(f"%{name}_element", ir.element_type(tensor.dtype)),
            )
            for (name, tensor), view in zip(self.operands().items(), views, strict=False)
        ]
        for name, number in self._run_time_numbers().items():
            function.argument(name, ir.element_type(dtype_of(number)))
        places = {loop: (x.tensor, n) for x in operands for n, loop in enumerate(x.loops)}
        sizes = [function.size(*places[loop]) for loop in sorted(places)]
        empty = function.empty(result.dtype, sizes)
        out = function.generic(operands, empty, result.body.lines, result.name)
        return function.module(f"{self.NAME}_{self.row}", [out], constants)

    def inputs(self) -> Inputs:
        return (*self.split(self.tensors), *self._run_time_numbers().values())

    def arrange(self, outputs: list[Tensor]) -> Arrange:
        *views, result = self._views(outputs[0])

        def arranged(inputs: Inputs, outputs: list[Tensor]) -> tuple[Inputs, list[Tensor]]:
            return _viewed(inputs, views), [result.of(outputs[0])]

        return arranged

    def form(self) -> Hashable:
        return torch.get_default_dtype()

    def autocast(self, dtype: torch.dtype) -> None:
        if self.row in _WIDENED and self.tensors[0].is_cuda:
            self.tensors = [autocast(tensor, torch.float32) for tensor in self.tensors]

    def variables(self) -> dict[str, Tensor]:
        return {}

    def on_request(self) -> dict[str, Tensor | None]:
        return dict(zip(self.names, self.tensors, strict=False))

    @classmethod
    def backward(
        cls, saved: Sequence[Tensor], grads: Sequence[Tensor], wanted: Sequence[bool], *call: Any
    ) -> Call:
        return _Gradients(cls(*call), grads[0], wanted)

    def _check_gated(self) -> None:
        if list(self.names) != ["input"]:
            raise TypeError(f"{self.row} takes only input, got {', '.join(self.names)}")
        shape = self.tensors[0].shape
        if not shape or shape[-1] % 2 != 0:
            raise ValueError(f"input must have a last size that is even, got shape {list(shape)}")

    def _check_numbers_fit(self, dtype: torch.dtype) -> None:
        if dtype == torch.bool or (dtype.is_floating_point and self.row != "masked_fill"):
            return
        limits = torch.finfo(dtype) if dtype.is_floating_point else torch.iinfo(dtype)
        for name, number in self._run_time_numbers().items():
            is_special = dtype.is_floating_point and not abs(number) < math.inf
            if not (is_special or limits.min <= number <= limits.max):
                raise ValueError(f"{name} of {self.row} must fit in {dtype}, got {number}")

    def _views(self, result: Tensor) -> list[loops.View]:
        return loops.views_of([*self.split(self.tensors), result], result)

    def _run_time_numbers(self) -> dict[str, Number]:
        named = zip(self.names[len(self.tensors) :], self.numbers, strict=False)
        return {name: number for name, number in named if not _shapes_the_code(name, number)}

    def _trace(self) -> Scalar:
        body = Body(default=torch.get_default_dtype())
        others = zip(self.names[len(self.tensors) :], [*self.numbers, *self.words], strict=True)
        run_time = self._run_time_numbers()
        given: dict[str, object] = {
            name: Scalar(body, f"%{name}", dtype_of(run_time[name]), Say.NUMBER)
            if name in run_time
            else plain_number(value)
            for name, value in others
        }
        for name, tensor in self.operands().items():
            say = Say.TENSOR if tensor.ndim else Say.ZERO_DIM
            given[name] = Scalar(body, f"%{name}_element", tensor.dtype, say)
        return ROWS[self.row](**given)


class _Gradients(Call):
    def __init__(self, forward: _Elementwise, grad: Tensor, wanted: Sequence[bool]) -> None:
        self._forward, self._grad, self._wanted = forward, grad, wanted
        self.target = forward.target

    def allocate(self) -> list[Tensor]:
        return self._gradients(self._grad.device)

    def source(self) -> bytes:
        forward = self._forward
        constants = [name for name, on in zip(forward.names, self._wanted, strict=False) if not on]
        return forward.module(self._views(self._gradients(torch.device("meta"))), constants)

    def inputs(self) -> Inputs:
        # The entry also takes the forward result, and never reads it.
        return (*self._forward.inputs(), self._grad, self._grad)

    def arrange(self, outputs: list[Tensor]) -> Arrange:
        views, is_gated = self._views(outputs), ROWS[self._forward.row].is_gated
        taken = len(self._forward.operands()) + 2

        def arranged(inputs: Inputs, outputs: list[Tensor]) -> tuple[Inputs, list[Tensor]]:
            parts = outputs[0].tensor_split(2, -1) if is_gated else outputs
            return _viewed(inputs, views), list(map(loops.View.of, views[taken:], parts))

        return arranged

    def form(self) -> Hashable:
        return self._forward.form()

    def _gradients(self, device: torch.device) -> list[Tensor]:
        pairs = zip(self._forward.tensors, self._wanted, strict=True)
        return [torch.empty_like(tensor, device=device) for tensor, on in pairs if on]

    def _views(self, gradients: list[Tensor]) -> list[loops.View]:
        forward = self._forward
        tensors = [*forward.operands().values(), self._grad, self._grad, *forward.split(gradients)]
        return loops.views_of(tensors, forward.result(torch.device("meta")))


def _viewed(inputs: Inputs, views: Sequence[loops.View]) -> Inputs:
    """Gives the tensors among `inputs` the first of `views`."""
    remaining = iter(views)
    return tuple([next(remaining).of(x) if isinstance(x, Tensor) else x for x in inputs])


_op = register(_Elementwise)
