"""Deformable attention over maps and over points, and the table of nearest points."""

from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional

import attn_mlir

from . import accuracy, workloads
from .accuracy import Piece, Variables, WrongResultError
from .gradients import check_repeats, deterministic_algorithms, gradients_of
from .timing import Functions, device_times

SHAPES = [(100, 167), (50, 84), (25, 42), (13, 21)]
POINTS_BATCH = 24
SIDE = 64
CORNER = 4
TAU = 3.0
EPSILON = 1e-6


def maps(dtype: torch.dtype) -> dict[str, float]:
    shapes = torch.tensor(SHAPES, device="cuda")
    locations = _off_the_kinks(workloads.encoder_locations(2, SHAPES), shapes)
    batch, queries, heads, levels, points, _ = locations.shape
    logits = torch.randn(batch, queries, heads, levels * points, device="cuda")
    variables = {
        "value": workloads.normal(batch, queries, heads, 32, dtype=dtype),
        "locations": locations,
        "weights": logits.softmax(3).unflatten(3, (levels, points)),
    }
    return _time_and_check(partial(attn_mlir.deformable, shapes=shapes), _exact_maps, variables)


def _off_the_kinks(locations: Tensor, shapes: Tensor) -> Tensor:
    """The gradient jumps at a pixel's centre, so rounding must not pick the side of one."""
    extents = shapes.flip(1)[:, None]
    pixels = locations * extents - 0.5
    return locations + ((pixels - pixels.round()).abs() < 1e-4) * 1e-3 / extents


def _exact_maps(b: int, value: Tensor, locations: Tensor, weights: Tensor) -> Tensor:
    levels = value[b].split([height * width for height, width in SHAPES])
    parts = []
    for level, (rows, shape) in enumerate(zip(levels, SHAPES, strict=True)):
        image = rows.unflatten(0, shape).permute(2, 3, 0, 1)
        grid = 2 * locations[b, :, :, level].transpose(0, 1) - 1
        samples = functional.grid_sample(image, grid, align_corners=False)
        parts.append(torch.einsum("hcqp,qhp->qhc", samples, weights[b, :, :, level]))
    return torch.stack(parts).sum(0)


def points() -> dict[str, float]:
    batch, cells, heads, grid = POINTS_BATCH, SIDE * SIDE, 6, (SIDE, SIDE)
    key_pos = workloads.token_positions(batch, SIDE, cells)
    nearest = attn_mlir.nearest4(key_pos, grid)
    offsets = workloads.ray_offsets(batch, cells, heads=heads, levels=1, points=4)
    variables = {
        "values": workloads.normal(batch, cells, heads, 64, dtype=torch.float16),
        "query_pos": workloads.lattice(*grid).flip(1).repeat(batch, 1, 1),
        "offsets": offsets.squeeze(3).half(),
        "logits": workloads.normal(batch, cells, heads, 4, dtype=torch.float16),
        "tau": torch.tensor(TAU, device="cuda"),
    }

    def exact(
        b: int, values: Tensor, query_pos: Tensor, offsets: Tensor, logits: Tensor, tau: Tensor
    ) -> Tensor:
        places = query_pos[b, :, None, None] + offsets[b]
        x, y = (places + 0.5).floor().clamp(0, SIDE - 1).long().unbind(3)
        keys = nearest[b, y * SIDE + x].long()
        distances = ((key_pos[b, keys] - places[..., None, :]).square().sum(4) + EPSILON).sqrt()
        weights = logits[b].softmax(2)[..., None] * (-(tau + EPSILON) * distances).softmax(3)
        rows = values[b][keys, torch.arange(heads, device="cuda")[:, None, None]]
        return torch.einsum("qhpn,qhpnc->qhc", weights, rows)

    attend = partial(attn_mlir.deformable_points, key_pos=key_pos, grid=grid, nearest=nearest)
    return _time_and_check(attend, exact, variables)


def _time_and_check(
    attend: Callable[..., Tensor], exact: Callable[..., Tensor], variables: Variables
) -> dict[str, float]:
    """`exact` gives one element of the batch. The first of `variables` is shaped like out."""
    inputs = [tensor.requires_grad_() for tensor in variables.values()]
    dout = torch.randn_like(inputs[0])
    both_passes = partial(gradients_of, attend, variables, dout)
    repeatable = deterministic_algorithms()(both_passes)
    calls: Functions = {
        "forward": torch.no_grad()(lambda: attend(**variables)),
        "both": both_passes,
        "deterministic": repeatable,
    }
    times = device_times(calls)
    check_repeats(times["deterministic"].result, repeatable)

    def pieces(**wide: Tensor) -> Iterator[Piece]:
        return ((b, exact(b, **wide)) for b in range(len(dout)))

    error = accuracy.check_in_pieces(pieces, variables, dout, *(t.result for t in times.values()))
    return {f"{name}_ms": 1e3 * t.seconds for name, t in times.items()} | {"error": error}


def nearest4(in_a_corner: bool) -> dict[str, float]:
    positions = workloads.token_positions(POINTS_BATCH, SIDE, SIDE * SIDE).int()
    if in_a_corner:
        positions %= CORNER
    cells = workloads.lattice(SIDE, SIDE).flip(1).int()
    ours, brute_force = device_times(
        {
            "ours": partial(attn_mlir.nearest4, positions, (SIDE, SIDE)),
            "brute force": partial(torch.compile(_brute_force, fullgraph=True), positions, cells),
        }
    ).values()
    if not torch.equal(ours.result, brute_force.result):
        raise WrongResultError("the table is not that of brute force")
    return {
        "ms": 1e3 * ours.seconds,
        "brute_force_ms": 1e3 * brute_force.seconds,
        "vs_brute_force": brute_force.seconds / ours.seconds,
    }


def _brute_force(positions: Tensor, cells: Tensor) -> Tensor:
    """Four minima, since the compiler fuses those, while `topk` would store every distance."""
    count = positions.shape[1]
    dx, dy = (positions[:, None, :, axis] - cells[:, None, axis] for axis in range(2))
    ranks = (dx * dx + dy * dy) * count + torch.arange(count, dtype=dx.dtype, device=dx.device)
    best = [ranks.amin(2, keepdim=True)]
    for _ in range(3):
        best.append(torch.where(ranks > best[-1], ranks, 2**31 - 1).amin(2, keepdim=True))
    return torch.cat(best, 2) % count
