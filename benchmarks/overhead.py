"""What a call costs on the host: when it is eager, and when it is the first."""

import os
import tempfile
import time
from contextlib import closing
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

import attn_mlir

from . import accuracy
from .timing import host_times
from .worker import Worker


def small_qkv() -> tuple[Tensor, Tensor, Tensor]:
    q, k, v = torch.randn(3, 1, 4, 128, 128, dtype=torch.bfloat16, device="cuda")
    return q, k, v


def eager_call() -> dict[str, float]:
    q, k, v = small_qkv()
    _, read_list = attn_mlir.skip_list(q, k, v)
    times = host_times(
        {
            "dense": partial(attn_mlir.dense, q, k, v),
            "skip_list": lambda: attn_mlir.skip_list(q, k, v, read_list)[0],
            "pytorch": partial(scaled_dot_product_attention, q, k, v),
        }
    )
    for timing in times.values():
        accuracy.check(timing.result, q, k, v)
    return {f"{name}_us": 1e6 * timing.seconds for name, timing in times.items()}


def first_call() -> dict[str, float]:
    """Two new processes share an empty cache: the first compiles, and the second only loads."""
    row = {}
    with tempfile.TemporaryDirectory() as cache:
        for column in ("compiled_ms", "cached_ms"):
            with closing(Worker()) as worker:
                row[column] = 1e3 * worker.run(partial(_time_first_call, cache))
    return row


def _time_first_call(cache: str) -> float:
    os.environ["ATTN_CACHE_DIR"] = cache
    call = partial(attn_mlir.dense, *small_qkv())
    torch.cuda.synchronize()
    start = time.perf_counter()
    out = call()
    torch.cuda.synchronize()
    seconds = time.perf_counter() - start
    accuracy.check(out, *call.args)
    return seconds
