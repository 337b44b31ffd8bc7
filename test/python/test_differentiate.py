"""The gradients of hand-written variants, which `attn.differentiable` derives from the regions."""

import math
from pathlib import Path

import pytest
import torch

import attn_mlir
import reference
from checks import assert_attention, assert_close, assert_same_bits
from gradients import GRADIENT_BOUND, result_grads
from inputs import BF16, FP32, cases, normal, qkv

EXAMPLE = (Path(__file__).parents[2] / "examples" / "relative_bias.mlir").read_text()

ELEMENT_TYPES = {BF16: "bf16", FP32: "f32", torch.int32: "i32"}

QUERY = "%b: i32, %h: i32, %i: i32"
ARGUMENTS = {
    "visit": "%b: i32, %h: i32, %first: i32, %last: i32",
    "score": f"%s: f32, {QUERY}, %j: i32",
    "bound": f"%s: f32, {QUERY}, %j: i32",
    "mask": f"{QUERY}, %j: i32",
    "weight": f"{QUERY}, %j: i32",
    "initial": QUERY,
}

DEFAULT, DETERMINISTIC = ("default", BF16), ("deterministic", BF16)
each_mode = cases("mode dtype", [DEFAULT], wide=[DETERMINISTIC, ("default", FP32)])
each_mode_always = cases("mode dtype", [DEFAULT, DETERMINISTIC], wide=[("default", FP32)])


def attribute(mode, *options):
    options += ("deterministic",) * (mode == "deterministic")
    return f"attn.differentiable = {{{', '.join(options)}}}"


def type_of(tensor):
    return f"tensor<{'x'.join([*map(str, tensor.shape), ELEMENT_TYPES[tensor.dtype]])}>"


def region(name, code):
    """`code` may name an index as `%i` or, as an `index`, `%at_i`."""
    casts = [f"%at_{n} = arith.index_cast %{n} : i32 to index" for n in "bhij" if f"at_{n}" in code]
    return "\n".join([f"{name} {{ ^bb0({ARGUMENTS[name]}):", *casts, code, "}"])


def variant(inputs, attributes, *, ins="q k v", options="", **regions):
    """A module whose `f` takes `inputs`, a dictionary. The type of `%x` is `!x`."""
    names = ins.split()
    statistic = torch.int32 if "argmax" in options else FP32
    rows = torch.empty(inputs["q"].shape[:3], dtype=statistic)
    aliases = "\n".join(f"!{name} = {type_of(x)}" for name, x in (inputs | {"rows": rows}).items())
    return f"""
      {aliases}
      func.func @f({", ".join(f"%{name}: !{name}" for name in inputs)}) -> (!q, !rows)
          attributes {{{attributes}}} {{
        %empty = tensor.empty() : !q
        %emptyRows = tensor.empty() : !rows
        %out, %rows = attn.online ins(%{", %".join(names)} : !{", !".join(names)}) {options}
            outs(%empty, %emptyRows : !q, !rows)
            {" ".join(region(*item) for item in regions.items())} -> !q, !rows
        return %out, %rows : !q, !rows
      }}"""


def tokens(device, dtype, queries=200, keys=300):
    tensors = qkv(device, dtype, queries, keys, heads=4, key_heads=2, dim=64)
    return dict(zip("qkv", tensors, strict=True))


def positions(q, k):
    return torch.arange(q.shape[2])[:, None], torch.arange(k.shape[2])


def attend(scores, v, weights=1.0, start=None):
    """`start` is the logarithm of what each row's denominator starts from."""
    terms = scores if start is None else torch.cat([scores, start[..., None]], -1)
    lse = terms.logsumexp(-1)
    values = v.repeat_interleave(scores.shape[1] // v.shape[1], dim=1)
    return reference.Attention(((scores - lse[..., None]).exp() * weights) @ values, lse)


def check(text, inputs, definition):
    """`definition` takes the float inputs in float64 and, under argmax, the index."""
    module = attn_mlir.compile(text)
    forward, backward = (module[name] for name in module.entries)
    out, statistic = forward(*inputs.values())
    floats = {name: x for name, x in inputs.items() if x.is_floating_point()}
    leaves = {name: reference.exact(x).requires_grad_() for name, x in floats.items()}
    grads = result_grads(inputs["q"], out)
    if statistic.is_floating_point():
        expected = definition(**leaves)
        assert_attention(out, statistic, reference.Attention(*(x.detach() for x in expected)))
    else:
        expected, grads = [definition(**leaves, index=statistic.cpu())], grads[:1]
        assert_close(out, expected[0].detach())

    arguments = (*inputs.values(), out, statistic, *grads)
    found = backward(*arguments)
    wanted = torch.autograd.grad(expected, list(leaves.values()), list(map(reference.exact, grads)))
    for x, grad, exact in zip(floats.values(), found, wanted, strict=True):
        assert grad.dtype == x.dtype
        assert_close(grad, exact, GRADIENT_BOUND[out.dtype], exact_zeros=False)
    if "deterministic" in text:
        for grad, again in zip(found, backward(*arguments), strict=True):
            assert_same_bits(grad, again)


@cases("mode", ["default", "deterministic"])
@pytest.mark.memcheck
def test_relative_bias(device, mode):
    def definition(q, k, v, table):
        i, j = positions(q, k)
        scores = reference.scaled_scores(q, k) + table[:, (i - j).clamp(0, table.shape[1] - 1)]
        return attend(scores.masked_fill(j > i, -math.inf), v)

    text = EXAMPLE.replace("{attn.differentiable}", f"{{{attribute(mode)}}}")
    for length, columns in [(300, 32), (130, 200)]:
        inputs = tokens(device, BF16, length, length) | {"table": normal(device, FP32, 4, columns)}
        check(text, inputs, definition)


@each_mode_always
def test_tensors_indexed_by_key_and_by_query(device, mode, dtype):
    def definition(q, k, v, bias, gain):
        return attend(reference.scaled_scores(q, k) * gain[..., None] + bias[:, None, None], v)

    score = """
      %offset = tensor.extract %bias[%at_b, %at_j] : !bias
      %factor = tensor.extract %gain[%at_h, %at_i] : !gain
      %score = math.fma %s, %factor, %offset : f32
      attn.yield %score : f32"""
    inputs = tokens(device, dtype)
    inputs |= {"bias": normal(device, FP32, 2, 300), "gain": normal(device, FP32, 4, 200)}
    check(variant(inputs, attribute(mode), score=score), inputs, definition)


@cases("mode", ["default"], wide=["deterministic"])
def test_tensor_that_is_read_twice(device, mode):
    """It is of 16 bits, and comes before q."""

    def definition(charge, q, k, v):
        i, j = positions(q, k)
        return attend(reference.scaled_scores(q, k) + (charge[i] * charge[j]).tanh(), v)

    score = """
      %ours = tensor.extract %charge[%at_i] : !charge
      %theirs = tensor.extract %charge[%at_j] : !charge
      %a = arith.extf %ours : bf16 to f32
      %c = arith.extf %theirs : bf16 to f32
      %product = arith.mulf %a, %c : f32
      %force = math.tanh %product : f32
      %score = arith.addf %s, %force : f32
      attn.yield %score : f32"""
    inputs = {"charge": normal(device, BF16, 300)} | tokens(device, BF16)
    check(variant(inputs, attribute(mode), score=score), inputs, definition)


@each_mode
def test_tensors_read_in_weight(device, mode, dtype):
    def definition(q, k, v, gate, gain):
        return attend(reference.scaled_scores(q, k), v, gate.tanh() * gain[:, None, None])

    weight = """
      %logit = tensor.extract %gate[%at_i, %at_j] : !gate
      %open = math.tanh %logit : f32
      %factor = tensor.extract %gain[%at_h] : !gain
      %weight = arith.mulf %open, %factor : f32
      attn.yield %weight : f32"""
    inputs = tokens(device, dtype)
    inputs |= {"gate": normal(device, FP32, 200, 300), "gain": normal(device, FP32, 4)}
    check(variant(inputs, attribute(mode), weight=weight), inputs, definition)


@each_mode
def test_tensors_read_in_initial(device, mode, dtype):
    def definition(q, k, v, level, mass):
        return attend(reference.scaled_scores(q, k), v, start=level[:, None] + mass)

    initial = """
      %max = tensor.extract %level[%at_h] : !level
      %log = tensor.extract %mass[%at_b, %at_h, %at_i] : !mass
      %sum = math.exp %log : f32
      attn.yield %max, %sum : f32, f32"""
    inputs = tokens(device, dtype)
    inputs |= {"level": normal(device, FP32, 4) + 4, "mass": normal(device, FP32, 2, 4, 200)}
    check(variant(inputs, attribute(mode), initial=initial), inputs, definition)


def test_initial_sum_of_zero_in_a_row_that_sees_nothing(device):
    initial = """
      %max = arith.constant 0.0 : f32
      %sum = tensor.extract %mass[%at_h] : !mass
      attn.yield %max, %sum : f32, f32"""
    mask = """
      %earlier = arith.cmpi slt, %j, %i : i32
      attn.yield %earlier : i1"""
    inputs = tokens(device, FP32, 2, 2) | {"mass": torch.zeros(4, device=device)}
    module = attn_mlir.compile(variant(inputs, attribute("default"), mask=mask, initial=initial))
    out, lse = module["f"](*inputs.values())
    dlse = torch.ones_like(lse)
    *_, dmass = module["f_backward"](*inputs.values(), out, lse, torch.zeros_like(out), dlse)

    # Only the second query has a denominator, which is its weight for the first key.
    scores = reference.scaled_scores(inputs["q"], inputs["k"])
    assert_close(dmass, (-scores[:, :, 1, 0]).exp().sum(0), GRADIENT_BOUND[FP32])


@cases("mode", ["default"], wide=["deterministic"])
def test_one_tensor_as_keys_and_values(device, mode):
    inputs = tokens(device, BF16)
    del inputs["v"]
    text = variant(inputs, attribute(mode), ins="q k k")
    check(text, inputs, lambda q, k: attend(reference.scaled_scores(q, k), k))


@each_mode
def test_table_of_tiles(device, mode, dtype):
    """Each row names one to three of the four key tiles, in any order."""
    counts = torch.randint(1, 4, (2, 4, 3, 1))
    order = torch.rand(2, 4, 3, 4).argsort(-1)
    named = order.argsort(-1) < counts

    def definition(q, k, v, bias):
        i, j = positions(q, k)
        scores = reference.scaled_scores(q, k) + bias
        return attend(scores.masked_fill(~named[:, :, i // 128, j // 128], -math.inf), v)

    score = """
      %offset = tensor.extract %bias[%at_j] : !bias
      %score = arith.addf %s, %offset : f32
      attn.yield %score : f32"""
    inputs = tokens(device, dtype, 300, 400) | {"bias": normal(device, FP32, 400)}
    inputs["tiles"] = torch.cat([counts, order], -1).to(device, torch.int32)
    text = variant(inputs, attribute(mode), options="table(%tiles : !tiles)", score=score)
    check(text, inputs, definition)


@each_mode
def test_visit_that_is_not_monotone(device, mode, dtype):
    """Query i sees 200 keys from |i - 400| on, so only the queries at both ends see late keys."""

    def definition(q, k, v):
        i, j = positions(q, k)
        ahead = j - (i - 400).abs()
        hidden = (ahead < 0) | (ahead >= 200)
        return attend(reference.scaled_scores(q, k).masked_fill(hidden, -math.inf), v)

    constants = """
      %zero = arith.constant 0 : i32
      %width = arith.constant 200 : i32
      %middle = arith.constant 400 : i32"""
    visit = """
      %allAfter = arith.subi %first, %middle : i32
      %allBefore = arith.subi %middle, %last : i32
      %gap = arith.maxsi %allAfter, %allBefore : i32
      %nearest = arith.maxsi %gap, %zero : i32
      %after = arith.subi %last, %middle : i32
      %before = arith.subi %middle, %first : i32
      %furthest = arith.maxsi %after, %before : i32
      %end = arith.addi %furthest, %width : i32
      %clearEnd = arith.addi %nearest, %width : i32
      attn.yield %nearest, %end, %furthest, %clearEnd : i32, i32, i32, i32"""
    mask = """
      %offset = arith.subi %i, %middle : i32
      %begin = math.absi %offset : i32
      %ahead = arith.subi %j, %begin : i32
      %visible = arith.cmpi ult, %ahead, %width : i32
      attn.yield %visible : i1"""
    inputs = dict(zip("qkv", qkv(device, dtype, 800, 650, batch=1, dim=64), strict=True))
    text = variant(inputs, attribute(mode), visit=constants + visit, mask=constants + mask)
    check(text, inputs, definition)


@each_mode_always
def test_argmax_with_a_bound(device, mode, dtype):
    def definition(q, k, v, bias, index):
        scores = reference.scaled_scores(q, k) + bias.tanh()[:, None]
        hard = index[..., None] == torch.arange(k.shape[2])
        # Scores in fp32 are off by about 1e-5, which can turn a near tie.
        assert (scores.amax(-1) - (scores * hard).sum(-1)).max() < 1e-4
        soft = (scores / 0.5).softmax(-1)
        return (soft - soft.detach() + hard) @ v.repeat_interleave(2, dim=1)

    score = """
      %logit = tensor.extract %bias[%at_h, %at_j] : !bias
      %offset = math.tanh %logit : f32
      %score = arith.addf %s, %offset : f32
      attn.yield %score : f32"""
    bound = """
      %one = arith.constant 1.0 : f32
      %most = arith.addf %s, %one : f32
      attn.yield %most : f32"""
    inputs = tokens(device, dtype) | {"bias": normal(device, FP32, 4, 300)}
    attributes = attribute(mode, "tau = 0.5 : f32")
    text = variant(inputs, attributes, options="argmax", score=score, bound=bound)
    check(text, inputs, definition)
