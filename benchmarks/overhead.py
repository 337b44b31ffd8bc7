"""What a call costs on the host: when it is eager, and when it is the first."""

import os
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.nn.functional import scaled_dot_product_attention

import attn_mlir
from attn_mlir._worker import Worker

from . import accuracy
from .gradients import backward_of, with_gradients
from .timing import Timing, host_times
from .workloads import normal


def small_qkv() -> tuple[Tensor, Tensor, Tensor]:
    q, k, v = normal(3, 1, 4, 128, 128)
    return q, k, v


def eager_call() -> dict[str, float]:
    q, k, v = small_qkv()
    _, read_list = attn_mlir.skip_list(q, k, v)
    on_a_line = q.transpose(1, 2), k.transpose(1, 2), v.transpose(1, 2)
    plan = attn_mlir.plan_members(torch.arange(128, device=q.device).expand(1, 128, 128), 128)
    times = host_times(
        {
            "dense": partial(attn_mlir.dense, q, k, v),
            "skip_list": lambda: attn_mlir.skip_list(q, k, v, read_list)[0],
            "neighborhood": partial(attn_mlir.neighborhood, *on_a_line, kernel_size=128),
            "indexed": partial(attn_mlir.indexed_neighborhood, q, k, v, plan),
            "pytorch": partial(scaled_dot_product_attention, q, k, v),
        }
    )
    for name, (_, out) in times.items():
        accuracy.check(out.transpose(1, 2) if name == "neighborhood" else out, q, k, v)

    sums = host_times(
        {"add": partial(attn_mlir.elementwise.add, q, k), "pytorch_add": partial(torch.add, q, k)}
    )
    accuracy.error(sums["add"].result, q.double() + k.double(), accuracy.BF16_BOUND, "add")
    return {f"{name}_us": 1e6 * timing.seconds for name, timing in (times | sums).items()}


def first_call(measure: Callable[[], float]) -> dict[str, float]:
    """Two new processes share an empty cache: the first compiles, and the second only loads."""
    row = {}
    with tempfile.TemporaryDirectory() as cache:
        for column in ("compiled_ms", "cached_ms"):
            with closing(Worker()) as worker:
                row[column] = 1e3 * worker.run(partial(_with_cache, cache, measure))
    return row


def time_first_forward() -> float:
    call = partial(attn_mlir.dense, *small_qkv())
    timing = _time_once(call)
    accuracy.check(timing.result, *call.args)
    return timing.seconds


def time_first_backward() -> float:
    q, k, v, _ = tensors = with_gradients(small_qkv())
    backward = backward_of(partial(attn_mlir.dense, q, k, v), *tensors)
    # This comes first so that autograd's own start is not timed.
    exact = accuracy.exact_gradients(*tensors)
    timing = _time_once(backward)
    accuracy.check_gradients("ours", timing.result, exact)
    return timing.seconds


def _with_cache(cache: str, measure: Callable[[], float]) -> float:
    os.environ["ATTN_CACHE_DIR"] = cache
    return measure()


def _time_once(call: Callable[[], Any]) -> Timing:
    torch.cuda.synchronize()
    start = time.perf_counter()
    result = call()
    torch.cuda.synchronize()
    return Timing(time.perf_counter() - start, result)
