"""Calls of every op, for the tests of how the ops fit into PyTorch."""

import math
from contextlib import contextmanager
from functools import partial
from typing import NamedTuple

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import attn_mlir
from attn_mlir import _loader, _native
from attn_mlir._ops import call, shortcuts
from neighborhood_inputs import image, listed

each_device = pytest.mark.parametrize(
    "device", ["cpu", pytest.param("cuda", marks=pytest.mark.gpu)]
)
"""For what depends on no kernel's code, so that each device's own target is enough."""


def heads_last(device, batch=2, heads=4, length=200, size=64):
    """[B, H, L, D], stored as [B, L, H, D]."""
    return torch.randn(batch, length, heads, size, device=device).bfloat16().transpose(1, 2)


def qkv(device, **sizes):
    return {name: heads_last(device, **sizes) for name in "qkv"}


def dense_with_options(device, batch=2, heads=4, length=200):
    return {
        "q": heads_last(device, batch, heads, length),
        "k": heads_last(device, batch, heads // 2, length + 9),
        "v": heads_last(device, batch, heads // 2, length + 9, size=32),
        "scale": 20 / length,
        "softcap": length / 4,
        "window": (length // 3, heads),
        "align": "bottom_right",
        "bias": torch.randn(heads, 1, length + 9, device=device),
        "mask": torch.rand(length, length + 9, device=device) < 0.9,
        "slopes": torch.rand(heads, device=device),
        "sink": torch.randn(batch, heads, device=device),
        "dropout": 1 / (batch + heads),
        "seed": torch.randint(2**62, (), device=device),
        "return_lse": True,
    }


def skip_list_with_numbers(device, batch=2, heads=4, length=200):
    tensors = qkv(device, batch=batch, heads=heads, length=length)
    ranges = [(start, start + 1) for start in range(batch)]
    return {**tensors, "threshold": -1 / batch, "descending": batch % 2 == 0, "must_keep": ranges}


def skip_list_with_tensors(device, batch=2, heads=4, length=200):
    tiles = (length + 127) // 128
    shape = (batch, heads, tiles, tiles + 2)
    return {
        **qkv(device, batch=batch, heads=heads, length=length),
        "read_list": torch.randint(-1, tiles + 1, shape, dtype=torch.int16, device=device),
        "threshold": torch.randn((), device=device) + 3,
        "descending": torch.rand((), device=device) < 0.5,
        "return_lse": True,
    }


def gumbel_with_options(device, batch=2, heads=4, length=200):
    return {
        **qkv(device, batch=batch, heads=heads, length=length),
        "tau": 1 / batch,
        "slopes": torch.rand(heads, device=device),
        "causal": True,
        "noise": 3 / heads,
        "seed": -(2**63) + length,
        "return_index": True,
    }


def noise_of_a_number(device, batch=2, heads=4, length=200):
    return {"seed": 2**63 - length, "shape": (batch, heads, length, 5), "device": device}


def noise_of_a_tensor(device, batch=2, heads=4, length=200):
    return {"seed": torch.randint(2**62, (), device=device), "shape": (batch, heads, length, 5)}


def merge_parts(device, batch=2, heads=4, length=200):
    return {
        "outs": [heads_last(device, batch, heads, length) for _ in range(2)],
        "lses": [torch.randn(batch, heads, length, device=device) for _ in range(2)],
    }


def deformable_with_lists(device, batch=2, heads=4, length=200):
    shapes, points = [(length // 10 + 1, heads), (batch, 5)], [heads, batch]
    first, second = (height * width for height, width in shapes)
    samples = (batch, length, heads, sum(points))
    return {
        "value": torch.randn(batch, first + second, heads, 16, device=device).bfloat16(),
        "shapes": shapes,
        "locations": torch.rand(*samples, 2, device=device),
        "weights": torch.rand(samples, device=device),
        "level_start": [second, 0],
        "points": points,
    }


def deformable_with_tensors(device, batch=2, heads=4, length=200):
    """The shapes are random too, but for their number of rows."""
    shapes = torch.tensor([(length, 3), (2, heads)], device=device)
    samples = (batch, length, heads, 2, batch + 1)
    return {
        "value": torch.randn(batch, 3 * length + 2 * heads, heads, 16, device=device).bfloat16(),
        "shapes": torch.where(torch.rand(2, 1, device=device) < 0.5, shapes, shapes.flip(1)),
        "locations": torch.rand(*samples, 2, device=device),
        "weights": torch.rand(samples, device=device).bfloat16(),
    }


def points_on_a_grid(device, batch=2, heads=4, length=200):
    points = torch.randint(-1, 8, (batch, length + 9, 2), device=device)
    return {"points": points, "grid": (heads, batch + 5)}


def points_with_numbers(device, batch=2, heads=4, length=200):
    key_pos, grid = points_on_a_grid(device, batch, heads, length).values()
    samples = (batch, length, heads, batch + 1)
    return {
        "values": torch.randn(batch, length + 9, heads, 16, device=device).bfloat16(),
        "query_pos": torch.randint(8, (batch, length, 2), device=device),
        "key_pos": key_pos,
        "offsets": torch.randn(*samples, 2, device=device),
        "logits": torch.randn(samples, device=device),
        "tau": 3 / batch,
        "grid": grid,
    }


def points_with_tensors(device, batch=2, heads=4, length=200):
    arguments = points_with_numbers(device, batch, heads, length)
    table = (batch, math.prod(arguments["grid"]), 4)
    return arguments | {
        "query_pos": arguments["query_pos"].float(),
        "key_pos": arguments["key_pos"].float(),
        "tau": torch.rand((), device=device) + 0.5,
        "nearest": torch.randint(length + 9, table, dtype=torch.int32, device=device),
    }


def neighborhood_with_options(device, batch=2, heads=4, length=200):
    grid, sizes = (7 + length // 50, 8 + batch), {"batch": batch, "heads": heads}
    arguments = image(device, grid=grid, extra=batch + 3, key_heads=heads // 2, **sizes)
    return arguments | {"scale": 1 / heads, "return_lse": True}


def indexed_with_options(device, batch=2, heads=4, length=200):
    sizes = {"batch": batch, "heads": heads, "queries": length, "keys": length + 9}
    return listed(device, count=8 * batch + 3, **sizes) | {"scale": 1 / heads, "return_lse": True}


def decode_in_pages(device, batch=2, heads=4, length=200):
    per_cache = length // 16 + 2
    pages = batch * per_cache + 1
    return {
        "q": heads_last(device, batch, heads, batch + 1),
        **{name: heads_last(device, pages, heads // 2, 8 * heads) for name in "kv"},
        "lengths": torch.randint(length + 9, (batch,), dtype=torch.int32, device=device),
        "page_table": torch.randint(pages, (batch, per_cache), dtype=torch.int32, device=device),
        "scale": 1 / heads,
        "sink": torch.randn(heads, device=device),
        "splits": batch,
        "return_lse": True,
    }


def decode_to_nvfp4(device, batch=2, heads=4, length=200):
    return {
        **qkv(device, batch=batch, heads=heads, length=length),
        "q": heads_last(device, batch, heads, 1),
        "nvfp4_scale": (1 + torch.rand((), device=device)) / 1000,
    }


def packed_with_options(device, batch=2, heads=4, length=200):
    def offsets(tokens):
        inner = torch.randint(tokens + 1, (batch - 1,)).sort().values.tolist()
        return torch.tensor([0, *inner, tokens], dtype=torch.int32, device=device)

    return {
        "q": torch.randn(length, heads, 64, device=device).bfloat16(),
        **{
            name: torch.randn(length + 9, heads // 2, 64, device=device).bfloat16() for name in "kv"
        },
        "q_offsets": offsets(length),
        "k_offsets": offsets(length + 9),
        "max_q": length,
        "max_k": length + 9,
        "causal": True,
        "align": "bottom_right",
        "sink": torch.randn(batch, heads, device=device),
        "return_lse": True,
    }


def elementwise_operands(device, batch=2, heads=4, length=200):
    return {
        "input": heads_last(device, batch, heads, length),
        "other": torch.randn(heads, 1, 64, device=device),
        "alpha": 1 / batch,
    }


_VARIANT = attn_mlir.define(
    score=lambda s, b, h, i, j, gain: s * gain[h],
    mask=lambda b, h, i, j, gain: j <= i + b,
    output=lambda o, b, h, i, d, gain: torch.tanh(o),
)


def online(q, k, v, gain):
    return _VARIANT(q, k, v, gain, return_lse=True)


def defined_with_a_gain(device, batch=2, heads=4, length=200):
    gain = torch.rand(heads, device=device)
    return {**qkv(device, batch=batch, heads=heads, length=length), "gain": gain}


CALLS = {
    "dense": (attn_mlir.dense, qkv),
    "dense_options": (attn_mlir.dense, dense_with_options),
    "varlen": (attn_mlir.varlen, packed_with_options),
    "decode_pages": (attn_mlir.decode, decode_in_pages),
    "decode_nvfp4": (attn_mlir.decode, decode_to_nvfp4),
    "skip_list_numbers": (attn_mlir.skip_list, skip_list_with_numbers),
    "skip_list_tensors": (attn_mlir.skip_list, skip_list_with_tensors),
    "merge": (attn_mlir.merge, merge_parts),
    "gumbel": (attn_mlir.gumbel, gumbel_with_options),
    "neighborhood": (attn_mlir.neighborhood, neighborhood_with_options),
    "indexed": (attn_mlir.indexed_neighborhood, indexed_with_options),
    "noise_number": (attn_mlir.gumbel_noise, noise_of_a_number),
    "noise_tensor": (attn_mlir.gumbel_noise, noise_of_a_tensor),
    "deformable_lists": (attn_mlir.deformable, deformable_with_lists),
    "deformable_tensors": (attn_mlir.deformable, deformable_with_tensors),
    "points_numbers": (attn_mlir.deformable_points, points_with_numbers),
    "points_tensors": (attn_mlir.deformable_points, points_with_tensors),
    "nearest4": (attn_mlir.nearest4, points_on_a_grid),
    "elementwise": (attn_mlir.elementwise.add, elementwise_operands),
    "defined": (online, defined_with_a_gain),
}


def each_call(*names):
    return pytest.mark.parametrize(("op", "make"), [CALLS[name] for name in names], ids=names)


DIFFERENTIABLE = (
    "dense_options",
    "varlen",
    "skip_list_tensors",
    "merge",
    "gumbel",
    "neighborhood",
    "indexed",
    "deformable_lists",
    "points_tensors",
    "defined",
)
every_op = each_call(*(name for name in CALLS if name != "elementwise"))
"""An elementwise op has a kernel for each pattern of broadcasts, and tests of its own."""
_TRACED_ONCE = ("varlen", "neighborhood", "indexed", "deformable_lists", "points_tensors")
every_op_to_trace = each_call(*(name for name in CALLS if name not in _TRACED_ONCE))
"""Tracing is slow, and those calls are traced with their gradients."""
every_differentiable_op = each_call(*DIFFERENTIABLE)


def packed_dropout(q, k, v, **options):
    """`varlen` on the sequences of a batch."""
    batch, _, length, _ = q.shape
    offsets = length * torch.arange(batch + 1, dtype=torch.int32, device=q.device)
    tokens = (x.transpose(1, 2).flatten(0, 1) for x in (q, k, v))
    return attn_mlir.varlen(*tokens, offsets, offsets, length, length, dropout=0.25, **options)


_RANDOM_OPS = {
    "gumbel": attn_mlir.gumbel,
    "dropout": partial(attn_mlir.dense, dropout=0.25),
    "packed_dropout": packed_dropout,
}
every_random_op = pytest.mark.parametrize("op", _RANDOM_OPS.values(), ids=_RANDOM_OPS)

OTHER_SIZES = {"batch": 3, "heads": 6, "length": 300}


def assert_same(results, expected):
    torch.testing.assert_close(results, expected, atol=0, rtol=0, check_stride=True)


def tensors_in(arguments):
    return [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, torch.Tensor)]


def require_gradients(arguments):
    """Returns the tensors among `arguments` that can have a gradient, which then require one."""
    constants = ("threshold", "key_pos")
    tensors = tensors_in({name: x for name, x in arguments.items() if name not in constants})
    return [tensor.requires_grad_() for tensor in tensors if tensor.is_floating_point()]


def both_passes(op, arguments):
    """The results, and the gradients from all of them that have one."""
    variables = require_gradients(arguments)
    results = tree_leaves(op(**arguments))
    floats = [result for result in results if result.is_floating_point()]
    gradients = torch.autograd.grad(floats, variables, [x.detach().clamp(-1, 1) for x in floats])
    return [result.detach() for result in results], gradients


@contextmanager
def deterministic(enabled=True):
    before = torch.are_deterministic_algorithms_enabled()
    torch.use_deterministic_algorithms(enabled)
    try:
        yield
    finally:
        torch.use_deterministic_algorithms(before)


def forget_calls(monkeypatch):
    """The next calls are treated as new, down to asking for their modules."""
    monkeypatch.setattr(call, "_plans", {})
    monkeypatch.setattr(shortcuts, "_shortcuts", {})


def watch_shortcuts(monkeypatch, see):
    """Those that are found from now on call `see` with their entry, once they have launched it."""
    make = _native.shortcut

    def make_watched(entry, *arguments):
        take = make(entry, *arguments)

        def take_and_tell(addresses):
            results = take(addresses)
            see(entry)
            return results

        return take_and_tell

    monkeypatch.setattr(_native, "shortcut", make_watched)


def forget_modules(monkeypatch):
    monkeypatch.setattr(_loader, "_modules", {})
    forget_calls(monkeypatch)


class Recorded(NamedTuple):
    op: object
    args: tuple
    results: list


class Recorder(TorchDispatchMode):
    """Notes our ops that pass through the dispatcher, with their arguments and results."""

    def __init__(self):
        super().__init__()
        self.calls = []

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        results = op(*args, **(kwargs or {}))
        if op.namespace == "attn_mlir":
            self.calls.append(Recorded(op, args, results))
        return results


def op_names(recorder):
    return [noted.op.name().removeprefix("attn_mlir::") for noted in recorder.calls]
