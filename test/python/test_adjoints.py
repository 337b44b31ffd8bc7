"""The derivative of each scalar op that a region may hold, against float64 autograd.

Each batch has one query and one key, so its lse is its score. That score is the sum of all cases,
and each case reads operands of its own, whose gradients are then its derivatives alone.
"""

import functools
import itertools
import math
import re

import pytest
import torch

import attn_mlir

ANY = [-2.5, -1.0, -0.3, 0.0, 0.5, 1.0, 1.75]
NONZERO = [x for x in ANY if x]
POSITIVE = [0.01, 0.5, 1.0, 3.0]
UNIT = [-0.99, -0.3, 0.0, 0.5]
POINTS = 128


def ignoring_nan(pick):
    return lambda a, b: torch.where(a.isnan(), b, torch.where(b.isnan(), a, pick(a, b)))


def guarded_log(a, b):
    return torch.where(a > 0, b * torch.where(a > 0, a, 1).log(), a * a)


def nested_branches(a, b):
    inner = torch.where(b > 0, torch.where(b > 0, b, 1).sqrt(), a)
    return torch.where(a > 0, inner * a.exp(), 0) + torch.where(a > 0, 1, b)


# The code that computes %y from %a, %b and %c; the same in PyTorch; and each operand's values.
CASES = {
    "addf": ("%y = arith.addf %a, %b : f32", torch.add, ANY, ANY),
    "subf": ("%y = arith.subf %a, %b : f32", torch.sub, ANY, ANY),
    "mulf": ("%y = arith.mulf %a, %b : f32", torch.mul, ANY, ANY),
    "divf": ("%y = arith.divf %a, %b : f32", torch.div, ANY, NONZERO),
    "remf": ("%y = arith.remf %a, %b : f32", torch.fmod, ANY, [-0.75, 0.5, 2.0]),
    "negf": ("%y = arith.negf %a : f32", torch.neg, ANY),
    "maximumf": ("%y = arith.maximumf %a, %b : f32", torch.maximum, ANY, ANY),
    "minimumf": ("%y = arith.minimumf %a, %b : f32", torch.minimum, ANY, ANY),
    "maxnumf": (
        "%y = arith.maxnumf %a, %b : f32",
        ignoring_nan(torch.maximum),
        [*ANY, math.nan],
        ANY,
    ),
    "minnumf": (
        "%y = arith.minnumf %a, %b : f32",
        ignoring_nan(torch.minimum),
        ANY,
        [*ANY, math.nan],
    ),
    "clampf": ("%y = math.clampf %a to [%b, %c] : f32", torch.clamp, ANY, [-1, 0], [0.5, 1]),
    "copysign": ("%y = math.copysign %a, %b : f32", torch.copysign, ANY, ANY),
    "fma": ("%y = math.fma %a, %b, %c : f32", lambda a, b, c: a * b + c, ANY, ANY, [1, -2]),
    "atan2": ("%y = math.atan2 %a, %b : f32", torch.atan2, ANY, NONZERO),
    "powf": ("%y = math.powf %a, %b : f32", torch.pow, POSITIVE[1:], ANY),
    "powf of zero": ("%y = math.powf %a, %b : f32", torch.pow, [0], [0, 1, 2.5]),
    "fpowi": (
        """%n = arith.fptosi %b : f32 to i32
        %y = math.fpowi %a, %n : f32, i32""",
        lambda a, b: a ** b.long(),
        NONZERO,
        [-2, 0, 1, 3],
    ),
    "select": (
        """%less = arith.cmpf olt, %a, %c : f32
        %y = arith.select %less, %a, %b : f32""",
        lambda a, b, c: torch.where(a < c, a, b),
        ANY,
        ANY,
        [0.25],
    ),
    "other widths": (
        """%half = arith.truncf %a : f32 to f16
        %wide = arith.extf %half : f16 to f64
        %square = arith.mulf %wide, %wide : f64
        %y = arith.truncf %square : f64 to f32""",
        torch.square,
        [-2.5, 0.5, 1.75],
    ),
    "a value with several uses": (
        """%product = arith.mulf %a, %b : f32
        %sine = math.sin %product : f32
        %y = math.fma %sine, %a, %product : f32""",
        lambda a, b: (a * b).sin() * a + a * b,
        ANY,
        ANY,
    ),
    "a branch that would be NaN": (
        """%positive = arith.cmpf ogt, %a, %zero : f32
        %y = scf.if %positive -> f32 {
          %log = math.log %a : f32
          %product = arith.mulf %b, %log : f32
          scf.yield %product : f32
        } else {
          %square = arith.mulf %a, %a : f32
          scf.yield %square : f32
        }""",
        guarded_log,
        ANY,
        ANY,
    ),
    "nested branches": (
        """%outer = arith.cmpf ogt, %a, %zero : f32
        %first, %second = scf.if %outer -> (f32, f32) {
          %inner = arith.cmpf ogt, %b, %zero : f32
          %factor = scf.if %inner -> f32 {
            %root = math.sqrt %b : f32
            scf.yield %root : f32
          } else {
            scf.yield %a : f32
          }
          %power = math.exp %a : f32
          %product = arith.mulf %factor, %power : f32
          scf.yield %product, %one : f32, f32
        } else {
          scf.yield %zero, %b : f32, f32
        }
        %y = arith.addf %first, %second : f32""",
        nested_branches,
        ANY,
        ANY,
    ),
    "a loop off the path": (
        """%power = scf.for %n = %c0 to %c3 step %c1 iter_args(%so_far = %one) -> f32 {
          %next = arith.mulf %so_far, %b : f32
          scf.yield %next : f32
        }
        %whole = math.floor %power : f32
        %y = arith.mulf %a, %whole : f32""",
        lambda a, b: a * (b**3).floor(),
        ANY,
        [-1.5, 2],
    ),
}

UNARY = [
    (["absf", "atan", "asinh", "cos", "cosh", "erf", "erfc", "exp", "exp2", "expm1"], ANY),
    (["sin", "sinh", "tan", "tanh", "ceil", "floor", "round", "roundeven", "trunc"], ANY),
    (["log", "log2", "log10", "log1p", "rsqrt", "sqrt"], POSITIVE),
    (["acos", "asin", "atanh"], UNIT),
    (["acosh"], [1.01, 2, 30]),
    (["cbrt"], NONZERO),
]
SPELT_OTHERWISE = {
    "absf": torch.abs,
    "cbrt": lambda a: a.sign() * a.abs() ** (1 / 3),
    "round": lambda a: (a + a.sign() / 2).trunc(),
    "roundeven": torch.round,
}
CASES |= {
    name: (f"%y = math.{name} %a : f32", SPELT_OTHERWISE.get(name) or getattr(torch, name), values)
    for names, values in UNARY
    for name in names
}


def score_region():
    lines = ["%point = arith.index_cast %batch : i32 to index"]
    total = "%s"
    for case, (code, *_) in enumerate(CASES.values()):
        reads = "".join(
            f"%row_{name} = arith.constant {3 * case + n} : index\n"
            f"%{name} = tensor.extract %x[%row_{name}, %point] : !x\n"
            for n, name in enumerate("abc")
        )
        lines.append(re.sub(r"%(?!(zero|one|c\d|x|point)\b)", f"%case{case}_", reads + code))
        lines.append(f"%total{case} = arith.addf {total}, %case{case}_y : f32")
        total = f"%total{case}"
    header = "^bb0(%s: f32, %batch: i32, %h: i32, %i: i32, %j: i32):"
    return "\n".join(["score {", header, *lines, f"attn.yield {total} : f32", "}"])


def module():
    return f"""
      !t = tensor<{POINTS}x1x1x1xf32>
      !lse = tensor<{POINTS}x1x1xf32>
      !x = tensor<{3 * len(CASES)}x{POINTS}xf32>
      func.func @derivatives(%t: !t, %x: !x, %dlse: !lse) -> (!lse, !x) {{
        %zero = arith.constant 0.0 : f32
        %one = arith.constant 1.0 : f32
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c3 = arith.constant 3 : index
        %for_t = tensor.empty() : !t
        %for_lse = tensor.empty() : !lse
        %for_x = tensor.empty() : !x
        %out, %lse = attn.online ins(%t, %t, %t : !t, !t, !t) outs(%for_t, %for_lse : !t, !lse)
            {score_region()} -> !t, !lse
        %dq, %dk, %dv, %dx = attn.online_backward ins(%t, %t, %t : !t, !t, !t)
            saved(%out, %lse : !t, !lse) grads(%t, %dlse : !t, !lse) wrt(%x : !x)
            outs(%for_t, %for_t, %for_t, %for_x : !t, !t, !t, !x)
            {score_region()} -> !t, !t, !t, !x
        return %lse, %dx : !lse, !x
      }}"""


def operands():
    """Every combination of each case's values, over and over: [case, operand, point]."""
    x = torch.zeros(len(CASES), 3, POINTS)
    for case, (_, _, *values) in enumerate(CASES.values()):
        points = torch.tensor(list(itertools.product(*values)))
        assert len(points) <= POINTS
        x[case, : len(values)] = points[torch.arange(POINTS) % len(points)].T
    return x


@functools.cache
def outcome():
    """The lse and the gradient of the operands: ours, and then PyTorch's."""
    x = operands()
    dlse = torch.tensor([1.0, -2.0, 0.5]).repeat(POINTS)[:POINTS]
    compiled = attn_mlir.compile(module(), "cpu")
    lse, dx = compiled(torch.zeros(POINTS, 1, 1, 1), x.flatten(0, 1), dlse.view(-1, 1, 1))

    exact = x.double().requires_grad_()
    score = sum(
        function(*exact[case, : len(values)])
        for case, (_, function, *values) in enumerate(CASES.values())
    )
    score.backward(dlse.double())
    return (lse.flatten().double(), dx.view_as(x).double()), (score.detach(), exact.grad)


def test_both_sides_compute_the_same_score():
    (found, _), (expected, _) = outcome()
    torch.testing.assert_close(found, expected, rtol=1e-5, atol=1e-4)


@pytest.mark.parametrize("name", CASES)
def test_derivative(name):
    (_, found), (_, expected) = outcome()
    case = list(CASES).index(name)
    # Scores reach the hundreds, and the weight exp(score - lse) has their rounding.
    torch.testing.assert_close(found[case], expected[case], rtol=3e-5, atol=1e-6)
