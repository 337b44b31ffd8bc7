"""One new token against a cache: with cuDNN, in pages, and with a wide head whose v is k."""

from functools import partial

import torch
from torch import Tensor

import attn_mlir

from . import accuracy
from .peers import PEERS
from .timing import device_times
from .workloads import normal

SHAPES = {
    "b1-h32-n32768": (1, 32, 8, 32768, 128),
    "b32-h32-n8192": (32, 32, 8, 8192, 128),
    "b1-h128-n8192": (1, 128, 1, 8192, 128),
    "b1-h4-n512": (1, 4, 4, 512, 64),
}
"""(B, H, Hkv, N, D)."""

LATENT = (32, 128, 1, 8192, 512)

_PAGE_SIZES = (16, 64)

Shape = tuple[int, int, int, int, int]


def _inputs(shape: Shape) -> tuple[Tensor, Tensor, Tensor]:
    batch, heads, key_heads, keys, dim = shape
    cache = (batch, key_heads, keys, dim)
    return normal(batch, heads, 1, dim), normal(*cache), normal(*cache)


def _by_key_head(x: Tensor, k: Tensor) -> Tensor:
    """With the query heads that share a key head as its rows."""
    return x.reshape(*k.shape[:2], -1, x.shape[3])


def _exact(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    outs = [
        (rows.double() @ keys.double().mT * q.shape[3] ** -0.5).softmax(-1) @ values.double()
        for rows, keys, values in zip(_by_key_head(q, k), k, v, strict=True)
    ]
    return torch.stack(outs).view(*q.shape[:3], -1)


def _check(whose: str, out: Tensor, exact: Tensor) -> float:
    return max(
        accuracy.error(found, expected, accuracy.BF16_BOUND, f"batch {b} of {whose}")
        for b, (found, expected) in enumerate(zip(out, exact, strict=True))
    )


def _paged(q: Tensor, k: Tensor, v: Tensor, page: int) -> partial[Tensor]:
    """The same call, with the cache in shuffled pages."""
    batch, _, keys, _ = k.shape
    table = torch.randperm(batch * keys // page, device=q.device)
    k, v = (
        x.unflatten(2, (-1, page)).transpose(1, 2).flatten(0, 1)[table.argsort()].contiguous()
        for x in (k, v)
    )
    return partial(attn_mlir.decode, q, k, v, page_table=table.int().view(batch, -1))


def against_cudnn(shape: Shape) -> dict[str, float]:
    q, k, v = _inputs(shape)
    ours_call, cudnn_call = partial(attn_mlir.decode, q, k, v), PEERS["cudnn"](q, k, v, False)
    paged = {f"page{size}": _paged(q, k, v, size) for size in _PAGE_SIZES}
    times = device_times({"ours": ours_call, "cudnn": cudnn_call, **paged})

    exact = _exact(q, k, v)
    errors = {name: _check(name, timing.result, exact) for name, timing in times.items()}
    ours, cudnn = times.pop("ours").seconds, times.pop("cudnn").seconds
    return {
        "us": 1e6 * ours,
        "tb_s": (k.nbytes + v.nbytes) / ours / 1e12,
        "cudnn_us": 1e6 * cudnn,
        "vs_cudnn": cudnn / ours,
        **{f"{name}_cost": timing.seconds / ours for name, timing in times.items()},
        "error": errors["ours"],
    }


def latent() -> dict[str, float]:
    q, k, _ = _inputs(LATENT)
    [ours] = device_times({"ours": partial(attn_mlir.decode, q, k, k)}).values()
    return {
        "us": 1e6 * ours.seconds,
        "tb_s": k.nbytes / ours.seconds / 1e12,
        "tflops": 4 * q.numel() * k.shape[2] / ours.seconds / 1e12,
        "error": _check("ours", ours.result, _exact(q, k, k)),
    }
