"""The memory that a forward and a backward pass take besides their inputs and results."""

import resource
from collections.abc import Callable
from contextlib import nullcontext
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

import attn_mlir

from .gradients import deterministic_algorithms, with_gradients
from .workloads import normal, three_normal

LENGTH = 8192
MANY_CALLS = 100_000


def _on_a_grid(*qkv: Tensor) -> Tensor:
    q, k, v = (x.transpose(1, 2).unflatten(1, (-1, 128)) for x in qkv)
    out: Tensor = attn_mlir.neighborhood(q, k, v, 33)
    return out.flatten(1, 2).transpose(1, 2)


def _listed(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """The list and its plan count as extra memory."""
    tokens = torch.arange(q.shape[2], dtype=torch.int32, device=q.device)
    out: Tensor = attn_mlir.indexed_neighborhood(
        q, k, v, tokens[None, :, None] // 8 * 8 + tokens[:64]
    )
    return out


OPS: dict[str, Callable[[Tensor, Tensor, Tensor], Tensor]] = {
    "dense": attn_mlir.dense,
    "dropout": partial(attn_mlir.dense, dropout=0.1),
    "skip_list": lambda q, k, v: attn_mlir.skip_list(q, k, v)[0],
    "gumbel": partial(attn_mlir.gumbel, causal=True),
    "neighborhood": _on_a_grid,
    "indexed": _listed,
}


def extra_bytes(op: str, length: int) -> int:
    q, k, v, dout = with_gradients(three_normal(1, 4, length, 128))
    before = torch.cuda.memory_allocated()
    torch.cuda.reset_peak_memory_stats()
    out = OPS[op](q, k, v)
    results = [out, *torch.autograd.grad(out, (q, k, v), dout)]
    torch.cuda.synchronize()
    return torch.cuda.max_memory_allocated() - before - sum(result.nbytes for result in results)


def growth(op: str) -> dict[str, float]:
    """At a length and at ten times it, in each form. Linear memory grows tenfold."""
    row = {}
    for prefix, form in ("", nullcontext), ("det_", deterministic_algorithms):
        with form():
            short, long = extra_bytes(op, LENGTH), extra_bytes(op, 10 * LENGTH)
        row[f"{prefix}mib"], row[f"{prefix}mib_10x"] = short / 2**20, long / 2**20
        row[f"{prefix}growth"] = long / short
    return row


def _resident_mib() -> float:
    return int(Path("/proc/self/statm").read_text().split()[1]) * resource.getpagesize() / 2**20


def many_calls() -> dict[str, float]:
    """What the host and the device gain over calls of changing lengths, once caches are full."""
    tokens = normal(3, 1, 2, 1024, 64)

    def run(calls: range) -> tuple[float, float]:
        for n in calls:
            q, (k, v) = tokens[0, :, :, : 1 + n % 1021], tokens[1:, :, :, : 1 + n % 1019]
            op = attn_mlir.dense if n % 2 else attn_mlir.skip_list
            op(q, k, v)
        torch.cuda.synchronize()
        free, total = torch.cuda.mem_get_info()
        return _resident_mib(), (total - free) / 2**20

    warm = MANY_CALLS // 5
    before, after = run(range(warm)), run(range(warm, warm + MANY_CALLS))
    return {"host_mib": after[0] - before[0], "device_mib": after[1] - before[1]}
