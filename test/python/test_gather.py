"""A variant that the compiler does not know, written by hand as `attn.gather`.

A sample interpolates along one axis, between the two rows around its position. Its weight is a
gate times a gain for the head and the sample, and the rows are shifted by batch and query.
"""

import pytest
import torch

import attn_mlir
from inputs import BF16, FP16, FP32, cases, normal
from sampling_checks import Sampler, assert_right, emulated_once
from sampling_reference import rows_of

pytestmark = emulated_once

ELEMENT_TYPES = {BF16: "bf16", FP16: "f16", FP32: "f32"}

TAPS = """{
  ^bb0(%b: i32, %i: i32, %h: i32, %s: i32, %position: f32, %gate: f32, %slope: f32, %bias: f32):
    %one = arith.constant 1.0 : f32
    %step = arith.constant 1 : i32
    %head = arith.index_cast %h : i32 to index
    %sample = arith.index_cast %s : i32 to index
    %gain = tensor.extract %gains[%head, %sample] : tensor<?x?xf32>
    %line = math.fma %gate, %slope, %bias : f32
    %zero = arith.constant 0.0 : f32
    %positive = arith.cmpf ogt, %line, %zero : f32
    %open = scf.if %positive -> f32 {
      %bent = math.log1p %line : f32
      scf.yield %bent : f32
    } else {
      scf.yield %line : f32
    }
    %weight = arith.mulf %gain, %open : f32

    %floor = math.floor %position : f32
    %ahead = arith.subf %position, %floor : f32
    %behind = arith.subf %one, %ahead : f32
    %whole = arith.fptosi %floor : f32 to i32
    %origin = arith.subi %i, %b : i32
    %first = arith.addi %origin, %whole : i32
    %second = arith.addi %first, %step : i32
    %first_weight = arith.mulf %weight, %behind : f32
    %second_weight = arith.mulf %weight, %ahead : f32
    attn.yield %first, %first_weight, %second, %second_weight : i32, f32, i32, f32
  }"""


def program(dtype, channels, results, op):
    """`op` may use the parameters, and `%empty`, `%dv`, `%dp` and `%dg` as its outputs."""
    return attn_mlir.compile(f"""
      !tokens = tensor<?x?x?x{channels}x{ELEMENT_TYPES[dtype]}>
      !positions = tensor<?x?x?x?xf32>
      !gates = tensor<?x?x?x?x3x{ELEMENT_TYPES[dtype]}>
      func.func @lerp(%values: !tokens, %positions: !positions, %gates: !gates,
                      %gains: tensor<?x?xf32>, %dout: !tokens) -> ({results}) {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        %c3 = arith.constant 3 : index
        %batch = tensor.dim %values, %c0 : !tokens
        %rows = tensor.dim %values, %c1 : !tokens
        %queries = tensor.dim %positions, %c1 : !positions
        %heads = tensor.dim %values, %c2 : !tokens
        %samples = tensor.dim %positions, %c3 : !positions
        %empty = tensor.empty(%batch, %queries, %heads) : !tokens
        %dv = tensor.empty(%batch, %rows, %heads) : !tokens
        %dp = tensor.empty(%batch, %queries, %heads, %samples) : !positions
        %dg = tensor.empty(%batch, %queries, %heads, %samples) : !gates
        {op}
      }}""")


def forward(dtype, channels):
    op = f"""
        %out = attn.gather ins(%values : !tokens) samples(%positions, %gates : !positions, !gates)
            outs(%empty : !tokens) {TAPS} -> !tokens
        return %out : !tokens"""
    return program(dtype, channels, "!tokens", op)


def backward(dtype, channels, option):
    types = "!tokens, !positions, !gates"
    op = f"""
        %grads:3 = attn.gather_backward ins(%values : !tokens)
            samples(%positions, %gates : !positions, !gates) grads(%dout : !tokens) {option}
            outs(%dv, %dp, %dg : {types}) {TAPS} -> {types}
        return %grads#0, %grads#1, %grads#2 : {types}"""
    return program(dtype, channels, types, op)


def definition(values, positions, gates, gains):
    batch, queries, heads, samples = positions.shape
    head, sample = torch.arange(heads), torch.arange(samples)
    gains = gains.cpu()[head.clamp_max(len(gains) - 1)][:, sample.clamp_max(gains.shape[1] - 1)]
    line = gates[..., 0] * gates[..., 1] + gates[..., 2]
    weights = gains * line.clamp_min(0).log1p().where(line > 0, line)

    origin = torch.arange(queries).view(-1, 1, 1) - torch.arange(batch).view(-1, 1, 1, 1)
    rows = (origin + positions.floor().long())[..., None] + torch.arange(2)
    ahead = positions - positions.floor()
    taps = weights[..., None] * torch.stack([1 - ahead, ahead], -1)
    inside = (rows >= 0) & (rows < values.shape[1])
    return ((taps * inside)[..., None] * rows_of(values, rows * inside)).sum((3, 4))


LERP = Sampler(None, definition, None, ("values", "positions", "gates"))


@pytest.mark.memcheck
@cases(
    "dtype channels option",
    [(BF16, 40, "deterministic"), (FP32, 7, "")],
    wide=[(BF16, 40, ""), (FP16, 128, ""), (FP32, 7, "deterministic")],
)
def test_interpolation(device, dtype, channels, option):
    """Rows leave the values at both ends, and the gains cover only some heads and samples."""
    both_passes = forward(dtype, channels), backward(dtype, channels, option)
    for rows, queries, samples in [(40, 45, 5), (1, 3, 2), (300, 9, 37)]:
        arguments = {
            "values": normal(device, dtype, 2, rows, 3, channels),
            "positions": 4 * normal(device, FP32, 2, queries, 3, samples),
            "gates": normal(device, dtype, 2, queries, 3, samples, 3),
            "gains": normal(device, FP32, 2, 4),
        }
        dout = normal(device, dtype, 2, queries, 3, channels)
        out, grads = (run(*arguments.values(), dout) for run in both_passes)
        found = out, dict(zip(LERP.variables, grads, strict=True))
        assert_right(found, LERP.expected(arguments, dout), arguments)


def test_a_tap_outside_the_values_adds_nothing_whatever_its_weight(device):
    values = normal(device, FP32, 1, 5, 1, 7)
    positions = torch.tensor([-2e9, -100, 100, 2e9], device=device).view(1, 1, 1, 4)
    gates = torch.ones(1, 1, 1, 4, 3, device=device)
    gains = torch.tensor([[torch.nan, torch.inf, -torch.inf, torch.nan]], device=device)
    arguments = values, positions, gates, gains, values[:, :1]
    assert not forward(FP32, 7)(*arguments).any()
    assert not backward(FP32, 7, "")(*arguments)[0].any()
