"""Inputs for the benchmark. All of them are synthetic.

Random inputs mislead for skip lists, since no key tile is negligible in them.
"""

import math

import torch
from torch import Tensor


def normal_qkv(dim: int, length: int, device: str = "cuda") -> tuple[Tensor, Tensor, Tensor]:
    """Unit-normal bf16, with 16,384 tokens in the batch and 2,048 channels over the heads."""
    shape = (16_384 // length, 2048 // dim, length, dim)
    q, k, v = (torch.randn(shape, dtype=torch.bfloat16, device=device) for _ in range(3))
    return q, k, v


def alibi_slopes(q: Tensor) -> Tensor:
    heads = q.shape[1]
    return torch.exp2(-8 / heads * torch.arange(1, heads + 1, device=q.device))


def lattice(*sizes: int, device: str) -> Tensor:
    """Every index of a grid in row-major order, [prod(sizes), len(sizes)]."""
    axes = [torch.arange(n, device=device) for n in sizes]
    return torch.stack(torch.meshgrid(*axes, indexing="ij"), -1).flatten(0, -2).float()


def video_qkv(
    grid: tuple[int, int, int], heads: int, frames_reach: float, device: str = "cuda"
) -> tuple[Tensor, Tensor, Tensor]:
    """bf16 [1, heads, prod(grid), 128] whose scores fall off with distance in the video.

    A smaller `frames_reach` lets more tiles be skipped. It varies by head, as in real
    models, so the work per head is uneven.
    """
    dim, peak = 128, 16.0
    reach = torch.full((heads, 3, 1), 0.8 * grid[1], device=device)
    reach[:, 0, 0] = frames_reach * torch.linspace(0.5, 1.5, heads, device=device)
    angle = lattice(*grid, device=device) @ (torch.randn(heads, 3, dim // 2, device=device) / reach)
    place = math.sqrt(2 * peak / math.sqrt(dim)) * torch.cat([angle.cos(), angle.sin()], -1)
    q, k = (place + 0.5 * torch.randn_like(place) for _ in range(2))
    return q[None].bfloat16(), k[None].bfloat16(), torch.randn_like(place)[None].bfloat16()
