"""Seeded draws of type, options, sizes and strides for the ops that sample."""

import random

import torch

import attn_mlir
import sampling_reference
from calls import deterministic
from draws import SEEDS, few_seeds
from inputs import DTYPES, FP32, LAYOUTS, cases
from sampling_checks import DEFORMABLE, POINTS, emulated_once
from sampling_inputs import cloud, maps, stored, with_tensors

pytestmark = emulated_once

SIZES_PER_SEED = 4


class Draw(random.Random):
    def __init__(self, seed):
        super().__init__(seed)
        torch.manual_seed(self.getrandbits(32))
        dtype = self.choice(list(DTYPES.values()))
        channels = self.choice([self.randint(1, 256), 8 * self.randint(1, 32)])
        self.kernel = {"dtype": dtype, "channels": channels}
        self.kernel["sample_dtype"] = self.choice([dtype, FP32])
        self.store = self.choice([torch.clone, *LAYOUTS.values()])

    def flip(self):
        return self.random() < 0.5

    def grid(self, most):
        return self.randint(1, most), self.randint(1, most)

    def sizes(self):
        return {
            "batch": self.randint(1, 3),
            "queries": self.randint(5, 40),
            "heads": self.randint(1, 4),
        }

    def check(self, sampler, arguments):
        for name in sampler.variables:
            if torch.is_tensor(arguments[name]):
                arguments[name] = stored(self.store, arguments[name])
        sampler.check(arguments)


@few_seeds
def test_deformable(device, seed):
    draw = Draw(f"deformable {seed}")
    levels, per_level, as_tensors = draw.randint(1, 5), draw.flip(), draw.flip()
    sampling = draw.choice(["bilinear", "bilinear", "discrete"])
    with deterministic(draw.flip()):
        for _ in range(SIZES_PER_SEED):
            shapes = [draw.grid(20) for _ in range(levels)]
            points = [draw.randint(1, 8) for _ in shapes] if per_level else draw.randint(1, 8)
            arguments = maps(device, shapes=shapes, points=points, **draw.kernel, **draw.sizes())
            arguments["sampling"] = sampling
            draw.check(DEFORMABLE, with_tensors(arguments) if as_tensors else arguments)


@few_seeds
def test_deformable_points(device, seed):
    """tau is a number: its gradient is one sum, which some draw would make cancel."""
    draw = Draw(f"deformable_points {seed}")
    with deterministic(draw.flip()):
        for _ in range(SIZES_PER_SEED):
            sizes = {"grid": draw.grid(20), "keys": draw.randint(4, 100), **draw.sizes()}
            arguments = cloud(device, points=draw.randint(1, 8), **draw.kernel, **sizes)
            draw.check(POINTS, arguments | {"tau": draw.uniform(0.1, 3)})


@cases("seed", SEEDS)
def test_nearest4(device, seed):
    """The points lie in a few clusters of any width, on the grid and off it."""
    draw = Draw(f"nearest4 {seed}")
    dtype = draw.choice([torch.int16, torch.int32, torch.int64])
    for _ in range(SIZES_PER_SEED):
        grid, count = draw.grid(40), draw.randint(4, 200)
        centres = torch.randint(-10, 50, (2, draw.randint(1, 5), 2))
        scatter = 2 ** draw.uniform(-1, 6) * torch.randn(2, count, 2)
        points = (centres[:, torch.randint(centres.shape[1], (count,))] + scatter).int()
        table = attn_mlir.nearest4(stored(draw.store, points.to(device, dtype)), grid)
        assert torch.equal(table.cpu(), sampling_reference.nearest4(points, grid))
