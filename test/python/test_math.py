"""The math dialect's functions, which regions and linalg ops may use, on the cpu target."""

import math

import numpy as np
import pytest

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


@pytest.mark.parametrize("op", FUNCTIONS)
def test_agrees_with_float64(op):
    module = attn_mlir.compile(
        f"""
        !t = tensor<{len(POINTS)}xf32>
        func.func @apply(%points: !t) -> !t {{
          %low = arith.constant -1.0 : f32
          %high = arith.constant 2.0 : f32
          %empty = tensor.empty() : !t
          %all = linalg.map ins(%points : !t) outs(%empty : !t) (%x: f32, %old: f32) {{
            %y = {op} : f32
            linalg.yield %y : f32
          }}
          return %all : !t
        }}""",
        "cpu",
    )
    with np.errstate(all="ignore"):
        expected = FUNCTIONS[op](POINTS.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(module(POINTS), expected, rtol=1e-5, atol=1e-37)
