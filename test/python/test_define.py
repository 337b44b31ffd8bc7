"""Variants that users define, against float64 attention over whole matrices."""

import copy
import math

import numpy as np
import pytest
import torch
from torch.nn.attention.flex_attention import and_masks

import attn_mlir
import reference
from calls import Recorder, assert_same, each_device
from checks import assert_close, assert_same_bits
from define_checks import check, examples
from inputs import BF16, FP16, FP32, cases, normal, qkv
from places import each_place, on_every_target

LENGTH = 300
queries, keys = torch.arange(LENGTH)[:, None], torch.arange(LENGTH)


def tokens(device, dtype=BF16, dim=64, length=LENGTH):
    return qkv(device, dtype, length, heads=2, key_heads=1, dim=dim)


@on_every_target
def test_soft_cap(device):
    q, k, v = tokens(device)
    check(examples.soft_cap, lambda: {"score": lambda s: 30 * (s / 30).tanh()}, 4 * q, k, v)


def biased(table):
    return {"score": lambda s: s + table[:, (keys - queries + 40).clamp(0, 80)]}


@on_every_target
def test_relative_bias(device):
    check(examples.relative_bias, biased, *tokens(device), normal(device, FP32, 2, 81))


@cases("dtype dim form", [], wide=[(FP16, 128, "deterministic"), (FP32, 24, "default")])
def test_relative_bias_in_other_forms(device, dtype, dim, form):
    check(examples.relative_bias, biased, *tokens(device, dtype, dim), normal(device, dtype, 2, 81))


@on_every_target
def test_prefix_lm(device):
    def definition(prefix):
        return {"visible": (keys <= queries) | (keys < prefix[:, None, None, None])}

    check(examples.prefix_lm, definition, *tokens(device), torch.tensor([260, 7], device=device))


def documents(device):
    return torch.stack([keys // 140, keys // 11]).to(device, torch.uint8)


def in_documents(document):
    return {
        "visible": (keys <= queries) & (document[:, None, :, None] == document[:, None, None, :])
    }


@on_every_target
def test_document_mask(device):
    check(examples.document_mask, in_documents, *tokens(device), documents(device))


def gated(gate):
    return {"output": lambda o: o * gate.sigmoid()}


@on_every_target
def test_output_gate(device):
    check(examples.output_gate, gated, *tokens(device), normal(device, BF16, 2, 2, LENGTH, 64))


@each_place(wide=["sm_89_emulated"])
def test_all_three_functions_with_empty_rows(device):
    variant = attn_mlir.define(
        score=lambda s, b, h, i, j, gain, shift: s * gain + torch.floor(j / 7.0) % 2,
        mask=lambda b, h, i, j, gain, shift: (j < i - 130 * h) & (j % 3 != b),
        output=lambda o, b, h, i, d, gain, shift: attn_mlir.elementwise.silu(o) + shift[-1 - d],
    )

    def definition(gain, shift):
        b, h = torch.arange(2)[:, None, None, None], torch.arange(2)[:, None, None]
        return {
            "score": lambda s: s * gain + keys // 7 % 2,
            "visible": (keys < queries - 130 * h) & (keys % 3 != b),
            "output": lambda o: torch.nn.functional.silu(o) + shift.flip(0),
        }

    gain = torch.tensor(0.75, device=device)
    check(variant, definition, *tokens(device), gain, normal(device, FP32, 64))


def test_hidden_tiles_are_not_visited(device):
    """Zero times NaN is NaN, so a tile of v that was read would show."""
    q, k, v = tokens(device)
    document = (keys // 128).expand(2, -1).to(device, torch.uint8)
    expected = examples.document_mask(q, k, v, document)
    v[:, :, :128] = math.nan
    out = examples.document_mask(q, k, v, document)
    assert_same_bits(out[:, :, 128:], expected[:, :, 128:])


@each_device
def test_a_plan_is_made_once(device):
    (q, k, v), document = tokens(device), documents(device)
    plan = examples.document_mask.plan(q, k, document)
    with Recorder() as recorder:
        out = examples.document_mask(q, k, v, document, plan=plan)
    assert [call.op.name() for call in recorder.calls] == ["attn_mlir::online"]
    assert_same_bits(out, examples.document_mask(q, k, v, document))

    with pytest.raises(ValueError, match=r"plan must be made for .*'Lq': 200.* got one for .*300"):
        examples.document_mask(q[:, :, :200], k, v, document, plan=plan)
    with pytest.raises(ValueError, match=r"plan must be made for .*'extra tensor 0': \[2, 9\]"):
        examples.document_mask(q, k, v, document[:, :9], plan=plan)
    with pytest.raises(ValueError, match="plan must come from the same mask"):
        examples.prefix_lm(q, k, v, document[:, 0], plan=plan)


def test_an_index_out_of_range_is_clamped(device):
    q, k, v = tokens(device)
    short = documents(device)[:1, :200]
    padded = torch.cat([short, short[:, -1:].expand(1, 100)], 1).expand(2, -1)
    assert_same(*(examples.document_mask(q, k, v, x) for x in (short, padded)))


@each_device
def test_two_variants_compile_into_one_graph(device):
    def layer(q, k, v, document, gate):
        plan = examples.document_mask.plan(q, k, document)
        mixed = examples.document_mask(q, k, v, document, plan=plan)
        return examples.output_gate(mixed, k, v, gate)

    arguments = *tokens(device), documents(device), normal(device, BF16, 2, 2, LENGTH, 64)
    assert_same(torch.compile(layer, fullgraph=True)(*arguments), layer(*arguments))


def test_functions_written_for_flex_attention():
    variant = attn_mlir.define(
        score=lambda s, b, h, i, j: s + np.float32(0.5) * torch.exp2(-(h + 1.0)) * (j - i),
        mask=and_masks(lambda b, h, i, j: i >= j, lambda b, h, i, j: i - j <= 70),
    )
    q, k, v = tokens("cpu")
    expected = reference.dense(q, k, v, window=(70, 0), slopes=torch.tensor([0.25, 0.125]))
    assert_close(variant(q, k, v), expected.out)


def test_a_copy_is_the_same_variant():
    arguments = tokens("cpu")
    assert_same(copy.deepcopy(examples.soft_cap)(*arguments), examples.soft_cap(*arguments))


OUTSIDE = torch.ones(3)


@pytest.mark.parametrize(
    ("functions", "error", "message"),
    [
        ({"score": lambda s, *_: torch.atan(s)}, TypeError, "atan is not one of the operations"),
        ({"score": lambda s, *_: s.softmax(0)}, TypeError, "softmax is not one of the operations"),
        ({"score": lambda s, *_: math.exp(s)}, TypeError, "use torch's functions, not math's"),
        ({"score": lambda s, *_: s if s > 0 else 0}, TypeError, "use torch.where"),
        ({"score": lambda s, b, *_: s + OUTSIDE[b]}, TypeError, "comes from outside the function"),
        ({"score": lambda s, b, h, i, j, t: t * s}, TypeError, "indexed down to one element"),
        ({"score": lambda s, b, h, i, j, t: t[i, j]}, IndexError, "1 dimensions got 2 indices"),
        ({"score": lambda s, b, h, i, j, t: t[s]}, TypeError, "an index must be .*torch.float32"),
        ({"score": lambda s, *_: s > 0}, TypeError, "score must return a number"),
        ({"mask": lambda b, h, i, j, t: i - j}, TypeError, "mask must return a bool"),
        ({"mask": lambda b, h, i, j: j <= i}, TypeError, "must take b, h, i, j and all 1 extra"),
        ({"output": lambda *_: None}, TypeError, "output must return a value"),
        ({"score": 3}, TypeError, "score must be a function or None, got 3"),
    ],
)
def test_errors(functions, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.define(**functions)(*tokens("cpu", length=3), OUTSIDE)
