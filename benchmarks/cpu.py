"""The `cpu` target against PyTorch's attention on the CPU, with as many threads."""

from functools import partial

import torch
from torch.nn.functional import scaled_dot_product_attention

import attn_mlir

from . import accuracy
from .timing import wall_times


def dense() -> dict[str, float]:
    q, k, v = torch.randn(3, 1, 8, 2048, 64)
    calls = {
        "ours": partial(attn_mlir.dense, q, k, v),
        "pytorch": partial(scaled_dot_product_attention, q, k, v),
    }
    seconds = wall_times(calls)
    exact = (q.double() @ k.double().mT / 8).softmax(-1) @ v.double()
    return {
        "threads": torch.get_num_threads(),
        **{f"{name}_ms": 1e3 * seconds[name] for name in calls},
        "vs_pytorch": seconds["pytorch"] / seconds["ours"],
        "error": accuracy.error(calls["ours"](), exact, accuracy.BOUNDS[q.dtype][0], "out"),
    }
