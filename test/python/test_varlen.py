"""`varlen`, forward and backward."""

import math
from itertools import pairwise

import pytest
import torch

import gradients
import reference
import serving_reference
from checks import assert_close, assert_same_bits
from gradients import GRADIENT_BOUND, differentiate, result_grads
from inputs import BF16, FP16, FP32, LAYOUTS, alibi, cases, far_apart, normal
from serving_checks import check_varlen, int32, packed, varlen

QUERIES = [0, 130, 1, 0, 257, 64, 40, 0]
KEYS = [0, 70, 300, 50, 257, 0, 129, 0]
"""Sequences without queries, keys or both stand first, last and between the others."""


def results_of(arguments, grads):
    results, found = differentiate(varlen, arguments, grads)
    return [*results, *found.values()]


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("queries", "keys"),
    [(QUERIES, KEYS), ([128] * 3, None), ([333], [200]), ([3, 1, 2] * 7, [2, 5, 1] * 7)],
    ids=["ragged", "equal", "one", "tiny"],
)
@cases("form", ["default"], wide=["deterministic"])
def test_lengths(device, form, queries, keys):
    check_varlen(packed(device, queries, keys))


def test_it_equals_a_loop_over_dense(device):
    arguments = packed(device, QUERIES, KEYS, heads=4, key_heads=2)
    grads = result_grads(arguments["q"], arguments["v"])
    spans = (pairwise(arguments[name].tolist()) for name in ("q_offsets", "k_offsets"))

    def loop(q, k, v, **_):
        parts = [
            gradients.dense(*(x.transpose(0, 1)[None] for x in (q[a:b], k[c:d], v[c:d])))
            for (a, b), (c, d) in zip(*spans, strict=True)
        ]
        return [torch.cat(x, 2)[0].transpose(0, 1) for x in zip(*parts, strict=True)]

    (out, lse), found = differentiate(varlen, arguments, grads)
    (loop_out, loop_lse), expected = differentiate(loop, arguments, grads)
    assert_close(out, loop_out.cpu().double())
    torch.testing.assert_close(lse, loop_lse, atol=1e-4, rtol=0)
    for name in "qkv":
        assert_close(found[name], expected[name].cpu().double(), GRADIENT_BOUND[BF16])


@cases(
    "dtype dim value_dim align",
    [(BF16, 64, 64, "bottom_right")],
    wide=[(FP16, 72, 72, "top_left"), (BF16, 256, 192, "bottom_right"), (FP32, 24, 8, "top_left")],
)
def test_causal(device, dtype, dim, value_dim, align):
    """Through out alone, as in training."""
    arguments = packed(device, QUERIES, KEYS, dtype=dtype, dim=dim, value_dim=value_dim)
    grads = result_grads(arguments["q"], arguments["v"], ["out"])
    check_varlen(arguments, grads, causal=True, align=align)


@pytest.mark.parametrize(
    ("align", "seen"),
    [
        ("bottom_right", [4, 5, 0, 0, 0, 1, 2]),
        pytest.param("top_left", [1, 2, 1, 2, 2, 2, 2], marks=pytest.mark.wide),
    ],
    ids=["bottom_right", "top_left"],
)
def test_each_sequence_is_aligned_by_itself(device, align, seen):
    """With equal scores, the softmax's sum counts the visible keys."""
    _, lse = varlen(**packed(device, [2, 5], [5, 2], dim=64), causal=True, align=align, scale=0.0)
    assert lse[:, 0].exp().tolist() == pytest.approx(seen, rel=1e-5)


@cases("dtype dim form", [], wide=[(BF16, 64, "default"), (FP32, 24, "deterministic")])
def test_all_options_together(device, dtype, dim, form):
    check_varlen(
        packed(device, QUERIES, KEYS, dtype=dtype, dim=dim, heads=4, key_heads=2),
        scale=0.07,
        window=(150, 9),
        align="bottom_right",
        slopes=alibi(device, len(QUERIES), 4),
        softcap=4.0,
        sink=normal(device, FP32, 4),
        dropout=0.2,
        seed=5,
    )


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("queries", "keys"),
    [([0, 0, 0, 1], None), ([], None), ([0, 0], [5, 3]), ([5, 3], [0, 0])],
    ids=str,
)
def test_empty_axes(device, queries, keys):
    check_varlen(packed(device, queries, keys))


@pytest.mark.memcheck
def test_tokens_of_no_sequence_give_zeros_and_get_zero_gradients(device):
    arguments = packed(device, [400])
    arguments["q_offsets"] = int32(device, [140, 200, 230])
    arguments["k_offsets"] = int32(device, [3, 150, 170])
    found = check_varlen(arguments)
    assert not torch.cat([found["q"][:140], found["q"][230:]]).any()
    assert not torch.cat([found["k"][:3], found["k"][170:]]).any()


def test_nan_in_one_sequence_reaches_no_other(device):
    arguments = packed(device, [70, 30, 150], [100, 20, 60])
    grads = result_grads(arguments["q"], arguments["v"])
    expected = results_of(arguments, grads)
    for x in arguments["q"], *grads:
        x[70:100] = math.nan
    arguments["k"][100:120] = arguments["v"][100:120] = math.nan
    for x, y in zip(results_of(arguments, grads), expected, strict=True):
        for others in slice(70), slice(120, None):
            torch.testing.assert_close(x[others], y[others], atol=1e-3, rtol=2**-7)


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("dim", "through", "options"),
    [(128, ["out", "lse"], {}), (64, ["out"], {"causal": True, "align": "bottom_right"})],
    ids=["plain", "bottom_right"],
)
def test_offsets_are_clamped(device, dim, through, options):
    arguments = packed(device, [100, 60, 0], [0, 130, 40], dim=dim) | options
    grads = result_grads(arguments["q"], arguments["v"], through)
    expected = results_of(arguments, grads)
    arguments["q_offsets"] = int32(device, [-(2**31), 100, 2**30, 2**31 - 1])
    arguments["k_offsets"] = int32(device, [-9, -1, 130, 171])
    torch.testing.assert_close(results_of(arguments, grads), expected, atol=1e-3, rtol=2**-7)


@pytest.mark.memcheck
@pytest.mark.parametrize("bound", [400, 2**31], ids=["near", "far"])
def test_falling_offsets_cause_no_fault_or_hang(device, bound):
    """Their results mean nothing. The inputs stay as they were, and the next call is right."""
    arguments = packed(device, [200, 100])
    before = {name: arguments[name].clone() for name in "qkv"}
    zigzag = int32(device, [0, bound - 1] * 4)
    drawn = torch.randint(-bound // 4, bound, (2, 8), dtype=torch.int32).to(device)
    for q_offsets, k_offsets in (zigzag, zigzag), drawn:
        hostile = arguments | {"q_offsets": q_offsets, "k_offsets": k_offsets}
        results_of(hostile, result_grads(arguments["q"], arguments["v"]))
    torch.testing.assert_close({name: arguments[name] for name in "qkv"}, before, atol=0, rtol=0)
    check_varlen(arguments)


def test_results_do_not_depend_on_the_maxima(device):
    arguments = packed(device, [300, 20])
    expected = varlen(**arguments)
    for longest in 0, 2**40:
        found = varlen(**arguments | {"max_q": longest, "max_k": longest})
        torch.testing.assert_close(found, expected, atol=0, rtol=0)


@pytest.mark.parametrize("key", [-32, 32])
def test_equal_scores_far_from_zero(device, key):
    arguments = packed(device, [70, 140], key_heads=2)
    arguments["q"].fill_(32)
    arguments["k"].fill_(key)
    means = [x.mean(0).expand_as(x) for x in arguments["v"].cpu().double().split([70, 140])]
    grads = result_grads(arguments["q"], arguments["v"])
    (out, _), found = differentiate(varlen, arguments, grads)
    assert_close(out, torch.cat(means))
    _, expected = differentiate(serving_reference.varlen, arguments, grads, convert=reference.exact)
    for name in "qkv":
        assert_close(found[name], expected[name], GRADIENT_BOUND[BF16])


def test_gradient_with_all_strides_zero(device):
    arguments = packed(device, [70, 40])
    grads = result_grads(arguments["q"], arguments["v"])
    check_varlen(arguments, [grad.new_ones(()).expand_as(grad) for grad in grads])


@pytest.mark.usefixtures("takes_gigabytes")
def test_a_sequence_that_starts_2_to_the_31_elements_in(device):
    """An offset times the tokens' stride does not fit in 32 bits."""
    arguments = packed(device, [2, 1], key_heads=2)
    dout, dlse = result_grads(arguments["q"], arguments["v"])
    *qkv, dout = far_apart(*(arguments[name] for name in "qkv"), dout)
    check_varlen(arguments | dict(zip("qkv", qkv, strict=True)), [dout, dlse])


@pytest.mark.usefixtures("takes_gigabytes")
def test_heads_2_to_the_30_apart(device):
    arguments = packed(device, [70, 40], heads=3, key_heads=3)
    apart = far_apart(*(arguments[name].transpose(0, 1).contiguous() for name in "qkv"))
    check_varlen(
        arguments | {name: x.transpose(0, 1) for name, x in zip("qkv", apart, strict=True)}
    )


@pytest.mark.parametrize(
    "layout", ["heads_last", "aligned_margins", "transposed", "offset_1", "offset_2", "offset_3"]
)
def test_strides_change_no_bit(device, layout):
    arguments = packed(device, [70, 140], key_heads=2)
    strided = arguments | {name: LAYOUTS[layout](arguments[name][None])[0] for name in "qkv"}
    strided["q_offsets"] = arguments["q_offsets"].repeat_interleave(2)[::2]
    check_varlen(strided)
    for x, y in zip(varlen(**strided), varlen(**arguments), strict=True):
        assert_same_bits(x.contiguous(), y.contiguous())


def test_slices_of_a_packed_qkv_give_a_contiguous_output(device):
    arguments = packed(device, [70, 140])
    arguments |= zip("qkv", normal(device, BF16, 210, 3, 2, 128).unbind(1), strict=True)
    check_varlen(arguments)
    assert varlen(**arguments)[0].is_contiguous()


@pytest.mark.wide
@pytest.mark.usefixtures("_repeatable")
def test_the_deterministic_form_repeats_its_bits(device):
    arguments = packed(device, [700, 3, 500])
    grads = result_grads(arguments["q"], arguments["v"])
    first, *others = (results_of(arguments, grads) for _ in range(3))
    torch.testing.assert_close(others, [first] * 2, atol=0, rtol=0)


@pytest.mark.wide
@pytest.mark.too_large_to_emulate
def test_more_tiles_than_multiprocessors(device):
    queries, keys = torch.randint(200, (2, 40)).tolist()
    check_varlen(packed(device, queries, keys, heads=8, key_heads=4))


@pytest.mark.wide
@pytest.mark.too_large_to_emulate
def test_more_heads_than_a_grid_axis_holds(device):
    check_varlen(packed(device, [1], [3], heads=65_536, key_heads=65_536, dim=8))


@pytest.mark.gpu
def test_more_sequences_than_a_grid_axis_holds():
    """With one key each, out is v."""
    arguments = packed("cuda", [1] * 65_537, heads=1)
    assert_close(varlen(**arguments)[0], arguments["v"].cpu().double())
