"""Each op once or twice on sm_100a in the emulator. ATTN_TEST_WIDE=1 runs all the tests there."""

import pytest
import torch

import attn_mlir
import sampling_reference
from checks import check_dense, check_gumbel, check_merge, check_skip_list
from gradients import check_dense_gradients
from inputs import BF16, FP16, all_options, patchy_qkv, qkv, random_list
from neighborhood_checks import GRID, INDEXED
from places import SM_100A_EMULATED
from sampling_checks import DEFORMABLE, POINTS
from serving_checks import cache, check_decode, check_varlen, in_pages, packed

pytestmark = pytest.mark.parametrize("device", [SM_100A_EMULATED], indirect=True)


def test_dense(device):
    check_dense_gradients(*qkv(device, BF16, 300, 700, batch=1))


def test_dense_with_every_option(device):
    q, k, v = qkv(device, FP16, 270, 333, batch=1, key_heads=1, dim=72)
    check_dense(q, k, v, **all_options(q, k))


def test_varlen(device):
    check_varlen(packed(device, [130, 0, 40], [70, 9, 300], dim=64))


def test_decode(device):
    check_decode(in_pages(cache(device, [384, 0, 65], 384, tokens=3), 48), splits=2)


def test_skip_list(device):
    q, k, v = patchy_qkv(device, BF16, 300, 900, batch=1)
    check_skip_list(q, k, v, random_list(q, k), must_drop=True)


def test_gumbel(device):
    check_gumbel(*qkv(device, BF16, 300, batch=1, dim=64), causal=True)


@pytest.mark.parametrize(
    "family", [GRID, INDEXED, DEFORMABLE, POINTS], ids=["grid", "indexed", "maps", "points"]
)
def test_neighborhood_and_deformable(device, family):
    family.check(family.make(device))


def test_merge(device):
    check_merge(qkv(device, BF16, 70), list(torch.randn(3, 2, 2, 70)))


def test_nearest4(device):
    points, grid = torch.randint(-2, 12, (2, 50, 2), device=device), (7, 10)
    assert torch.equal(attn_mlir.nearest4(points, grid), sampling_reference.nearest4(points, grid))
