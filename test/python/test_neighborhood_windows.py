"""Which keys a query sees on a grid: for every window on short axes, and for seeded large ones."""

import random

import pytest
import torch

from calls import deterministic
from draws import SEEDS
from inputs import BF16, FP16, FP32, cases
from neighborhood_checks import GRID, check_visible_keys
from neighborhood_inputs import on_grid
from places import each_place

LONGEST = 12
OPTIONS = ("kernel_size", "stride", "dilation", "causal")

HEAD_SIZES = [(64, 64), (8, 8), (48, 48), (72, 72), (80, 80), (192, 128), (256, 256), (20, 100)]


def window_of(axes):
    return dict(zip(OPTIONS, zip(*axes, strict=True), strict=True))


def every_window():
    """Each legal axis is in one. They go three to a window, which costs one compilation."""
    axes = [
        (kernel, stride, dilation, causal)
        for kernel in range(1, LONGEST + 1)
        for stride in range(1, kernel + 1)
        for dilation in range(1, LONGEST // kernel + 1)
        for causal in (False, True)
    ]
    random.Random(0).shuffle(axes)
    return [window_of(axes[first : first + 3]) for first in range(0, len(axes), 3)]


WINDOWS = every_window()


def spans(window):
    return [k * d for k, d in zip(window["kernel_size"], window["dilation"], strict=True)]


@each_place(wide=["sm_89_emulated", "sm_90a_emulated"], without=["sm_89_cuda"])
@cases("number", range(len(WINDOWS)))
def test_every_window_on_every_short_axis(device, number):
    window = WINDOWS[number]
    for longer in range(LONGEST + 1 - min(spans(window))):
        grid = [span + longer % (LONGEST + 1 - span) for span in spans(window)]
        check_visible_keys(device, BF16, grid, dim=48, **window)


class Draw(random.Random):
    def __init__(self, seed):
        super().__init__(f"neighborhood {seed}")
        torch.manual_seed(self.getrandbits(32))
        self.rank = 3 - seed % 2
        self.is_strided = seed % 4 in (0, 3)
        self.dim, self.value_dim = HEAD_SIZES[seed % len(HEAD_SIZES)]

    def axis(self):
        dilation = self.choice([1, 1, 2, 3])
        kernel = self.randint(2, {2: 24, 3: 8}[self.rank] // dilation)
        stride = self.randint(1, kernel) if self.is_strided else 1
        return kernel, stride, dilation, self.random() < 0.3

    def grid(self, window, margin):
        """Odd sizes, which no tile divides."""
        return [(span + self.randint(0, margin)) | 1 for span in spans(window)]


@pytest.mark.wide
@cases("seed", SEEDS)
def test_seeded_grids(device, seed):
    """A seed fixes what needs a compilation, then tries several sizes."""
    draw = Draw(seed)
    dtype, window = draw.choice([BF16, FP16]), window_of([draw.axis() for _ in range(draw.rank)])
    sizes = {"dim": draw.dim, "value_dim": draw.value_dim}
    bias_dtype = None if draw.is_strided else draw.choice([dtype, FP32])
    with deterministic(draw.random() < 0.5):
        for _ in range(2):
            grid = draw.grid(window, {2: 16, 3: 5}[draw.rank])
            heads = {"heads": 2, "key_heads": draw.randint(1, 2)}
            arguments = on_grid(
                device, dtype, grid, bias_dtype=bias_dtype, **heads, **sizes, **window
            )
            GRID.check(arguments)
    if bias_dtype is None:
        check_visible_keys(device, dtype, draw.grid(window, 20), **sizes, **window)
