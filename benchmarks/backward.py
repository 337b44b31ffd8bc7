"""The backward pass of dense attention."""

from collections.abc import Sequence
from functools import partial

import attn_mlir

from . import accuracy
from .dense import row_with_peers, teraflops, variant_and_share
from .gradients import WORK, backward_of, check_repeats, deterministic_algorithms, with_gradients
from .peers import PEERS
from .timing import device_times
from .workloads import normal_qkv


def against_peers(dim: int, length: int, causal: bool, peers: Sequence[str]) -> dict[str, float]:
    q, k, v, _ = tensors = with_gradients(normal_qkv(dim, length))
    calls = {name: PEERS[name](q, k, v, causal) for name in peers}
    calls["ours"] = partial(attn_mlir.dense, q, k, v, causal=causal)
    times = device_times({name: backward_of(call, *tensors) for name, call in calls.items()})

    variant, share = variant_and_share(causal)
    exact = accuracy.exact_gradients(*tensors, variant)
    errors = {name: accuracy.check_gradients(name, t.result, exact) for name, t in times.items()}
    return row_with_peers(q, times, peers, WORK * share) | {"error": errors["ours"]}


def deterministic(dim: int, length: int, causal: bool) -> dict[str, float]:
    q, k, v, _ = tensors = with_gradients(normal_qkv(dim, length))
    backward = backward_of(partial(attn_mlir.dense, q, k, v, causal=causal), *tensors)
    repeatable = deterministic_algorithms()(backward)
    ours, default = device_times({"ours": repeatable, "default": backward}).values()

    check_repeats(ours.result, repeatable)
    variant, share = variant_and_share(causal)
    exact = accuracy.exact_gradients(*tensors, variant)
    accuracy.check_gradients("the default form", default.result, exact)
    return {
        "ms": 1e3 * ours.seconds,
        "tflops": teraflops(q, ours.seconds, WORK * share),
        "vs_default": default.seconds / ours.seconds,
        "error": accuracy.check_gradients("ours", ours.result, exact),
    }
