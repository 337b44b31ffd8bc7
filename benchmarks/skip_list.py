"""Skip lists on a synthetic video, and their cost where nothing can be skipped."""

import math
from functools import partial

import torch
from torch import Tensor
from torch.nn.functional import pad

import attn_mlir

from . import accuracy
from .accuracy import TILE, WrongResultError
from .gradients import backward_of, with_gradients
from .peers import PEERS, Call
from .timing import Timing, device_times
from .workloads import normal_qkv, video_qkv

THRESHOLD = -10.0
VIDEO = (21, 30, 52), 12


def named_tiles(written: Tensor) -> Tensor:
    """Boolean [B, H, query tiles, key tiles] from a list whose rows are padded with -1."""
    key_tiles = written.shape[-1] - 2
    a, b = written[..., 1:-1:2, None], written[..., 2::2, None]
    t = torch.arange(key_tiles, device=written.device)
    return ((a <= t) & (t < b) | (a >= t) & (t > b)).any(-2)


def walked_scores(walked: Tensor, strip: accuracy.Strip) -> Tensor:
    return strip.only(walked[strip.b, strip.h, strip.tile, strip.j // TILE])


def check_upward_call(
    results: tuple[Tensor, Tensor], q: Tensor, k: Tensor, v: Tensor, walked: Tensor
) -> float:
    """As `accuracy.check`, and for the write list too, wherever rounding cannot turn a vote."""
    out, write_list = results
    written = named_tiles(write_list)
    for strip in accuracy.sample_strips(q, k):
        row = strip.b, strip.h, strip.tile
        scores = pad(walked_scores(walked, strip), (0, -k.shape[2] % TILE), value=-math.inf)
        tile_max = scores.unflatten(1, (-1, TILE)).amax(-1)
        before = pad(tile_max.cummax(1).values[:, :-1], (1, 0), value=-math.inf)
        votes = ((tile_max - before).amax(0) / math.log(2)).where(walked[row], -math.inf)
        if (((votes > THRESHOLD) != written[row]) & ((votes - THRESHOLD).abs() > 0.01)).any():
            raise WrongResultError(f"row {row} of the write list is wrong")
    return accuracy.check(out, q, k, v, partial(walked_scores, walked))


@torch.no_grad()
def settled_list(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """The list after one walk in each direction."""
    attend = partial(attn_mlir.skip_list, q, k, v, threshold=THRESHOLD)
    return attend(attend()[1], descending=True)[1]


def speed_row(ours: Timing, peer: str, theirs: Timing, walked: Tensor) -> dict[str, float]:
    skipped = 1 - float(walked.double().mean())
    speedup = theirs.seconds / ours.seconds
    return {
        "ms": 1e3 * ours.seconds,
        f"{peer}_ms": 1e3 * theirs.seconds,
        "skipped": skipped,
        f"vs_{peer}": speedup,
        f"tile_vs_{peer}": speedup * (1 - skipped),
    }


def third_call(q: Tensor, k: Tensor, v: Tensor, peer: str, dense: Call) -> dict[str, float]:
    read_list = settled_list(q, k, v)
    attend = partial(attn_mlir.skip_list, q, k, v, read_list, threshold=THRESHOLD)
    ours, theirs = device_times({"ours": attend, peer: dense}).values()

    accuracy.check(theirs.result, q, k, v)
    walked = named_tiles(read_list)
    error = check_upward_call(ours.result, q, k, v, walked)
    return speed_row(ours, peer, theirs, walked) | {"error": error}


def video(reach: float) -> dict[str, float]:
    q, k, v = video_qkv(*VIDEO, reach)
    return third_call(q, k, v, "cudnn", PEERS["cudnn"](q, k, v, False))


def video_backward(reach: float) -> dict[str, float]:
    q, k, v, _ = tensors = with_gradients(video_qkv(*VIDEO, reach))
    read_list = settled_list(q, k, v)
    sparse = backward_of(lambda: attn_mlir.skip_list(q, k, v, read_list)[0], *tensors)
    dense = backward_of(PEERS["cudnn"](q, k, v, False), *tensors)
    ours, theirs = device_times({"ours": sparse, "cudnn": dense}).values()

    accuracy.check_gradients("cudnn", theirs.result, accuracy.exact_gradients(*tensors))
    walked = named_tiles(read_list)
    exact = accuracy.exact_gradients(*tensors, partial(walked_scores, walked))
    error = accuracy.check_gradients("ours", ours.result, exact)
    return speed_row(ours, "cudnn", theirs, walked) | {"error": error}


def nothing_skipped() -> dict[str, float]:
    q, k, v = normal_qkv(128, 8192)
    return third_call(q, k, v, "dense", partial(attn_mlir.dense, q, k, v))
