"""`deformable` and its three gradients, against `grid_sample` in float64."""

import itertools

import pytest
import torch

import attn_mlir
from checks import assert_same_bits
from inputs import BF16, FP16, FP32, LAYOUTS, cases
from sampling_checks import DEFORMABLE, assert_right
from sampling_inputs import PYRAMID, make_hostile, maps, out_grad, with_tensors

check = DEFORMABLE.check

_USUAL = [
    (BF16, 32, FP32, "default"),
    (FP32, 24, FP32, "default"),
    (FP16, 30, FP16, "default"),
    (BF16, 71, BF16, "deterministic"),
    (FP16, 256, FP32, "default"),
    (FP32, 1, FP32, "default"),
]
_ALL = itertools.product(
    [BF16, FP16, FP32], [1, 8, 24, 30, 32, 64, 71, 256], [FP32], ["default", "deterministic"]
)


@cases("dtype channels sample_dtype form", _USUAL, wide=[row for row in _ALL if row not in _USUAL])
def test_types_and_channels(device, dtype, channels, sample_dtype, form):
    check(maps(device, dtype, channels, sample_dtype=sample_dtype))


@cases("dtype narrow", [], wide=[(BF16, "weights"), (FP16, "locations")])
def test_locations_and_weights_of_different_types(device, dtype, narrow):
    arguments = maps(device, dtype)
    check(arguments | {narrow: arguments[narrow].to(dtype)})


@pytest.mark.parametrize("levels", range(1, 6))
def test_levels_and_points(device, levels):
    for points in range(1, 9):
        arguments = maps(device, FP32, shapes=PYRAMID[:levels], points=points, queries=7, heads=2)
        check(with_tensors(arguments))


@pytest.mark.memcheck
@pytest.mark.parametrize(("queries", "heads"), [(1, 1), (257, 1), (33, 8), (2, 19)])
def test_queries_and_heads(device, queries, heads):
    check(maps(device, queries=queries, heads=heads))


@pytest.mark.memcheck
@pytest.mark.parametrize("heads", [4, 16])
def test_heads_that_share_a_cache_line(device, heads):
    """Eight of these fill one, and a block takes them together only if none is left over."""
    check(maps(device, FP32, 1, queries=17, heads=heads))


@pytest.mark.too_large_to_emulate
@cases("dtype channels", [(FP32, 32)], wide=[(FP16, 32)])
def test_maps_of_a_detector(device, dtype, channels):
    """These locations use every bit. Their own gradient, which has jumps, is left out."""
    shapes = [(100, 167), (50, 84), (25, 42), (13, 21)]
    arguments = maps(device, dtype, channels, shapes=shapes, batch=1, queries=300, heads=2)
    arguments = with_tensors(arguments)
    arguments["locations"] = torch.rand(arguments["locations"].shape).to(device)
    check(arguments, constant=["locations"])


def test_centres_and_edges_of_pixels(device):
    """At a centre, the gradient is that towards the next pixel. The sweep leaves on every side."""
    steps = torch.cartesian_prod(torch.arange(-3, 20) / 16, torch.arange(-3, 12) / 8)
    arguments = maps(device, FP32, shapes=[(4, 8)], points=1, batch=1, queries=len(steps), heads=1)
    arguments["locations"] = steps.view(1, -1, 1, 1, 1, 2).to(device)
    check(with_tensors(arguments))


@pytest.mark.parametrize("variable", DEFORMABLE.variables)
def test_one_gradient_alone(device, variable):
    check(maps(device), constant=set(DEFORMABLE.variables) - {variable})


@cases("dtype index_bits", [(FP32, 64)], wide=[(BF16, 32)])
def test_levels_with_gaps_overlaps_and_in_any_order(device, dtype, index_bits):
    arguments = with_tensors(maps(device, dtype), getattr(torch, f"int{index_bits}"))
    for level_start in ([0, 117, 152], [47, 12, 0], [3, 129, 3]):
        arguments["level_start"].copy_(torch.tensor(level_start))
        check(arguments)


@cases("bits", [64], wide=[32])
def test_shapes_as_a_tensor_change_no_bit(device, bits):
    arguments = maps(device)
    shapes = torch.tensor(arguments["shapes"], dtype=getattr(torch, f"int{bits}"), device=device)
    out = attn_mlir.deformable(**arguments | {"shapes": shapes})
    assert_same_bits(out, check(arguments)[0])


@pytest.mark.memcheck
@cases(
    "sampling form",
    [("bilinear", "default"), ("discrete", "default")],
    wide=[("bilinear", "deterministic"), ("discrete", "deterministic")],
)
def test_points_per_level(device, sampling, form):
    for points in ([3, 6, 3], [1, 1, 1], [8, 1, 2]):
        arguments = maps(device, points=points, queries=37) | {"sampling": sampling}
        check(arguments)
        make_hostile(arguments["locations"])
        check(arguments)


def test_discrete_sampling_at_the_borders_between_pixels(device):
    """Each result is one row of the values, bit for bit."""
    steps = torch.cartesian_prod(torch.arange(-5, 20) / 16, torch.arange(-5, 12) / 8)
    shapes = [(4, 8), (1, 1), (1, 1)]
    arguments = maps(device, shapes=shapes, points=[1, 1, 1], batch=1, queries=len(steps), heads=1)
    arguments["locations"][0, :, 0, 0] = steps.to(device)
    arguments["weights"][...] = torch.tensor([1, 0, 0])
    arguments["sampling"] = "discrete"
    out, grads = check(arguments)
    assert torch.equal(out.cpu().double(), DEFORMABLE.definition(**arguments))
    assert not grads["locations"].any()


@cases("dtype", [], wide=[BF16, FP32])
def test_discrete_sampling_with_equal_points(device, dtype):
    check(with_tensors(maps(device, dtype)) | {"sampling": "discrete"})


@pytest.mark.memcheck
@cases(
    "dtype channels sample_dtype form",
    [
        (BF16, 32, FP32, "default"),
        (BF16, 32, FP32, "deterministic"),
        (BF16, 71, BF16, "deterministic"),
        (FP16, 30, FP16, "default"),
        (FP32, 24, FP32, "default"),
    ],
)
def test_hostile_locations_add_nothing(device, dtype, channels, sample_dtype, form):
    arguments = maps(device, dtype, channels, sample_dtype=sample_dtype)
    make_hostile(arguments["locations"])
    _, grads = check(arguments)
    hostile = ~(arguments["locations"].abs() < 2).all(-1)
    assert not grads["locations"][hostile].any()
    assert not grads["weights"][hostile].any()


def test_a_map_of_nan_that_every_location_misses(device):
    arguments = maps(device)
    arguments["value"].fill_(torch.nan)
    arguments["locations"] += 2
    out, grads = DEFORMABLE.found(arguments, out_grad(arguments))
    assert not any(x.any() for x in (out, *grads.values()))


def test_no_rows_at_all(device):
    arguments = with_tensors(maps(device, FP32))
    arguments["value"] = arguments["value"][:, :0]
    out, grads = DEFORMABLE.found(arguments, out_grad(arguments))
    assert grads["value"].shape == arguments["value"].shape
    assert not any(x.any() for x in (out, *grads.values()))


@pytest.mark.memcheck
@cases(
    "dtype index_bits form",
    [(FP32, 64, "default"), (BF16, 32, "deterministic")],
    wide=[(FP32, 64, "deterministic"), (BF16, 32, "default")],
)
def test_garbage_in_shapes_and_level_start(device, dtype, index_bits, form):
    """The values lie amid NaN, so that a read next to them shows. The last level stays sound."""
    index_dtype = getattr(torch, f"int{index_bits}")
    arguments = with_tensors(maps(device, dtype, queries=5), index_dtype)
    arguments["value"] = LAYOUTS["aligned_margins"](arguments["value"])
    dout = out_grad(arguments)
    _, sound = check(arguments, dout)

    limits = torch.iinfo(index_dtype)
    garbage = [0, 1, -1, -7, 5, 163, 164, 46_341, 65_536, 2**31 - 1, limits.min, limits.max]
    garbage = torch.tensor(garbage, dtype=index_dtype)
    for _ in range(25):
        arguments["shapes"][:2] = garbage[torch.randint(len(garbage), (2, 2))]
        arguments["level_start"][:2] = garbage[torch.randint(len(garbage), (2,))]
        out, grads = DEFORMABLE.found(arguments, dout)
        assert all(x.isfinite().all() for x in (out, *grads.values()))
        for name in ("locations", "weights"):
            assert_same_bits(grads[name][:, :, :, 2], sound[name][:, :, :, 2])


@pytest.mark.memcheck
def test_garbage_in_shapes_that_are_summed(device):
    """Without `level_start`, each level's first row comes from the garbage before it."""
    arguments = maps(device, queries=5)
    for size in (0, -3, 1000, 65_536, 2**31 - 1, 2**32 + 5, 2**63 - 1, -(2**63)):
        shapes = torch.tensor([(size, size), (size, 7), (3, 4)], device=device)
        out, grads = DEFORMABLE.found(arguments | {"shapes": shapes}, out_grad(arguments))
        assert all(x.isfinite().all() for x in (out, *grads.values()))


@pytest.mark.gpu
@cases("form", ["default", "deterministic"])
def test_a_cuda_graph_reads_the_shapes_anew(form):
    arguments = with_tensors(maps("cuda"))
    dout = out_grad(arguments)
    DEFORMABLE.found(arguments, dout)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = DEFORMABLE.found(arguments, dout)

    for name, x in with_tensors(maps("cuda", shapes=[(4, 3), (13, 9), (7, 5)])).items():
        arguments[name].copy_(x)
    graph.replay()
    assert_right(results, DEFORMABLE.expected(arguments, dout), arguments)
