"""The calls that are checked. Each spans several tiles, the last of them partly filled."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor

import attn_mlir

Call = tuple[Callable[..., Any], dict[str, Any]]
"""An op and its arguments, which are on the CPU."""

_LENGTH = 420


def _normal(*shape: int) -> Tensor:
    return torch.randn(shape).bfloat16()


def _qkv(size: int) -> dict[str, Tensor]:
    heads = {"q": 4, "k": 2, "v": 2}
    return {name: _normal(1, count, _LENGTH, size) for name, count in heads.items()}


def _dense(size: int, **options: Any) -> Call:
    return attn_mlir.dense, _qkv(size) | options


def _varlen() -> Call:
    packed = {name: x[0].transpose(0, 1).contiguous() for name, x in _qkv(128).items()}
    offsets = dict.fromkeys(["q_offsets", "k_offsets"], torch.tensor([0, 9, 9, 290, _LENGTH]).int())
    return attn_mlir.varlen, {**packed, **offsets, "max_q": 281, "max_k": 281, "causal": True}


def _merge() -> Call:
    def merge(first: Tensor, second: Tensor, lses: Tensor) -> tuple[Tensor, Tensor]:
        return attn_mlir.merge([first, second], lses.unbind())

    parts = {name: _normal(4, _LENGTH, 64) for name in ("first", "second")}
    return merge, parts | {"lses": torch.randn(2, 4, _LENGTH)}


def _decode() -> Call:
    cache = {name: _normal(2, 2, 1500, 128) for name in "kv"}
    lengths = torch.tensor([1499, 70], dtype=torch.int32)
    return attn_mlir.decode, {"q": _normal(2, 8, 1, 128), **cache, "lengths": lengths}


def _decode_paged() -> Call:
    cache = {name: _normal(60, 2, 16, 64) for name in "kv"}
    table = torch.randperm(60, dtype=torch.int32).view(2, 30)
    return attn_mlir.decode, {"q": _normal(2, 8, 3, 64), **cache, "page_table": table}


def _decode_latent() -> Call:
    def decode(q: Tensor, k: Tensor) -> Any:
        return attn_mlir.decode(q, k, k[..., :512])

    return decode, {"q": _normal(2, 128, 1, 576), "k": _normal(2, 1, _LENGTH, 576)}


def _skip_list() -> Call:
    read_list = torch.tensor([4, 0, 1, 2, 4, -1], dtype=torch.int16).repeat(1, 4, 4, 1)
    return attn_mlir.skip_list, {**_qkv(128), "read_list": read_list}


def _gumbel() -> Call:
    """With this seed, no choice is so close that rounding could turn it."""
    return attn_mlir.gumbel, {**_qkv(64), "causal": True, "seed": 305, "return_index": True}


def _gumbel_noise() -> Call:
    return attn_mlir.gumbel_noise, {"seed": torch.tensor(0), "shape": (1, 2, 70, _LENGTH)}


def _neighborhood() -> Call:
    image = {name: _normal(1, 20, 21, 2, 64) for name in "qkv"}
    return attn_mlir.neighborhood, {**image, "kernel_size": 7}


def _indexed(is_clustered: bool) -> Call:
    """The two kinds of list take different kernels."""
    own_block = torch.arange(_LENGTH)[None, :, None] // 32 * 32 + torch.arange(32)
    members = own_block if is_clustered else torch.randint_like(own_block, _LENGTH)
    return attn_mlir.indexed_neighborhood, {**_qkv(32), "members": members}


def _deformable() -> Call:
    return attn_mlir.deformable, {
        "value": _normal(1, 200, 4, 32),
        "shapes": [(10, 16), (5, 8)],
        "locations": torch.rand(1, _LENGTH, 4, 2, 4, 2),
        "weights": torch.rand(1, _LENGTH, 4, 2, 4),
    }


def _deformable_points() -> Call:
    return attn_mlir.deformable_points, {
        "query_pos": torch.randint(16, (1, _LENGTH, 2)),
        "key_pos": torch.randint(16, (1, 100, 2)),
        "offsets": torch.randn(1, _LENGTH, 4, 4, 2),
        "logits": torch.randn(1, _LENGTH, 4, 4),
        "values": _normal(1, 100, 4, 32),
        "tau": 1.0,
        "grid": (16, 16),
    }


def _nearest4() -> Call:
    return attn_mlir.nearest4, {"points": torch.randint(16, (2, 100, 2)), "grid": (16, 16)}


def _elementwise() -> Call:
    return attn_mlir.elementwise.silu_and_mul, {"input": _normal(_LENGTH, 200)}


def _defined() -> Call:
    variant = attn_mlir.define(
        score=lambda s, b, h, i, j, table: 20 * torch.tanh(s / 20) + table[h, i - j],
        mask=lambda b, h, i, j, table: j <= i,
        output=lambda o, b, h, i, d, table: torch.sigmoid(o),
    )
    arguments = {**_qkv(128), "table": torch.randn(4, _LENGTH)}
    return (lambda q, k, v, table: variant(q, k, v, table)), arguments


CALLS: dict[str, Callable[[], Call]] = {
    "dense": partial(_dense, 128),
    "dense/causal": partial(_dense, 64, causal=True),
    "dense/256": partial(_dense, 256),
    "varlen": _varlen,
    "merge": _merge,
    "decode": _decode,
    "decode/paged": _decode_paged,
    "decode/latent": _decode_latent,
    "skip_list": _skip_list,
    "gumbel": _gumbel,
    "gumbel_noise": _gumbel_noise,
    "neighborhood": _neighborhood,
    "indexed_neighborhood/clustered": partial(_indexed, True),
    "indexed_neighborhood/random": partial(_indexed, False),
    "deformable": _deformable,
    "deformable_points": _deformable_points,
    "nearest4": _nearest4,
    "elementwise": _elementwise,
    "define": _defined,
}
