"""Seeded draws of type, options, sizes and strides for both neighborhood ops."""

import torch

from draws import Draw, fewest_seeds
from inputs import FP32
from neighborhood_checks import GRID, INDEXED
from neighborhood_inputs import clustered, listed, on_grid, scattered

SIZES_PER_SEED = 3


@fewest_seeds
def test_neighborhood(device, seed):
    """The windows are small; test_neighborhood_windows.py draws large ones."""
    draw = Draw(f"grid {seed}", device)
    kernels = [draw.randint(2, 4) for _ in range(draw.randint(1, 3))]
    bias_dtype, has_extras = draw.choice([None, draw.dtype, FP32]), draw.flip()
    window = {
        "kernel_size": kernels,
        "stride": [1 if bias_dtype else draw.randint(1, kernel) for kernel in kernels],
        "dilation": [draw.randint(1, 2) for _ in kernels],
        "causal": [draw.flip() for _ in kernels],
    }
    for _ in range(SIZES_PER_SEED):
        margin = {1: 200, 2: 8, 3: 1}[len(kernels)]
        spans = zip(kernels, window["dilation"], strict=True)
        grid = [kernel * dilation + draw.randint(0, margin) for kernel, dilation in spans]
        sizes = {"batch": draw.randint(1, 2), **draw.heads()}
        sizes["extra"] = draw.randint(1, 9) if has_extras else None
        arguments = on_grid(device, draw.dtype, grid, bias_dtype=bias_dtype, **sizes, **window)
        for name in "qkv":
            [tokens] = draw.stored(arguments[name].flatten(1, -3))
            arguments[name] = tokens.unflatten(1, grid)
        GRID.check(arguments | {"scale": draw.scale()})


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
