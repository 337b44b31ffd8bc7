"""Seeded draws of type, options, sizes and strides for `decode`, `varlen` and `merge`."""

import torch

from calls import deterministic
from draws import Draw, fewest_seeds
from gradients import check_merge_gradients, result_grads
from inputs import FP32, alibi, normal
from serving_checks import (
    cache,
    check_decode,
    check_varlen,
    in_pages,
    packed,
    with_k_as_v,
    with_transposed_v,
)

SIZES_PER_SEED = 3


@fewest_seeds
def test_decode(device, seed):
    draw = Draw(f"decode {seed}", device)
    is_paged, has_sink = draw.flip(), draw.flip()
    values = draw.choice(["plain", "transposed", "in k"])
    if values == "in k":
        draw.dim = draw.choice([draw.dim, 8 * draw.randint(33, 72)])
        draw.value_dim = draw.choice([draw.dim, min(draw.dim, draw.value_dim)])

    for _ in range(SIZES_PER_SEED):
        page = 16 * draw.randint(1, 9)
        capacity = page * draw.randint(1, 4) if is_paged else draw.length(4)
        lengths = [draw.randint(0, capacity) for _ in range(draw.randint(0, 2))] + [capacity]
        sizes = draw.heads(most_in_a_group=12) | {"tokens": draw.choice([1, draw.randint(2, 16)])}
        arguments = cache(device, lengths, capacity, dtype=draw.dtype, **sizes)
        if is_paged:
            arguments = in_pages(arguments, page)
        arguments |= zip("qkv", draw.stored(*(arguments[name] for name in "qkv")), strict=True)
        if values == "transposed":
            arguments = with_transposed_v(arguments)
        if values == "in k":
            arguments = with_k_as_v(arguments, draw.value_dim)
        sink = normal(device, FP32, sizes["heads"]) if has_sink else None
        splits = draw.choice([None, draw.randint(1, 9)])
        check_decode(arguments, scale=draw.scale(), sink=sink, splits=splits)


@fewest_seeds
def test_varlen(device, seed):
    """A gradient of lse that has one sign keeps the few sums for sink and slopes away from 0."""
    draw = Draw(f"varlen {seed}", device)
    names = ["causal", "window", "slopes", "softcap", "sink", "dropout"]
    chosen = [name for name in names if draw.flip()]
    align, is_deterministic = draw.choice(["top_left", "bottom_right"]), draw.flip()

    def lengths(count):
        return [draw.choice([0, 1, draw.length(2)]) for _ in range(count)] + [16 + draw.length(1)]

    for _ in range(SIZES_PER_SEED):
        count, sizes = draw.randint(0, 4), draw.heads()
        arguments = packed(device, lengths(count), lengths(count), dtype=draw.dtype, **sizes)
        arguments |= {name: draw.stored(arguments[name][None])[0][0] for name in "qkv"}
        options = {
            "causal": True,
            "window": (draw.randint(0, 200), draw.randint(0, 200)),
            "slopes": 0.2 * alibi(device, count + 1, sizes["heads"]),
            "softcap": draw.uniform(1, 30),
            "sink": normal(device, FP32, sizes["heads"]),
            "dropout": draw.uniform(0.01, 0.6),
        }
        arguments |= {name: options[name] for name in chosen}
        arguments |= {"scale": draw.scale(), "align": align, "seed": draw.noise_seed()}
        dout, dlse = result_grads(arguments["q"], arguments["v"])
        with deterministic(is_deterministic):
            check_varlen(arguments, [dout, dlse.abs()])


@fewest_seeds
def test_merge(device, seed):
    """One part in five saw no key, but never the first."""
    draw = Draw(f"merge {seed}", device)
    parts = range(draw.randint(1, 5))

    for _ in range(SIZES_PER_SEED):
        rows = draw.randint(1, 3), draw.randint(1, 3), 8 + draw.length(1)
        outs = [normal(device, draw.dtype, *rows, draw.value_dim) for _ in parts]
        lses = [3 * normal(device, FP32, *rows, 1) for _ in parts]
        for lse in lses[1:]:
            lse[torch.rand(lse.shape) < 0.2] = -torch.inf
        check_merge_gradients(draw.stored(*outs), [x[..., 0] for x in draw.stored(*lses)])
