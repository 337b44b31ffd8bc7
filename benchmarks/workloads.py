"""Inputs for the benchmark. All of them are synthetic.

Random inputs mislead for skip lists, since no key tile is negligible in them, and for deformable
attention, since no two queries would share rows.
"""

import math

import torch
from torch import Tensor
from torch.nn import functional

TOKENS, CHANNELS = 16_384, 2048


def normal(*shape: int, dtype: torch.dtype = torch.bfloat16) -> Tensor:
    return torch.randn(shape, dtype=dtype, device="cuda")


def three_normal(*shape: int) -> tuple[Tensor, Tensor, Tensor]:
    return normal(*shape), normal(*shape), normal(*shape)


def normal_qkv(dim: int, length: int) -> tuple[Tensor, Tensor, Tensor]:
    """Unit-normal bf16, with 16,384 tokens in the batch and 2,048 channels over the heads."""
    return three_normal(TOKENS // length, CHANNELS // dim, length, dim)


def alibi_slopes(q: Tensor) -> Tensor:
    heads = q.shape[1]
    return torch.exp2(-8 / heads * torch.arange(1, heads + 1, device=q.device))


def lattice(*sizes: int) -> Tensor:
    """Every index of a grid in row-major order, [prod(sizes), len(sizes)]."""
    axes = [torch.arange(n, device="cuda") for n in sizes]
    return torch.stack(torch.meshgrid(*axes, indexing="ij"), -1).flatten(0, -2).float()


def video_qkv(
    grid: tuple[int, int, int], heads: int, frames_reach: float
) -> tuple[Tensor, Tensor, Tensor]:
    """bf16 [1, heads, prod(grid), 128] whose scores fall off with distance in the video.

    A smaller `frames_reach` lets more tiles be skipped. It varies by head, as in real
    models, so the work per head is uneven.
    """
    dim, peak = 128, 16.0
    reach = torch.full((heads, 3, 1), 0.8 * grid[1], device="cuda")
    reach[:, 0, 0] = frames_reach * torch.linspace(0.5, 1.5, heads, device="cuda")
    angle = lattice(*grid) @ (torch.randn(heads, 3, dim // 2, device="cuda") / reach)
    place = math.sqrt(2 * peak / math.sqrt(dim)) * torch.cat([angle.cos(), angle.sin()], -1)
    q, k = (place + 0.5 * torch.randn_like(place) for _ in range(2))
    return q[None].bfloat16(), k[None].bfloat16(), torch.randn_like(place)[None].bfloat16()


def token_positions(batch: int, side: int, tokens: int) -> Tensor:
    """[batch, tokens, 2] distinct (x, y) cells, in blobs, ordered along a snake."""
    coarse = torch.randn(batch, 1, 8, 8, device="cuda")
    field = functional.interpolate(coarse, side, mode="bicubic").flatten(1)
    kept = (field + 0.5 * torch.randn_like(field)).topk(tokens).indices
    x, y = kept % side, kept // side
    band = y * round(math.sqrt(tokens / 8)) // side
    along = torch.where(band % 2 == 0, x, side - 1 - x)
    order = ((band * side + along) * side + y).argsort()
    return torch.stack([x.gather(1, order), y.gather(1, order)], -1).float()


def cluster_members(positions: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """Each token's nearest runs of 8 tokens: int32 members [B, N, count], mask [B, 1, N, count]."""
    tokens = positions.shape[1]
    centers = functional.avg_pool1d(positions.mT, 8, ceil_mode=True).mT
    runs = torch.cdist(positions, centers).topk(count // 8, largest=False).indices
    members = (8 * runs[..., None] + torch.arange(8, device=runs.device)).flatten(2)
    real = members < tokens
    return (members * real).int(), real[:, None]


def ray_offsets(*leading: int, heads: int, levels: int, points: int) -> Tensor:
    """[*leading, heads, levels, points, 2] in cells: one direction per head, plus unit noise."""
    turn = torch.arange(heads, device="cuda") * (2 * math.pi / heads)
    ray = functional.normalize(torch.stack([turn.cos(), turn.sin()], -1), p=math.inf)
    steps = torch.arange(1, points + 1, device="cuda")[:, None]
    noise = torch.randn(*leading, heads, levels, points, 2, device="cuda")
    return ray[:, None, None] * steps + noise


def encoder_locations(batch: int, shapes: list[tuple[int, int]]) -> Tensor:
    """[batch, Q, 8, levels, 4, 2] from 0 to 1, for one query at each pixel of each level."""
    extents = torch.tensor(shapes, device="cuda").flip(1)
    pixels = [
        (lattice(*shape).flip(1) + 0.5) / extent
        for shape, extent in zip(shapes, extents, strict=True)
    ]
    origin = torch.cat(pixels).expand(batch, -1, -1)
    offsets = ray_offsets(*origin.shape[:2], heads=8, levels=len(shapes), points=4)
    return origin[:, :, None, None, None] + offsets / extents[:, None]
