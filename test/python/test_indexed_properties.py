"""Seeded draws of type, options, lists, sizes and strides for `indexed_neighborhood`."""

import torch

from draws import Draw, fewest_seeds
from inputs import FP32
from neighborhood_checks import INDEXED
from neighborhood_inputs import clustered, listed, scattered

SIZES_PER_SEED = 3


@fewest_seeds
def test_indexed(device, seed):
    """One member in twenty lies outside the keys."""
    draw = Draw(f"indexed {seed}", device)
    kernel = {
        "options": [name for name in ("bias", "mask", "blank") if draw.flip()],
        "option_dtype": draw.choice([draw.dtype, FP32]),
    }
    for _ in range(SIZES_PER_SEED):
        sizes = {"batch": draw.randint(1, 2), "queries": draw.randint(8, 70), **draw.heads()}
        keys, count = (
            draw.randint(9, 200),
            draw.choice([8 * draw.randint(1, 8), draw.randint(2, 70)]),
        )
        kind = draw.choice([clustered, scattered])
        arguments = listed(device, draw.dtype, kind, count, keys=keys, **sizes, **kernel)
        members = arguments["members"]
        members[torch.rand(members.shape) < 0.05] = draw.choice([-1, keys])
        arguments |= {name: draw.stored(x)[0] for name, x in arguments.items() if x.ndim == 4}
        INDEXED.check(arguments | {"scale": draw.scale()})
