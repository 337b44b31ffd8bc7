"""`nearest4` gives exactly the table of brute force."""

import pytest
import torch

import attn_mlir
import sampling_reference
from inputs import LAYOUTS, cases, far_apart
from sampling_inputs import stored

LOW, HIGH = -(2**31), 2**31 - 1


def check(device, points, grid, *, cells=None, dtype=torch.int32):
    table = attn_mlir.nearest4(points.to(device, dtype), grid)
    assert (table.device.type, table.shape) == (device, (len(points), grid[0] * grid[1], 4))
    found = table.cpu() if cells is None else table.cpu()[:, cells]
    torch.testing.assert_close(found, sampling_reference.nearest4(points, grid, cells))
    return table


def every_cell(height, width):
    return torch.cartesian_prod(torch.arange(height), torch.arange(width)).flip(1)[None]


def scattered(count, grid, *, batch=2, margin=0):
    axes = [torch.randint(-margin, size + margin, (batch, count)) for size in grid[::-1]]
    return torch.stack(axes, -1)


def shuffled(points):
    return points[:, torch.randperm(points.shape[1])]


@pytest.mark.parametrize("side", [8, 16, 64])
def test_full_grids(device, side):
    """Four neighbours tie for three places, so the index decides in every cell."""
    points = every_cell(side, side)
    check(device, torch.cat([points, shuffled(points)]), (side, side))


@pytest.mark.memcheck
@pytest.mark.parametrize("margin", [0, 3, 100])
@pytest.mark.parametrize(
    ("count", "grid"),
    [
        (200, (32, 32)),
        (4, (32, 32)),
        (5, (9, 40)),
        (90, (37, 11)),
        (20, (1, 300)),
        (20, (300, 1)),
        (4, (1, 1)),
        (300, (1, 1)),
    ],
    ids=str,
)
def test_scattered_points(device, count, grid, margin):
    check(device, scattered(count, grid, margin=margin), grid)


@pytest.mark.parametrize(("places", "copies"), [(1, 4), (1, 300), (40, 2), (40, 3), (9, 50)])
def test_repeated_points(device, places, copies):
    check(device, shuffled(scattered(places, (16, 20)).repeat(1, copies, 1)), (16, 20))


@pytest.mark.parametrize("side", [1, 6])
def test_all_points_in_one_corner(device, side):
    corners = torch.tensor([[0, 0], [40 - side, 0], [0, 32 - side], [40 - side, 32 - side]])
    check(device, scattered(150, (side, side), batch=4) + corners[:, None], (32, 40))


@pytest.mark.parametrize("axis", [0, 1])
def test_points_on_two_opposite_edges(device, axis):
    """Either every line of bins is empty in its middle, or all lines in the middle are."""
    points = scattered(400, (21, 21))
    points[..., axis] = points[..., axis] % 2 * 20
    check(device, points, (21, 21))


def test_equal_distances_in_every_direction(device):
    """Twenty points lie 25 from the centre, some along an axis and some near a diagonal."""
    circle = every_cell(51, 51)
    circle = circle[(circle - 25).square().sum(-1) == 625][None]
    check(device, torch.cat([shuffled(circle) for _ in range(3)]), (51, 51))


def test_winners_past_65536(device):
    points = scattered(66_000, (8, 8), batch=1)
    points[:, :65_800] += 30
    assert check(device, points, (8, 8)).min() > 65_536


@pytest.mark.too_large_to_emulate
def test_a_full_grid_past_65536(device):
    """Brute force takes the first cells, the last and a sample of the rest."""
    cells = [
        *range(20),
        *range(-20 + 260 * 256, 260 * 256),
        *torch.randint(66_560, (100,)).tolist(),
    ]
    check(device, shuffled(every_cell(260, 256)), (260, 256), cells=cells)


@pytest.mark.memcheck
@pytest.mark.parametrize("on_grid", [0, 2, 30])
def test_points_up_to_the_ends_of_int32(device, on_grid):
    """Squared distances pass 2^63, and differ by less than float64 resolves."""
    ends = torch.tensor([LOW, LOW + 1, HIGH - 1, HIGH])
    corners = torch.cartesian_prod(ends, ends)
    beside = torch.tensor([0, 1, 2, 7])
    batches = [
        corners,
        torch.cartesian_prod(ends, beside),
        torch.cartesian_prod(beside, ends),
        LOW + torch.randint(3, (16, 2)),
        torch.randint(LOW, HIGH, (16, 2)),
        torch.randint(-70_000, 70_000, (16, 2)),
    ]
    points = torch.cat([torch.stack(batches), scattered(on_grid, (6, 9), batch=6)], 1)
    check(device, shuffled(points), (6, 9))


@cases("bits", [64], wide=[16])
def test_other_integers(device, bits):
    points = scattered(60, (12, 17), margin=5)
    points[0, :57] = torch.randint(-(2**15), 2**15, (57, 2))
    check(device, points, (12, 17), dtype=getattr(torch, f"int{bits}"))


def test_the_launch_never_changes_the_table(device, monkeypatch):
    """Runs differ in the number of blocks, and in the order of the emulator's warps."""
    points = scattered(300, (10, 12), batch=1)
    for batch in (1, 2, 7, 33):
        monkeypatch.setenv("ATTN_EMULATOR_SEED", str(batch))
        check(device, points.repeat(batch, 1, 1), (10, 12))


@pytest.mark.memcheck
def test_empty_batch(device):
    check(device, scattered(5, (3, 4), batch=0), (3, 4))


@pytest.mark.too_large_to_emulate
def test_batch_of_65536(device):
    check(device, scattered(6, (2, 3), batch=65_536), (2, 3))


@pytest.mark.usefixtures("takes_gigabytes")
def test_batch_stride_of_2_to_the_30(device):
    [points] = far_apart(scattered(50, (9, 12), batch=3).to(device, torch.int32))
    check(device, points, (9, 12))


@pytest.mark.memcheck
def test_layouts(device):
    points = scattered(50, (9, 12)).to(device, torch.int32)
    for store in LAYOUTS.values():
        check(device, stored(store, points), (9, 12))
    check(device, points[:1].expand(3, -1, -1), (9, 12))
