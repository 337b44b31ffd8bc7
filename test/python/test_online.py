"""Variants that the compiler does not know, written by hand as `attn.online`."""

import math
from pathlib import Path

import pytest
import torch

import attn_mlir
import reference
from checks import assert_close
from inputs import DTYPES, LAYOUTS, each_dtype, each_kernel_dtype, normal, qkv

BAND = (Path(__file__).parents[2] / "examples" / "band.mlir").read_text()

ELEMENT_TYPES = {DTYPES["bf16"]: "bf16", DTYPES["fp16"]: "f16", DTYPES["fp32"]: "f32"}


def variant(dtype, parameters, regions):
    """Attention with heads of 64 and a scale of 1/8, whose `regions` may use `parameters`."""
    return attn_mlir.compile(f"""
      !heads = tensor<?x?x?x64x{ELEMENT_TYPES[dtype]}>
      func.func @variant(%q: !heads, %k: !heads, %v: !heads, {parameters}) -> !heads {{
        %c0 = arith.constant 0 : index
        %c1 = arith.constant 1 : index
        %c2 = arith.constant 2 : index
        %batch = tensor.dim %q, %c0 : !heads
        %heads = tensor.dim %q, %c1 : !heads
        %length = tensor.dim %q, %c2 : !heads
        %empty = tensor.empty(%batch, %heads, %length) : !heads
        %scale = arith.constant 0.125 : f32
        %out = attn.online ins(%q, %k, %v : !heads, !heads, !heads) scale(%scale)
            outs(%empty : !heads) {regions} -> !heads
        return %out : !heads
      }}""")


def positions(q, k):
    return torch.arange(q.shape[2])[:, None], torch.arange(k.shape[2])


def check_band(q, k, v, width, penalty):
    i, j = positions(q, k)
    scores = reference.scaled_scores(q, k) - penalty * (i - j).double() ** 2
    scores.masked_fill_((j > i) | (j < i - width), -math.inf)
    out = attn_mlir.compile(BAND)(q, k, v, width, penalty)
    assert_close(out, reference.attend(scores, v).out)


@pytest.mark.parametrize("width", [0, 1, 127, 128, 300, 5000])
@pytest.mark.parametrize("length", [1, 127, 500, 1024])
def test_band(device, length, width):
    check_band(*qkv(device, torch.bfloat16, length, batch=1), width, 2 / (width + 1) ** 2)


@pytest.mark.parametrize("penalty", [0.0, 0.5, -1e-4])
def test_band_penalty(device, penalty):
    check_band(*qkv(device, torch.bfloat16, 600), 260, penalty)


@pytest.mark.memcheck
def test_band_that_leaves_the_keys(device):
    """The visited range starts before the first key in some tiles, and after the last in others."""
    tensors = qkv(device, torch.bfloat16, 600, 200, heads=4, key_heads=2)
    check_band(*map(LAYOUTS["heads_last"], tensors), 100, 1e-4)


RELATIVE_BIAS = """
  score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %ahead = arith.subi %j, %i : i32
    %shifted = arith.addi %ahead, %center : i32
    %row = arith.index_cast %h : i32 to index
    %column = arith.index_cast %shifted : i32 to index
    %bias = tensor.extract %table[%row, %column] : tensor<?x?xf32>
    %sum = arith.addf %s, %bias : f32
    attn.yield %sum : f32
  }"""


@pytest.mark.memcheck
@pytest.mark.parametrize("center", [20, -(2**30), 2**30])
@each_kernel_dtype
def test_reads_outside_a_tensor_are_clamped(device, dtype, center):
    """The table has fewer rows than there are heads, and covers only distances up to 20."""
    q, k, v = qkv(device, dtype, 200, 300, heads=3, dim=64)
    table = LAYOUTS["odd_margins"](normal(device, torch.float32, 2, 41))
    attend = variant(dtype, "%table: tensor<?x?xf32>, %center: i32", RELATIVE_BIAS)

    i, j = positions(q, k)
    bias = reference.exact(table)[[0, 1, 1]][:, (j - i + center).clamp(0, 40)]
    assert_close(attend(q, k, v, table, center), reference.dense(q, k, v, bias=bias).out)


SAME_DOCUMENT = """
  mask {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %row = arith.index_cast %b : i32 to index
    %query = arith.index_cast %i : i32 to index
    %key = arith.index_cast %j : i32 to index
    %ours = tensor.extract %documents[%row, %query] : tensor<?x?xi32>
    %theirs = tensor.extract %documents[%row, %key] : tensor<?x?xi32>
    %same = arith.cmpi eq, %ours, %theirs : i32
    attn.yield %same : i1
  }"""


@each_dtype
def test_mask_without_a_visit_runs_everywhere(device, dtype):
    q, k, v = qkv(device, dtype, 500, dim=64)
    documents = (torch.rand(2, 500) < 0.01).cumsum(1).to(device, torch.int32)
    attend = variant(dtype, "%documents: tensor<?x?xi32>", SAME_DOCUMENT)

    mask = documents[:, None, :, None] == documents[:, None, None, :]
    assert_close(attend(q, k, v, documents), reference.dense(q, k, v, mask=mask).out)


PADDED_KEYS = """
  visit {
  ^bb0(%b: i32, %h: i32, %first: i32, %last: i32):
    %zero = arith.constant 0 : i32
    %row = arith.index_cast %b : i32 to index
    %end = tensor.extract %lengths[%row] : tensor<?xi32>
    attn.yield %zero, %end, %zero, %end : i32, i32, i32, i32
  }
  score {
  ^bb0(%s: f32, %b: i32, %h: i32, %i: i32, %j: i32):
    %wave = math.sin %s : f32
    attn.yield %wave : f32
  }
  mask {
  ^bb0(%b: i32, %h: i32, %i: i32, %j: i32):
    %row = arith.index_cast %b : i32 to index
    %end = tensor.extract %lengths[%row] : tensor<?xi32>
    %real = arith.cmpi slt, %j, %end : i32
    attn.yield %real : i1
  }"""


@pytest.mark.parametrize(
    "dtype",
    [pytest.param(torch.bfloat16, marks=pytest.mark.memcheck), torch.float32],
    ids=["bf16", "fp32"],
)
def test_visit_reads_its_range_from_a_tensor(device, dtype):
    lengths = torch.tensor([1, 128, 300, 0, -5, 2**31 - 1, -(2**31)], dtype=torch.int32)
    q, k, v = qkv(device, dtype, 150, 400, batch=len(lengths), dim=64)
    attend = variant(dtype, "%lengths: tensor<?xi32>", PADDED_KEYS)

    padding = torch.arange(400) >= lengths.view(-1, 1, 1, 1)
    scores = reference.scaled_scores(q, k).sin().masked_fill(padding, -math.inf)
    assert_close(attend(q, k, v, lengths.to(device)), reference.attend(scores, v).out)
