"""AFFMAE's interface to `nearest4` and `deformable_points`, against their references."""

import pytest
import torch

import sampling_reference
from attn_mlir.compat import affmae
from calls import deterministic
from checks import assert_same_bits
from inputs import FP32
from sampling_checks import POINTS, emulated_once
from sampling_inputs import cloud, out_grad

pytestmark = emulated_once


def adapter(**options):
    def op(query_pos, key_pos, offsets, logits, values, tau, grid, nearest=None):
        tensors = query_pos, key_pos, offsets, logits, values
        return affmae.deform_point_attn(*tensors, tau, nearest, *grid, **options)

    return POINTS._replace(op=op)


def test_dense_top4_knn(device):
    coords = torch.randint(64, (1, 150, 2), dtype=torch.int32)
    for sizes, grid in [({}, (64, 64)), ({"H": 5, "W": 9}, (5, 9))]:
        table = affmae.dense_top4_knn(coords.to(device), **sizes)
        assert torch.equal(table.cpu().int(), sampling_reference.nearest4(coords, grid))


def test_clamp_to_grid(device):
    points = torch.tensor([[[0.5, 1.5], [2.5, 3.6], [-3.0, 99.0], [99.0, -0.4]]], device=device)
    assert affmae.clamp_to_grid(points, 5, 9).tolist() == [[[0, 2], [2, 4], [0, 4], [8, 0]]]


def test_the_atomic_backend(device):
    adapter(backend="atomic").check(cloud(device, FP32, 24))


@pytest.mark.parametrize("options", [{}, {"backend": "csr_cached"}], ids=["default", "csr_cached"])
def test_the_other_backends_are_deterministic(device, options):
    arguments = cloud(device, FP32, 24, queries=70)
    dout = out_grad(arguments)
    _, grads = adapter(**options).check(arguments, dout)
    with deterministic():
        for name, grad in POINTS.found(arguments, dout)[1].items():
            assert_same_bits(grads[name], grad)


def test_a_table_of_uint16(device):
    """Half of these keys would be negative as int16."""
    arguments = cloud(device, FP32, 24, keys=2**16, batch=1, heads=1)
    nearest = torch.randint(2**16, (1, 70, 4)).to(torch.uint16).to(device)
    adapter(backend="atomic").check(arguments | {"nearest": nearest})
