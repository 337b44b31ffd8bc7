"""The cases by name. Each gives one row of figures."""

from collections.abc import Callable, Sequence
from contextlib import nullcontext
from functools import partial

import torch

import attn_mlir

from . import (
    backward,
    cpu,
    decode,
    defined,
    deformable,
    dense,
    elementwise,
    indexed,
    memory,
    models,
    near,
    neighborhood,
    overhead,
    random_ops,
    skip_list,
    timing,
    varlen,
)
from .workloads import TOKENS

Case = Callable[[], dict[str, float]]

DENSE_SHAPES = {
    "d64-l8192": (64, 8192, False),
    "d128-l1024": (128, 1024, False),
    "d128-l8192": (128, 8192, False),
    "d128-l8192-causal": (128, 8192, True),
    "d256-l8192": (256, 8192, False),
}
SUMMARIZED_GROUPS = (
    "decode/",
    "varlen/",
    "dense/",
    "backward/",
    "deterministic/",
    "elementwise/",
    "sm_89/dense/",
    "sm_89/backward/",
)


def on_sm_89(case: Case) -> dict[str, float]:
    with attn_mlir.target("sm_89"):
        return case()


def all_cases(peers: Sequence[str]) -> dict[str, Case]:
    cases: dict[str, Case] = {}
    for name, shape in DENSE_SHAPES.items():
        cases[f"dense/{name}"] = partial(dense.against_peers, *shape, peers)
    for name, shape in DENSE_SHAPES.items():
        cases[f"backward/{name}"] = partial(backward.against_peers, *shape, peers)
    for name, shape in DENSE_SHAPES.items():
        cases[f"deterministic/{name}"] = partial(backward.deterministic, *shape)
    for name, nearby in near.SHAPES.items():
        cases[f"near/{name}"] = partial(near.against_cudnn, nearby)
    for name, sizes in decode.SHAPES.items():
        cases[f"decode/{name}"] = partial(decode.against_cudnn, sizes)
    cases["decode-latent"] = decode.latent
    for name, (dim, length, causal) in DENSE_SHAPES.items():
        lengths = [length] * (TOKENS // length)
        cases[f"varlen/{name}"] = partial(varlen.against_dense, dim, lengths, causal)
    cases["varlen-unequal"] = partial(varlen.against_dense, 128, varlen.UNEQUAL, True)
    for reach in (6, 4, 2):
        cases[f"skip/video-reach{reach}"] = partial(skip_list.video, reach)
    for reach in (6, 4, 2):
        cases[f"skip/backward-reach{reach}"] = partial(skip_list.video_backward, reach)
    cases["skip/nothing"] = skip_list.nothing_skipped
    cases["gumbel/plain"] = partial(random_ops.gumbel, False)
    cases["gumbel/slopes"] = partial(random_ops.gumbel, True)
    cases["dropout"] = random_ops.dropout
    for name, window in neighborhood.LARGE.items():
        cases[f"neighborhood/{name}"] = partial(neighborhood.large, *window)
    cases["neighborhood/7x7"] = neighborhood.small
    cases["indexed/n4096"] = partial(indexed.stage, 4096, 4, True)
    cases["indexed/n655"] = partial(indexed.stage, 655, 16, True)
    cases["indexed/random"] = partial(indexed.stage, 4096, 4, False)
    cases["deformable/fp16"] = partial(deformable.maps, torch.float16)
    cases["deformable/fp32"] = partial(deformable.maps, torch.float32)
    cases["deformable/points"] = deformable.points
    cases["nearest4/spread"] = partial(deformable.nearest4, False)
    cases["nearest4/corner"] = partial(deformable.nearest4, True)
    cases["defined"] = defined.capped_with_bias
    for name in elementwise.PEERS:
        cases[f"elementwise/{name}"] = partial(elementwise.plain, name)
    cases["elementwise/add-row"] = elementwise.broadcast
    for name in elementwise.GATED:
        cases[f"gated/{name}"] = partial(elementwise.gated, name)
    for name, dtype in ("fp32", torch.float32), ("bf16", torch.bfloat16):
        cases[f"model/detr-encoder-{name}"] = partial(models.deformable_detr_encoder, dtype)
    for width in (1024, 4096):
        cases[f"band/width{width}"] = partial(dense.band, width)
    for option in dense.OPTIONS:
        cases[f"option/{option}"] = partial(dense.option, option)
    # FlashAttention 2 is the peer that uses the same instructions.
    for group, against_peers in (
        ("dense", dense.against_peers),
        ("backward", backward.against_peers),
    ):
        for name, shape in DENSE_SHAPES.items():
            case = partial(against_peers, *shape, ["flash2"])
            cases[f"sm_89/{group}/{name}"] = partial(on_sm_89, case)
    cases["sm_89/skip/nothing"] = partial(on_sm_89, skip_list.nothing_skipped)
    for op in memory.OPS:
        cases[f"memory/{op}"] = partial(memory.growth, op)
    cases["memory/many-calls"] = memory.many_calls
    cases["host/eager-call"] = overhead.eager_call
    cases["host/first-call"] = partial(overhead.first_call, overhead.time_first_forward)
    cases["host/first-backward"] = partial(overhead.first_call, overhead.time_first_backward)
    cases["cpu/dense"] = cpu.dense
    return cases


def needs_gpu(name: str) -> bool:
    return not name.startswith("cpu/")


def run_seeded(case: Case) -> dict[str, float]:
    """A case has the same inputs whichever others run before it."""
    torch.manual_seed(0)
    with torch.cuda.stream(timing.stream()) if torch.cuda.is_available() else nullcontext():
        return case()


def describe_machine() -> dict[str, str]:
    machine = {"torch": str(torch.__version__)}
    if torch.cuda.is_available():
        cudnn = str(torch.backends.cudnn.version())
        machine |= {"gpu": torch.cuda.get_device_name(), "cudnn": cudnn}
    return machine
