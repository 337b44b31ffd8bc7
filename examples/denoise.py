"""A few denoising steps of skip-list attention, each of which reads the last one's list.

The inputs are synthetic, with the structure that makes tiles negligible in a video model: a
token's scores fall off with distance in the video, and change little from step to step.
"""

import math
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor

import attn_mlir

STEPS = 6
THRESHOLD = -10.0
HEAD_SIZE = 128
TILE = 128

Result = TypeVar("Result")


def positions(grid: tuple[int, int, int], heads: int, frames_reach: float) -> Tensor:
    """Random Fourier features of (frame, row, column), [1, heads, tokens, HEAD_SIZE].

    The product of two of them is a bell curve in the tokens' distance.
    """
    places = torch.cartesian_prod(*(torch.arange(float(size)) for size in grid))
    reach = torch.tensor([frames_reach, grid[1], grid[2]])
    phases = (places / reach) @ torch.randn(1, heads, 3, HEAD_SIZE // 2)
    return 1.7 * torch.cat([phases.sin(), phases.cos()], -1)


def step_inputs(signal: Tensor, step: int) -> list[Tensor]:
    """q, k and v, with less noise in q and k at each step."""
    noise = 0.6 - 0.2 * step / STEPS
    q, k, v = torch.randn(3, *signal.shape, device=signal.device)
    return [x.bfloat16() for x in (signal + noise * q, signal + noise * k, v)]


def full_list(heads: int, tiles: int) -> Tensor:
    """Every row is [2, 0, tiles], which names all the key tiles."""
    rows = torch.full((1, heads, tiles, tiles + 2), -1, dtype=torch.int16)
    rows[..., :3] = torch.tensor([2, 0, tiles])
    return rows


def share_skipped(rows: Tensor) -> float:
    """Each pair in a row names as many tiles as its values differ by; the padding names none."""
    pairs = rows[..., 1:].unfold(-1, 2, 2).float()
    return 1 - pairs.diff().abs().sum((-1, -2)).mean().item() / (rows.shape[-1] - 2)


def timed(call: Callable[[], Result], device: str) -> tuple[Result, float]:
    """The result and milliseconds of a call, after another that compiles and warms it up."""
    synchronize = torch.get_device_module(device).synchronize
    call()
    synchronize()
    start = time.perf_counter()
    result = call()
    synchronize()
    return result, 1e3 * (time.perf_counter() - start)


def main() -> None:
    capability = torch.cuda.get_device_capability() if torch.cuda.is_available() else (0, 0)
    has_gpu = capability >= (8, 0)
    target = "sm_89" if has_gpu and capability != (9, 0) else "sm_90a"

    source = Path(__file__).with_name("skip_list.mlir").read_text()
    start = time.perf_counter()
    attend = attn_mlir.compile(source, target)
    print(f"Compiled skip_list.mlir for the GPU ({target}) in {time.perf_counter() - start:.2f} s.")

    if has_gpu:
        device, grid, heads, frames_reach = "cuda", (21, 30, 52), 12, 3.0
        print(f"Running it on the {torch.cuda.get_device_name()}.")
    else:
        device, grid, heads, frames_reach = "cpu", (16, 8, 16), 2, 2.0
        print(f"There is no GPU for it here, so {target} runs in the emulator, on a small input.")
        print("The times are the emulator's, and say nothing of a GPU's.")

    tokens = math.prod(grid)
    print(f"Synthetic video: {grid[0]} frames, {tokens} tokens, {heads} heads of {HEAD_SIZE}.\n")
    torch.manual_seed(0)
    signal = positions(grid, heads, frames_reach).to(device)
    read_list = full_list(heads, math.ceil(tokens / TILE)).to(device)

    print("step  skipped  error against dense  skip list, ms  dense, ms")
    for step in range(STEPS):
        q, k, v = step_inputs(signal, step)
        # A tile is dropped only after a larger one, so the walk turns round on each step.
        descending = step % 2 == 1
        sparse = partial(attend, q, k, v, read_list, THRESHOLD, descending)
        (out, write_list), sparse_ms = timed(sparse, device)
        with attn_mlir.target(target):
            exact, dense_ms = timed(partial(attn_mlir.dense, q, k, v), device)
        error = (out.float() - exact.float()).norm() / exact.float().norm()
        skipped = share_skipped(read_list)
        print(f"{step + 1:4}  {skipped:7.1%}  {error:19.1e}  {sparse_ms:13.2f}  {dense_ms:9.2f}")
        read_list = write_list


if __name__ == "__main__":
    main()
