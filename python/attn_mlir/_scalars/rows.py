"""What all rows of the table share: PyTorch's arguments, type promotion, and rounding once."""

import dataclasses
import enum
import functools
import inspect
from collections.abc import Callable, Collection
from typing import Any

import torch

from attn_mlir._scalars import dtypes
from attn_mlir._scalars.body import OPERATORS, Body, Scalar
from attn_mlir._scalars.dtypes import Number, Say

MASKS = ("condition", "mask")
"""Operands of these names are bool, and have no say in the result's type."""


class Typing(enum.Enum):
    COMMON = enum.auto()
    """The operands' common type."""
    FLOAT = enum.auto()
    """That, or the default float type in place of an integer or bool."""
    FIRST = enum.auto()
    """The type of the first operand."""
    TEST = enum.auto()
    """The operands are rounded to their common type, and the result is bool."""
    OWN = enum.auto()
    """The definition takes the operands as they are, Python numbers included."""


@dataclasses.dataclass
class Row:
    """One op. The positional parameters of `definition` are its operands, and the rest options.

    The operands reach it in one type, which for every float is float32.
    """

    name: str
    takes: Collection[torch.dtype]
    typing: Typing
    definition: Callable[..., Scalar]

    @functools.cached_property
    def signature(self) -> inspect.Signature:
        parameters = inspect.signature(self.definition).parameters.values()
        return inspect.Signature([each.replace(annotation=each.empty) for each in parameters])

    @functools.cached_property
    def operands(self) -> list[str]:
        parameters = self.signature.parameters.values()
        return [each.name for each in parameters if each.kind != each.KEYWORD_ONLY]

    @functools.cached_property
    def is_gated(self) -> bool:
        """Whether a tensor op takes the operands from the two halves of one last axis."""
        return self.operands == ["gate", "up"]

    def __call__(self, *arguments: Any, **keywords: Any) -> Scalar:
        """Adds the op to the body that its operands are in. Some may be Python numbers."""
        if keywords.get("inplace") is False:
            del keywords["inplace"]
        try:
            given = self.signature.bind(*arguments, **keywords).arguments
        except TypeError as error:
            raise TypeError(f"{self.name}{self.signature}: {error}") from None
        given = {name: dtypes.plain_number(value) for name, value in given.items()}
        operands = {name: given[name] for name in self.operands if name in given}
        for name, operand in list(operands.items()):
            if operand is self.signature.parameters[name].default:
                del operands[name]
            else:
                self._check(name, operand)
        body = self._body_of(operands.values())
        values = {name: operand for name, operand in operands.items() if name not in MASKS}
        dtype = self._dtype(body, list(values.values()))
        if self.typing == Typing.OWN:
            return self.definition(**given)

        for name, operand in operands.items():
            rounded = body.convert(operand, dtype) if self.typing == Typing.TEST else operand
            computed = torch.bool if name in MASKS else dtypes.computed_in(dtype)
            given[name] = body.convert(rounded, computed)
        return self.definition(**given).to(torch.bool if self.typing == Typing.TEST else dtype)

    def _check(self, name: str, operand: object) -> None:
        if not isinstance(operand, Scalar | Number):
            rule = "a tensor or a number, and in define a single element"
            raise TypeError(f"{name} of {self.name} must be {rule}, got a {type(operand).__name__}")
        if name in MASKS and describe(operand)[0] != torch.bool:
            raise TypeError(
                f"{name} of {self.name} must have dtype torch.bool, got {describe(operand)[0]}"
            )

    def _body_of(self, operands: Collection[Scalar | Number]) -> Body:
        for operand in operands:
            if isinstance(operand, Scalar):
                return operand.body
        raise TypeError(f"some operand of {self.name} must be a tensor, got {list(operands)}")

    def _dtype(self, body: Body, values: list[Scalar | Number]) -> torch.dtype:
        dtype = common_type(body, *(values[:1] if self.typing == Typing.FIRST else values))
        if self.typing == Typing.FLOAT and not dtype.is_floating_point:
            dtype = body.default
        if dtype not in self.takes:
            allowed = " or ".join(map(str, self.takes))
            raise TypeError(f"the operands of {self.name} must have dtype {allowed}, got {dtype}")
        return dtype


ROWS: dict[str, Row] = {}
"""By PyTorch's name."""


def row(
    name: str, takes: Collection[torch.dtype], typing: Typing, definition: Callable[..., Scalar]
) -> Row:
    OPERATORS[name] = ROWS[name] = Row(name, takes, typing, definition)
    return ROWS[name]


def describe(operand: Scalar | Number) -> tuple[torch.dtype, Say]:
    if isinstance(operand, Scalar):
        return operand.dtype, operand.say
    return dtypes.dtype_of(operand), Say.NUMBER


def common_type(body: Body, *operands: Scalar | Number) -> torch.dtype:
    return dtypes.promote(map(describe, operands), body.default)
