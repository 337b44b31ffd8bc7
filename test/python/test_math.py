"""The math dialect's functions, which regions and linalg ops may use, on the cpu target."""

import math

import numpy as np
import pytest
import torch

import attn_mlir

EDGES = [0.999, 1e-6, 300, 1e20, np.inf, np.nan]
POINTS = np.concatenate([np.linspace(-6, 6, 49), EDGES, np.negative(EDGES)]).astype(np.float32)

FUNCTIONS = {
    "math.acosh %x": np.arccosh,
    "math.asinh %x": np.arcsinh,
    "math.atanh %x": np.arctanh,
    "math.cbrt %x": np.cbrt,
    "math.clampf %x to [%low, %high]": lambda x: np.clip(x, -1, 2),
    "math.erf %x": np.vectorize(math.erf),
    "math.erfc %x": np.vectorize(math.erfc),
    "math.exp %x": np.exp,
    "math.expm1 %x": np.expm1,
    "math.log %x": np.log,
    "math.log1p %x": np.log1p,
    "math.tanh %x": np.tanh,
}


def mapped(body, element, result, length):
    """A module that makes `%y` of each `%x`."""
    source = f"""
        !in = tensor<{length}x{element}>
        !out = tensor<{length}x{result}>
        func.func @apply(%points: !in) -> !out {{
          %empty = tensor.empty() : !out
          %all = linalg.map ins(%points : !in) outs(%empty : !out)
              (%x: {element}, %old: {result}) {{
            {body}
            linalg.yield %y : {result}
          }}
          return %all : !out
        }}"""
    return attn_mlir.compile(source, "cpu")


@pytest.mark.parametrize("op", FUNCTIONS)
@pytest.mark.parametrize(
    ("element", "dtype", "rtol"),
    [("f32", torch.float32, 1e-5), ("f64", torch.float64, 1e-12), ("bf16", torch.bfloat16, 2**-7)],
    ids=["f32", "f64", "bf16"],
)
def test_agrees_with_float64(op, element, dtype, rtol):
    body = f"""%low = arith.constant -1.0 : {element}
               %high = arith.constant 2.0 : {element}
               %y = {op} : {element}"""
    points = torch.tensor(POINTS).to(dtype)
    with np.errstate(all="ignore"):
        expected = torch.tensor(FUNCTIONS[op](points.double().numpy())).to(dtype)
    found = mapped(body, element, element, len(points))(points)
    torch.testing.assert_close(found, expected, rtol=rtol, atol=1e-37, equal_nan=True)


@pytest.mark.parametrize(("op", "holds"), [("isinf", [4, 5]), ("isnormal", [2, 3])])
def test_kinds_of_number(op, holds):
    points = np.array([0, 2.0**-127, 2.0**-126, -3e38, np.inf, -np.inf, np.nan], np.float32)
    found = mapped(f"%y = math.{op} %x : f32", "f32", "i1", len(points))(points)
    assert np.flatnonzero(found).tolist() == holds


@pytest.mark.parametrize(
    ("base", "powers"),
    [(-3, [0, 0, 1, -3, 9, -1162261467]), (-1, [1, -1, 1, -1, 1, -1]), (0, [0, 0, 1, 0, 0, 0])],
)
def test_integer_powers(base, powers):
    body = f"%base = arith.constant {base} : i32 %y = math.ipowi %base, %x : i32"
    exponents = np.array([-2, -1, 0, 1, 2, 19], np.int32)
    assert mapped(body, "i32", "i32", len(exponents))(exponents).tolist() == powers
