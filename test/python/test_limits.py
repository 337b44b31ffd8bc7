"""Each size in docs/limits.md is accepted, and the next one refused."""

import re
from collections.abc import Callable
from pathlib import Path

import pytest
import torch

import attn_mlir
from calls import Recorder

CAUSAL = attn_mlir.define(mask=lambda b, h, i, j: j <= i)


def meta(*shape, dtype=torch.float32):
    """A tensor that takes no memory, and whose ops only check their arguments."""
    return torch.empty(shape, dtype=dtype, device="meta")


def on_qkv(op, *shape, **options):
    return op(*[meta(*shape)] * 3, **options)


def every_attention_op(batch=1, heads=1, tokens=1, size=1):
    plain = attn_mlir.dense, attn_mlir.gumbel, attn_mlir.define(), CAUSAL
    x, on_a_line = meta(batch, heads, tokens, size), meta(batch, tokens, heads, size)
    members, weights = meta(batch, tokens, 1, dtype=torch.int32), meta(batch, 1, heads, 1, 1)
    return [
        *(lambda op=op: op(x, x, x) for op in plain),
        lambda: CAUSAL(x[..., :1], x[..., :1], x),
        lambda: attn_mlir.skip_list(x, x[:, :, :1], x[:, :, :1]),
        lambda: attn_mlir.neighborhood(on_a_line, on_a_line, on_a_line, 1),
        lambda: attn_mlir.indexed_neighborhood(x, x, x, members),
        lambda: attn_mlir.deformable(on_a_line, [(1, tokens)], meta(*weights.shape, 2), weights),
    ]


def packed(sequences: int) -> object:
    x, offsets = meta(1, 1, 8), meta(sequences + 1, dtype=torch.int32)
    return attn_mlir.varlen(x, x, x, offsets, offsets, 1, 1)


def paged(keys):
    """The limit is a multiple of the page size, so one more key takes one more page."""
    pages, table = meta(1, 1, 16, 8), meta(1, -(-keys // 16), dtype=torch.int32)
    return attn_mlir.decode(meta(1, 1, 1, 8), pages, pages, page_table=table)


def listed(members, queries=1, requires_grad=False):
    q, keys = meta(1, 1, queries, 8).requires_grad_(requires_grad), meta(1, 1, 1, 8)
    return attn_mlir.indexed_neighborhood(
        q, keys, keys, meta(1, queries, members, dtype=torch.int32)
    )


def maps(levels=1, points=1):
    samples = 1, 1, 1, levels, points
    return attn_mlir.deformable(
        meta(1, levels, 1, 8), [(1, 1)] * levels, meta(*samples, 2), meta(*samples)
    )


def scattered(points=1, cells=1):
    positions, samples = (meta(1, 1, 2), meta(1, 4, 2)), (1, 1, 1, points)
    arguments = *positions, meta(*samples, 2), meta(*samples), meta(1, 4, 1, 8)
    return attn_mlir.deformable_points(*arguments, 1.0, (1, cells))


def with_extra(*shape: int) -> list[Callable[[], object]]:
    scored = attn_mlir.define(score=lambda s, b, h, i, j, t: s + t.shape[0])
    masked = attn_mlir.define(mask=lambda b, h, i, j, t: j < t.shape[0])
    return [
        lambda: scored(ONE, ONE, ONE, meta(*shape)),
        lambda: masked(ONE, ONE, ONE, meta(*shape)),
        lambda: masked.plan(ONE, ONE, meta(*shape)),
    ]


def checkered(rank):
    """No two neighbouring axes can be joined."""
    return attn_mlir.elementwise.add(meta(*[2] * rank), meta(*(1 + n % 2 for n in range(rank))))


ONE = meta(1, 1, 1, 8)

CALLS = {
    "Batch": lambda n: [
        *every_attention_op(batch=n),
        lambda: attn_mlir.nearest4(meta(n, 4, 2), (1, 1)),
        lambda: attn_mlir.plan_members(meta(n, 1, 1, dtype=torch.int32), 1),
    ],
    "Heads": lambda n: every_attention_op(heads=n),
    "Tokens": lambda n: every_attention_op(tokens=n),
    "Head size": lambda n: every_attention_op(size=n),
    "Sequences": lambda n: [lambda: packed(n)],
    "Its head size": lambda n: [lambda: on_qkv(attn_mlir.decode, 1, 1, 1, n)],
    "New tokens": lambda n: [lambda: on_qkv(attn_mlir.decode, 1, 1, n, 8)],
    "Splits": lambda n: [lambda: attn_mlir.decode(ONE, ONE, ONE, splits=n)],
    "Keys in a row of pages": lambda n: [lambda: paged(n)],
    "Key tiles": lambda n: [
        lambda: on_qkv(attn_mlir.skip_list, 1, 1, 128 * n, 8),
        lambda: on_qkv(attn_mlir.SkipListAttention(), 1, 1, 128 * n, 8),
    ],
    "A side of a tile": lambda n: [
        lambda: attn_mlir.skip_list(ONE, ONE, ONE, tile=(128, 128 * -(-n // 128)))
    ],
    "Grid axes": lambda n: [lambda: on_qkv(attn_mlir.neighborhood, *[1] * (n + 3), kernel_size=1)],
    "Dilation": lambda n: [
        lambda: on_qkv(attn_mlir.neighborhood, 1, n, 1, 8, kernel_size=1, dilation=n)
    ],
    "Members of a query": lambda n: [lambda: listed(n)],
    "Members of all queries, with gradients": lambda n: [lambda: listed(8, n // 8, True)],
    "Levels": lambda n: [lambda: maps(levels=n)],
    "Samples of a head": lambda n: [lambda: maps(points=n), lambda: scattered(points=n)],
    "Cells of the grid": lambda n: [
        lambda: attn_mlir.nearest4(meta(1, 4, 2), (n, 1)),
        lambda: scattered(cells=n),
    ],
    "A size of the noise": lambda n: [
        lambda shape=shape: attn_mlir.gumbel_noise(0, shape, device="meta")
        for shape in [(n, 1, 1, 1), (1, n, 1, 1), (1, 1, n, 1), (1, 1, 1, n)]
    ],
    "Dimensions of an extra tensor": lambda n: with_extra(*[1] * n),
    "A size of an extra tensor": lambda n: with_extra(n) + with_extra(1, n),
    "Dimensions of a part": lambda n: [
        lambda: attn_mlir.merge([meta(*[1] * n)], [meta(*[1] * (n - 1))])
    ],
    "Dimensions, once neighbours in memory are joined": lambda n: [lambda: checkered(n)],
}
"""For each row of the table, the calls in which its size is n."""


def number(text):
    digits = text.replace(",", "").translate(str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹", "0123456789"))
    if text.isascii():
        return int(digits)
    exponent, _, less = digits[1:].partition(" \N{MINUS SIGN} ")
    return 2 ** int(exponent) - int(less or 0)


PAGE = (Path(__file__).parents[2] / "docs" / "limits.md").read_text("utf-8")
LIMITS = {
    what: number(most) for what, most in re.findall(r"\| ([^|]+) \| (\d[^|]*) \|$", PAGE, re.M)
}


def test_the_page_has_every_row():
    assert list(LIMITS) == list(CALLS)


@pytest.mark.parametrize("what", CALLS)
def test_the_limit_is_accepted_and_the_next_size_refused(what):
    for call in CALLS[what](LIMITS[what]):
        call()
    for call in CALLS[what](LIMITS[what] + 1):
        with Recorder() as recorder, pytest.raises(ValueError, match=r"must .*, got"):
            call()
        assert recorder.calls == [], "an op ran before the refusal"
