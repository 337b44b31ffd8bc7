"""PyTorch's own function for each elementwise op, and operands that hold every special value."""

import itertools
import math
from collections.abc import Mapping
from types import MappingProxyType
from typing import NamedTuple

import torch
from torch.nn import functional

from attn_mlir import elementwise

FLOATS = (torch.float16, torch.bfloat16, torch.float32)
TYPES = (*FLOATS, torch.uint8, torch.int32, torch.int64, torch.bool)

_EDGES = [0.0, 0.5, 1.0, 1.5, 2.5, 3.0, 0.1, 7.0, 1e-3, 20.5, 100.0, 6e4, math.inf]
_FLOAT_VALUES = [*_EDGES, *(-x for x in _EDGES), math.nan]

_OPERANDS = {
    2: "add sub mul div floor_divide remainder pow maximum minimum eq ne lt le gt ge logical_and "
    "logical_or bitwise_and bitwise_or bitwise_xor clamp_min clamp_max",
    3: "where clamp masked_fill lerp",
}

_SMOOTH = (
    "cos erf exp exp2 expm1 log log1p log2 rsqrt sin pow gelu silu sigmoid tanh hardsigmoid "
    "hardswish mish selu lerp silu_and_mul gelu_and_mul gelu_tanh_and_mul"
)
SMOOTH = frozenset(_SMOOTH.split())
"""The ops whose last bits PyTorch leaves open. The others must give its very bits."""


def _gated(activation, **options):
    def gated(x):
        gate, up = x.tensor_split(2, -1)
        return activation(gate, **options) * up

    return gated


_THEIRS = {
    "silu_and_mul": _gated(functional.silu),
    "gelu_and_mul": _gated(functional.gelu),
    "gelu_tanh_and_mul": _gated(functional.gelu, approximate="tanh"),
    "masked_fill": lambda input, mask, value: torch.where(mask, value, input),
}


class Case(NamedTuple):
    name: str
    options: Mapping = MappingProxyType({})

    def __str__(self):
        return "-".join([self.name, *map(str, self.options.values())])

    def ours(self, *operands):
        return getattr(elementwise, self.name)(*operands, **self.options)

    def theirs(self, *operands):
        function = _THEIRS.get(self.name) or getattr(torch, self.name, None)
        return (function or getattr(functional, self.name))(*operands, **self.options)

    def expected(self, *operands):
        """Computed in a wider type, and rounded once."""
        wide = torch.float64 if self.name in SMOOTH else torch.float32
        dtype = self.theirs(*operands).dtype
        return self.theirs(*(x.to(wide) if x.is_floating_point() else x for x in operands)).to(
            dtype
        )

    def operands(self, values):
        """Every combination of `values`."""
        count = next((n for n, names in _OPERANDS.items() if self.name in names.split()), 1)
        if self.name.endswith("_and_mul"):
            # An activation's error is absolute in its tail, so a large factor would magnify it.
            factors = values[~(values.abs() > 1)]
            return [torch.cartesian_prod(values, factors).T.reshape(1, -1)]
        columns = [values] * count
        if self.name in ("where", "masked_fill"):
            columns[self.name == "masked_fill"] = torch.tensor([False, True])
        places = torch.tensor(list(itertools.product(*(range(len(x)) for x in columns))))
        return [column[place] for column, place in zip(columns, places.T, strict=True)]


CASES = [
    *map(Case, elementwise.__all__),
    Case("div", {"rounding_mode": "floor"}),
    Case("div", {"rounding_mode": "trunc"}),
    Case("gelu", {"approximate": "tanh"}),
    Case("round", {"decimals": 1}),
    Case("round", {"decimals": -1}),
    Case("add", {"alpha": 2}),
    Case("sub", {"alpha": 4}),
]


def special_values(dtype):
    if dtype.is_floating_point:
        return torch.tensor(_FLOAT_VALUES, dtype=dtype)
    if dtype == torch.bool:
        return torch.tensor([False, True])
    limits = torch.iinfo(dtype)
    values = [0, 1, 2, 3, 7, 64, limits.max, -1, -2, -3, -7, limits.min + 1]
    return torch.tensor([x for x in values if x >= limits.min], dtype=dtype)


def pytorch_takes(case, dtype):
    try:
        case.theirs(*case.operands(torch.ones(2, dtype=dtype)))
    except (RuntimeError, TypeError):
        return False
    return True


def drawn_operands(case, dtype, shape, broadcast):
    """Of modest size, and never 0 as integers. All but the first have a shape from `broadcast`."""

    def drawn(dtype, shape):
        if dtype.is_floating_point:
            return (2 * torch.rand(shape) - 1).to(dtype)
        return torch.randint(*((2,) if dtype == torch.bool else (1, 6)), shape).to(dtype)

    first, *others = (x.dtype for x in case.operands(torch.ones(2, dtype=dtype)))
    return [drawn(first, shape), *(drawn(other, broadcast(*shape)) for other in others)]


def assert_matches(found, expected, exactly=True):
    assert found.dtype == expected.dtype
    found = found.cpu()
    if exactly or not found.is_floating_point():
        torch.testing.assert_close(found, expected, atol=0, rtol=0, equal_nan=True)
    else:
        # One unit in the last place of a 16-bit type, and four of float32.
        ulps = max(torch.finfo(found.dtype).eps, 4 * torch.finfo(torch.float32).eps)
        torch.testing.assert_close(found, expected, atol=5e-7, rtol=ulps, equal_nan=True)
