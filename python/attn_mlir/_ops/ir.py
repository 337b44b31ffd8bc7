"""The text of a module whose one entry runs one op."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import torch

from attn_mlir._scalars.dtypes import MLIR_TYPES

_ELEMENT_TYPES = MLIR_TYPES | {torch.int8: "i8", torch.int16: "i16"}


class Value(NamedTuple):
    name: str
    type: str

    def __str__(self) -> str:
        return self.name


class Operand(NamedTuple):
    """Of a `linalg.generic`: the loop that indexes each axis, and the body's argument."""

    tensor: Value
    loops: Sequence[int]
    element: Value


def element_type(dtype: torch.dtype) -> str:
    return _ELEMENT_TYPES[dtype]


def tensor_type(dtype: torch.dtype, dynamic_axes: int, *last_sizes: int | Literal["?"]) -> str:
    sizes = "?x" * dynamic_axes + "".join(f"{size}x" for size in last_sizes)
    return f"tensor<{sizes}{_ELEMENT_TYPES[dtype]}>"


def names(*values: Value) -> str:
    return ", ".join(value.name for value in values)


def types(*values: Value) -> str:
    return ", ".join(value.type for value in values)


def typed(*values: Value) -> str:
    return f"{names(*values)} : {types(*values)}"


def declared(*values: Value) -> str:
    return ", ".join(f"{value}: {value.type}" for value in values)


class Function:
    """Collects an entry's arguments, the op's clauses, and the ops that size its outputs."""

    def __init__(self) -> None:
        self._arguments: dict[str, Value] = {}
        self._body: list[str] = []
        self._numbers = itertools.count()
        self._leading_clauses: list[str] = []
        self._clauses: list[str] = []
        self._regions: list[str] = []

    def __getitem__(self, argument: str) -> Value:
        return self._arguments[argument]

    def argument(self, name: str, type: str) -> Value:
        self._arguments[name] = Value(f"%{name}", type)
        return self._arguments[name]

    def operands(self, clause: str, types: dict[str, str]) -> list[Value]:
        """Passes new arguments in a clause that goes before all the options."""
        values = [self.argument(name, type) for name, type in types.items()]
        self.leading_clause(f"{clause}({typed(*values)})")
        return values

    def leading_clause(self, text: str) -> None:
        self._leading_clauses.append(text)

    def first_clause(self, text: str) -> None:
        """Goes between the leading clauses, even later ones, and the options."""
        self._clauses.insert(0, text)

    def clause(self, text: str) -> None:
        self._clauses.append(text)

    def number(self, name: str, type: str) -> None:
        """Passes a new argument in the clause `name`, which implies its type."""
        self.clause(f"{name}({self.argument(name, type)})")

    def operand(self, name: str, type: str) -> None:
        """Passes a new argument in the clause `name`, which states its type."""
        self.clause(f"{name}({typed(self.argument(name, type))})")

    def region(
        self, name: str, arguments: Sequence[Value], lines: Sequence[str], yielded: Sequence[Value]
    ) -> None:
        self._regions += [
            f"    {name} {{",
            f"    ^bb0({declared(*arguments)}):",
            *(f"      {line}" for line in lines),
            f"      attn.yield {typed(*yielded)}",
            "    }",
        ]

    def table(self, name: str, *shape: int) -> Value:
        """An int32 tensor whose elements are new arguments, in row-major order.

        A kernel fills it, since a CUDA graph cannot capture a copy from the host's memory.
        """
        elements = [self.argument(f"{name}{n}", "i32") for n in range(math.prod(shape))]
        empty = self.empty(torch.int32, [], *shape)
        outer, self._body = self._body, []
        place = self.constant(0)
        for axis, size in enumerate(shape):
            first = self.multiply(place, self.constant(size))
            index = self._define(f"linalg.index {axis} : index", "index")
            place = self._define(f"arith.addi {first}, {index} : index", "index")
        chosen = elements[0]
        for n, element in enumerate(elements[1:], 1):
            is_here = self._define(f"arith.cmpi eq, {place}, {self.constant(n)} : index", "i1")
            chosen = self._define(f"arith.select {is_here}, {element}, {chosen} : i32", "i32")
        region, self._body = self._body, outer
        return self.generic([], empty, [line.lstrip() for line in region], chosen.name)

    def generic(
        self, inputs: Sequence[Operand], empty: Value, body: Sequence[str], result: str
    ) -> Value:
        """Fills `empty`, which has an axis for each loop, with the value that `body` names so."""
        *sizes, element = empty.type.removeprefix("tensor<").removesuffix(">").split("x")
        operands = [*inputs, Operand(empty, range(len(sizes)), Value("%unused", element))]
        axes = [", ".join(f"d{loop}" for loop in each.loops) for each in operands]
        maps = ", ".join(f"affine_map<({axes[-1]}) -> ({each})>" for each in axes)
        iterators = ", ".join(['"parallel"'] * len(sizes))
        ins = f"ins({typed(*(each.tensor for each in inputs))}) " if inputs else ""
        lines = [
            f"linalg.generic {{indexing_maps = [{maps}],",
            f"    iterator_types = [{iterators}]}} {ins}outs({typed(empty)}) {{",
            f"^bb0({declared(*(each.element for each in operands))}):",
            *(f"  {line}" for line in body),
            f"  linalg.yield {result} : {element}",
            f"}} -> {empty.type}",
        ]
        return self._define("\n  ".join(lines), empty.type)

    def size(self, tensor: Value, axis: int) -> Value:
        return self._define(f"tensor.dim {tensor}, {self.constant(axis)} : {tensor.type}", "index")

    def add(self, size: Value, number: int) -> Value:
        return self._define(f"arith.addi {size}, {self.constant(number)} : index", "index")

    def multiply(self, left: Value, right: Value) -> Value:
        return self._define(f"arith.muli {left}, {right} : index", "index")

    def ceil_div(self, size: Value, divisor: int) -> Value:
        rounded = self.add(size, divisor - 1)
        return self._define(f"arith.divui {rounded}, {self.constant(divisor)} : index", "index")

    def empty(self, dtype: torch.dtype, dynamic_sizes: list[Value], *static_sizes: int) -> Value:
        type = tensor_type(dtype, len(dynamic_sizes), *static_sizes)
        return self._define(f"tensor.empty({names(*dynamic_sizes)}) : {type}", type)

    def empty_like(self, argument: str) -> Value:
        like = self[argument]
        sizes = like.type.removeprefix("tensor<").split("x")
        dynamic = [self.size(like, axis) for axis, size in enumerate(sizes) if size == "?"]
        return self._define(f"tensor.empty({names(*dynamic)}) : {like.type}", like.type)

    def leading_columns(self, tokens: Value, count: int) -> Value:
        """Of a tensor with three dynamic sizes and a static one."""
        *_, element = tokens.type.split("x")
        type = f"tensor<?x?x?x{count}x{element}"
        if type == tokens.type:
            return tokens
        sizes = names(*(self.size(tokens, axis) for axis in range(3)))
        place = f"[0, 0, 0, 0] [{sizes}, {count}] [1, 1, 1, 1]"
        return self._define(f"tensor.extract_slice {tokens}{place} : {tokens.type} to {type}", type)

    def finish(self, op: str, outs: list[Value], order: list[Value] | None = None) -> bytes:
        """The module, in which `op` writes `outs`. It returns them, in `order` if that is given.

        The entry has the op's name, since kernels are named after their entry.
        """
        results = [Value(f"%result{index}", out.type) for index, out in enumerate(outs)]
        returned = results if order is None else [results[outs.index(out)] for out in order]
        self._body += [
            f"  {names(*results)} = attn.{op}",
            *(f"      {clause}" for clause in self._leading_clauses + self._clauses),
            f"      outs({typed(*outs)})",
            *self._regions,
            f"      -> {types(*outs)}",
        ]
        return self.module(op, returned)

    def module(
        self, entry: str, returned: list[Value], constants: Sequence[str] | None = None
    ) -> bytes:
        """With `constants`, the entry is differentiated for all its other arguments."""
        arguments = ", ".join(
            declared(value) + " {attn.constant}" * (name in (constants or ()))
            for name, value in self._arguments.items()
        )
        marks = "" if constants is None else " attributes {attn.differentiable}"
        lines = [
            f"func.func @{entry}({arguments}) -> ({types(*returned)}){marks} {{",
            *self._body,
            f"  return {typed(*returned)}",
            "}",
        ]
        return "\n".join(lines).encode()

    def constant(self, number: int) -> Value:
        return self._define(f"arith.constant {number} : index", "index")

    def _define(self, op: str, type: str) -> Value:
        value = Value(f"%{next(self._numbers)}", type)
        self._body.append(f"  {value} = {op}")
        return value
