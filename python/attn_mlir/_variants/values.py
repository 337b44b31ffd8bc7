"""What a user's function is called with, in place of tensors."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import Any, NoReturn

import torch
from torch import Tensor

from attn_mlir._ops import ir
from attn_mlir._scalars import ROWS, Body, Row, Scalar
from attn_mlir._scalars.dtypes import computed_in, plain_number

_CASTS = {
    "bfloat16": torch.bfloat16,
    "bool": torch.bool,
    "float": torch.float32,
    "half": torch.float16,
    "int": torch.int32,
    "long": torch.int64,
}


class UnknownOperation(TypeError, AttributeError):
    """An AttributeError too, since PyTorch and Python probe objects with hasattr."""


def _find_row(name: str) -> Row:
    if name in ROWS:
        return ROWS[name]
    raise UnknownOperation(f"{name} is not one of the operations in attn_mlir.elementwise")


def _refuse_captured(operands: object) -> None:
    for leaf in torch.utils._pytree.tree_leaves(operands):
        if isinstance(leaf, Tensor):
            raise TypeError(
                f"a tensor of shape {list(leaf.shape)} comes from outside the function; "
                "pass it after q, k and v and take it as an argument, or use a Python number"
            )


class Region(Body):
    """A body whose values are `Traced`, and which knows the ones that cannot be negative."""

    def __init__(self) -> None:
        super().__init__()
        self._positions: set[str] = set()

    def define(self, op: str, dtype: torch.dtype) -> Traced:
        return Traced(self, super().define(op, dtype).name, dtype)

    def position(self, name: str) -> Traced:
        """An argument that counts from 0."""
        self._positions.add(name)
        return Traced(self, name, torch.int32)

    def may_be_negative(self, value: Scalar) -> bool:
        return value.name not in self._positions

    def index(self, value: Scalar | int) -> str:
        """The name of `value` as MLIR's `index`, which no dtype stands for."""
        if isinstance(value, int):
            return self.define(f"arith.constant {value} : index", torch.int64).name
        return self.define(f"arith.index_cast {value} : {value.type} to index", torch.int64).name


class Traced(Scalar):
    """A scalar that takes the functions of `torch` and the methods of a tensor."""

    @classmethod
    def __torch_function__(
        cls,
        function: Callable[..., Any],
        types: object,
        args: Sequence[Any] = (),
        kwargs: dict[str, Any] | None = None,
    ) -> Scalar:
        _refuse_captured((args, kwargs))
        return _find_row(function.__name__.removeprefix("special_"))(*args, **(kwargs or {}))

    def __getattr__(self, name: str) -> Callable[..., Scalar]:
        if name in _CASTS:
            return functools.partial(self.to, _CASTS[name])
        return functools.partial(_find_row(name), self)

    def __float__(self) -> NoReturn:
        raise TypeError("a traced value is no Python number: use torch's functions, not math's")

    # FlexAttention's and_masks and or_masks start from these.
    def new_ones(self, size: tuple[()], dtype: torch.dtype | None = None) -> Scalar:
        return self.body.convert(1, dtype or self.dtype)

    def new_zeros(self, size: tuple[()], dtype: torch.dtype | None = None) -> Scalar:
        return self.body.convert(0, dtype or self.dtype)

    def where(self, condition: Scalar, other: Scalar | float) -> Scalar:
        return ROWS["where"](condition, self, other)


class Indexed:
    """An extra tensor, of which the first axes may be indexed already."""

    def __init__(
        self, region: Region, tensor: ir.Value, dtype: torch.dtype, rank: int, *indices: str
    ) -> None:
        self._region, self._tensor, self._rank, self._indices = region, tensor, rank, indices
        self.dtype = dtype
        self.ndim = rank - len(indices)

    @property
    def shape(self) -> tuple[Scalar, ...]:
        return tuple(
            self._size(axis, torch.int32) for axis in range(len(self._indices), self._rank)
        )

    def size(self, dim: int | None = None) -> Scalar | tuple[Scalar, ...]:
        return self.shape if dim is None else self.shape[dim]

    def __getitem__(self, key: object) -> Scalar | Indexed:
        keys = key if isinstance(key, tuple) else (key,)
        if len(keys) > self.ndim:
            raise IndexError(f"a tensor of {self.ndim} dimensions got {len(keys)} indices")
        more = (self._place(axis, each) for axis, each in enumerate(keys, len(self._indices)))
        indices = (*self._indices, *more)
        if len(indices) < self._rank:
            return Indexed(self._region, self._tensor, self.dtype, self._rank, *indices)
        read = f"tensor.extract {self._tensor}[{', '.join(indices)}] : {self._tensor.type}"
        return self._region.define(read, self.dtype).to(computed_in(self.dtype))

    def _operator(self, *_: object) -> NoReturn:
        self._refuse("it is an operand")

    __add__ = __radd__ = __sub__ = __rsub__ = __mul__ = __rmul__ = __neg__ = _operator
    __truediv__ = __rtruediv__ = __floordiv__ = __mod__ = __pow__ = __abs__ = _operator
    __and__ = __rand__ = __or__ = __ror__ = __invert__ = __bool__ = _operator
    __lt__ = __le__ = __gt__ = __ge__ = __eq__ = __ne__ = _operator

    def __iter__(self) -> NoReturn:
        self._refuse("a loop over it")

    def __getattr__(self, name: str) -> NoReturn:
        self._refuse(name)

    @classmethod
    def __torch_function__(cls, function: Callable[..., Any], *_: Any, **__: Any) -> NoReturn:
        cls._refuse(function.__name__)

    @staticmethod
    def _refuse(use: str) -> NoReturn:
        raise UnknownOperation(f"an extra tensor must be indexed down to one element before {use}")

    def _size(self, axis: int, dtype: torch.dtype) -> Scalar:
        region, tensor = self._region, self._tensor
        size = region.define(f"tensor.dim {tensor}, {region.index(axis)} : {tensor.type}", dtype)
        return region.define(f"arith.index_cast {size} : index to {size.type}", dtype)

    def _place(self, axis: int, key: object) -> str:
        """The name of the `index` that `key` stands for. A negative one counts from the end."""
        region, key = self._region, plain_number(key)
        if type(key) is int:
            return region.index(key if key >= 0 else self._size(axis, torch.int64) + key)
        _refuse_captured(key)
        if not isinstance(key, Scalar) or key.dtype not in (torch.int32, torch.int64):
            found = key.dtype if isinstance(key, Scalar) else repr(key)
            raise TypeError(f"an index must be an int, or of dtype int32 or int64, got {found}")
        if region.may_be_negative(key):
            # Compared without sign, a negative key is huge, so the minimum is then `from_end`.
            from_end = key + self._size(axis, key.dtype)
            key = region.define(f"arith.minui {key}, {from_end} : {key.type}", key.dtype)
        return region.index(key)
