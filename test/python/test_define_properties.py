"""Seeded draws of variants, and of the operands of elementwise ops."""

import functools
import operator

import torch
from torch.nn.functional import silu

import attn_mlir
from calls import deterministic
from define_checks import check, on_whole_axes
from draws import Draw, few_seeds, fewest_seeds
from elementwise_cases import CASES, SMOOTH, TYPES, assert_matches, drawn_operands, pytorch_takes
from inputs import FP32, coin_flips, normal
from places import each_place

SIZES_PER_SEED = 2
REACH = 40

# Each piece of a variant has a tensor t of its own, whose axes are named beside it, or none.
SCORES = [
    ("", lambda s, b, h, i, j, t: 4 * torch.tanh(s / 4)),
    ("", lambda s, b, h, i, j, t: s - (i - j).abs() / (64.0 + h)),
    ("", lambda s, b, h, i, j, t: torch.where((j + b) % 3 == 0, s, s / 2)),
    ("hr", lambda s, b, h, i, j, t: s + t[h, (j - i + REACH).clamp(0, 2 * REACH)]),
    ("bhij", lambda s, b, h, i, j, t: s + t[b, h, i, j]),
    ("ji", lambda s, b, h, i, j, t: s - t[j, i]),
    ("hj", lambda s, b, h, i, j, t: s * t[h, j].sigmoid()),
    ("bi", lambda s, b, h, i, j, t: s * t[b, i].cos()),
]
MASKS = [
    ("", lambda b, h, i, j, t: j <= i + 9),
    ("", lambda b, h, i, j, t: (i - j).abs() < 70 * (h + 1)),
    ("", lambda b, h, i, j, t: (i // 128 + j // 128 + b) % 2 == 0),
    ("bj", lambda b, h, i, j, t: t[b, j]),
    ("ij", lambda b, h, i, j, t: ~t[i, j]),
]
OUTPUTS = [
    ("", lambda o, b, h, i, d, t: silu(o)),
    ("bhid", lambda o, b, h, i, d, t: o * t[b, h, i, d].sigmoid()),
    ("hd", lambda o, b, h, i, d, t: o + t[h, d] / 8),
]


class Variant:
    """Up to two pieces for each function."""

    def __init__(self, draw):
        self.operands = []
        scores, outputs = (
            self._choose(draw, pieces, draw.choice([draw.dtype, FP32]))
            for pieces in (SCORES, OUTPUTS)
        )
        masks = self._choose(draw, MASKS, torch.bool)
        join = draw.choice([operator.and_, operator.or_])

        def chain(pieces):
            return lambda x, *rest: functools.reduce(lambda x, f: f(x, *rest), pieces, x)

        self.functions = {
            "score": chain(scores) if scores else None,
            "mask": (lambda *x: functools.reduce(join, (f(*x) for f in masks))) if masks else None,
            "output": chain(outputs) if outputs else None,
        }

    def _choose(self, draw, pieces, dtype):
        return [self._bind(*piece, dtype) for piece in draw.sample(pieces, draw.randint(0, 2))]

    def _bind(self, axes, function, dtype):
        """The piece as a function that takes every tensor of the variant."""
        count, own = 4 if dtype == torch.bool else 5, len(self.operands)
        if axes:
            self.operands.append((axes, dtype))
        return lambda *x: function(*x[:count], x[count + own] if axes else None)

    def tensors(self, q, k, v):
        sizes = dict(
            zip("bhijdr", (*q.shape[:3], k.shape[2], v.shape[3], 2 * REACH + 1), strict=True)
        )
        for axes, dtype in self.operands:
            shape = [sizes[axis] for axis in axes]
            is_mask = dtype == torch.bool
            yield coin_flips(q.device, *shape) if is_mask else normal(q.device, dtype, *shape)


@fewest_seeds
def test_variants(device, seed):
    draw = Draw(f"define {seed}", device)
    variant, is_deterministic = Variant(draw), draw.flip()
    attend = attn_mlir.define(**variant.functions)
    for _ in range(SIZES_PER_SEED):
        qkv = draw.stored(*draw.qkv(16 + draw.length(2), 16 + draw.length(3)))
        with deterministic(is_deterministic):
            check(attend, on_whole_axes(*qkv, **variant.functions), *qkv, *variant.tensors(*qkv))


@few_seeds
@each_place(wide=["sm_89_emulated"], without=["sm_89_cuda"])
def test_elementwise(device, seed):
    draw = Draw(f"elementwise {seed}", device)
    for _ in range(SIZES_PER_SEED):
        case = draw.choice(CASES)
        dtype = draw.choice([dtype for dtype in TYPES if pytorch_takes(case, dtype)])
        shape = [draw.randint(1, 4) for _ in range(3)] + [2 * draw.randint(1, 80)]
        operands = drawn_operands(case, dtype, shape, draw.broadcast)
        found = case.ours(*draw.stored(*(x.to(device) for x in operands)))
        assert_matches(found, case.expected(*operands), exactly=case.name not in SMOOTH)
