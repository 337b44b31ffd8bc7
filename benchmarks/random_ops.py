"""Hard attention and dropout, forward and with backward, beside plain softmax attention."""

from functools import partial

import torch
from torch import Tensor

import attn_mlir

from . import accuracy, noise
from .accuracy import Strip, Variant, WrongResultError
from .gradients import both_passes, with_gradients
from .peers import PEERS, Call
from .timing import device_times
from .workloads import alibi_slopes, normal_qkv, three_normal

GUMBEL_SHAPE = (4, 16, 4096, 64)
TAU = 0.1
DROPOUT = 0.125

# A key this close to the best score may win by rounding.
SCORE_TOLERANCE = 1e-3


def beside(
    ours: Call, peer: str, theirs: Call, tensors: tuple[Tensor, ...], variant: Variant
) -> tuple[dict[str, float], Tensor, list[Tensor]]:
    """A row of times, and our output and gradients. The peer computes `variant`, and is checked."""
    forward, peer_forward, both, peer_both = device_times(
        {
            "forward": torch.no_grad()(ours),
            "peer forward": torch.no_grad()(theirs),
            "both": both_passes(ours, *tensors),
            "peer both": both_passes(theirs, *tensors),
        }
    ).values()
    q, k, v, dout = tensors
    accuracy.check(peer_forward.result, q, k, v, variant)
    accuracy.check_gradients(
        peer, peer_both.result, accuracy.exact_gradients(q, k, v, dout, variant)
    )
    row = {
        "forward_ms": 1e3 * forward.seconds,
        "both_ms": 1e3 * both.seconds,
        f"{peer}_forward_ms": 1e3 * peer_forward.seconds,
        f"{peer}_both_ms": 1e3 * peer_both.seconds,
    }
    return row, forward.result, both.result


def gumbel(has_slopes: bool) -> dict[str, float]:
    q, k, v, _ = tensors = with_gradients(three_normal(*GUMBEL_SHAPE))
    slopes = alibi_slopes(q) if has_slopes else None
    seed = torch.tensor(noise.SEED, device=q.device)
    attend = partial(attn_mlir.gumbel, q, k, v, tau=TAU, slopes=slopes, causal=True, seed=seed)
    softmax = PEERS["cudnn"](q, k, v, True)
    row, out, gradients = beside(attend, "softmax", softmax, tensors, accuracy.causal)

    def scores(strip: Strip) -> Tensor:
        penalty = 0 if slopes is None else slopes[strip.h].double() * (strip.i - strip.j).abs()
        return accuracy.causal(strip) - penalty + noise.gumbel(strip)

    with torch.no_grad():
        index = attend(return_index=True)[1].long()
        check_choices(out, index, q, k, v, scores)

    def straight_through(strip: Strip, z: Tensor) -> Tensor:
        soft = (z / TAU).softmax(-1)
        return soft - soft.detach() + strip.j.eq(index[strip.b, strip.h, strip.i])

    exact = accuracy.exact_gradients(*tensors, scores, straight_through)
    return row | {"error": accuracy.check_gradients("ours", gradients, exact)}


def check_choices(
    out: Tensor, index: Tensor, q: Tensor, k: Tensor, v: Tensor, scores: Variant
) -> None:
    if index.min() < 0 or index.max() >= k.shape[2]:
        raise WrongResultError("an index names no key")
    if not torch.equal(out, v.take_along_dim(index[..., None], 2)):
        raise WrongResultError("a row of the output is not the row of v that its index names")
    for strip in accuracy.sample_strips(q, k):
        z = scores(strip)
        chosen = z.gather(1, index[strip.b, strip.h, strip.i])
        if not (chosen >= z.amax(1, keepdim=True) - SCORE_TOLERANCE).all():
            raise WrongResultError(f"a key that is not the best has won in {strip.place}")


def dropout() -> dict[str, float]:
    q, k, v, _ = tensors = with_gradients(normal_qkv(128, 4096))
    plain = partial(attn_mlir.dense, q, k, v)
    attend = partial(plain, dropout=DROPOUT, seed=torch.tensor(noise.SEED, device=q.device))
    row, out, gradients = beside(attend, "dense", plain, tensors, accuracy.plain)

    def kept_weights(strip: Strip, scores: Tensor) -> Tensor:
        return scores.softmax(-1) * noise.is_kept(strip, DROPOUT) / (1 - DROPOUT)

    accuracy.check(out, q, k, v, accuracy.plain, kept_weights)
    exact = accuracy.exact_gradients(*tensors, accuracy.plain, kept_weights)
    return row | {"error": accuracy.check_gradients("ours", gradients, exact)}
