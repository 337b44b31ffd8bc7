"""The NVFP4 output of `decode`, against a reference quantiser."""

import pytest
import torch

import serving_reference
from inputs import BF16, FP16, FP32, cases, normal
from serving_checks import assert_nvfp4, cache, check_nvfp4, in_pages
from serving_reference import E4M3, block_scales, block_values, largest_in_blocks, unpack

USUAL_SCALE = 4 / (6 * 448)


def of_rows(device, rows):
    """Arguments for which out is exactly `rows`, [B, 16], in each of four blocks."""
    arguments = cache(device, [1] * len(rows), 1, heads=1, key_heads=1, dim=64)
    arguments["q"].zero_()
    arguments["v"][:, 0, 0] = rows.repeat(1, 4)
    return arguments


@pytest.mark.memcheck
@pytest.mark.parametrize("splits", [1, 3])
@pytest.mark.parametrize(
    "global_scale", [USUAL_SCALE, 1.0, 20.0, 1e-4], ids=["usual", "one", "subnormal", "saturating"]
)
def test_codes_and_scales(device, global_scale, splits):
    arguments = cache(device, [300, 0, 3, 70], 300, tokens=3, dim=64)
    check_nvfp4(arguments, global_scale, splits=splits)


@cases("dtype dim value_dim", [], wide=[(FP16, 72, 48), (BF16, 576, 512), (FP32, 24, 16)])
def test_with_pages_a_sink_and_a_tensor_for_the_scale(device, dtype, dim, value_dim):
    """Wider heads round their weights to 16 bits, so with one key they are exact."""
    lengths = [96, 9, 40] if dim <= 256 else [1, 1, 1]
    arguments = in_pages(cache(device, lengths, 96, dtype=dtype, dim=dim, value_dim=value_dim), 16)
    global_scale = torch.tensor(USUAL_SCALE, device=device)
    check_nvfp4(arguments, global_scale, sink=normal(device, FP32, 8) - 9)


def test_ties_go_to_the_even_code_and_the_even_channel_is_the_low_half(device):
    ties = torch.tensor([0.25, 0.75, 1.25, 1.75, 2.5, 3.5, 5, 6])
    rows = torch.cat([ties, -ties]) * torch.tensor([[1], [2**-9], [256]])
    codes, scales = check_nvfp4(of_rows(device, rows), 1.0, slack=0, splits=1)
    assert scales[:, 0, 0, 0].tolist() == [1, 2**-9, 256]
    assert codes[:, 0, 0, :4].tolist() == [[0x20, 0x42, 0x64, 0x76]] * 3


def test_every_scale_and_both_ends_of_their_range(device):
    """The first rows have a zero scale, and the last ones saturate."""
    largest = torch.cat([torch.tensor([1e-30, 2**-11]), E4M3, torch.tensor([480, 1e4, 1e30])])
    rows = largest[:, None] * torch.tensor([6, -4, 3, -2, 1, -0.5, 0, -1]).repeat(2)
    _, scales = check_nvfp4(of_rows(device, rows), 1.0, slack=0, splits=1)
    assert scales[:, 0, 0, 0].tolist() == [0, 0, *E4M3.tolist(), 448, 448, 448]


def test_the_reference_rounds_scales_as_pytorch_does():
    middles = (E4M3[1:] + E4M3[:-1]) / 2
    x = torch.cat([E4M3, middles, middles * 0.999, middles * 1.001])
    assert torch.equal(block_scales(6 * x, 1), x.to(torch.float8_e4m3fn).double())


def test_a_wrong_code_or_scale_is_noticed():
    def quantised(x):
        scales = block_scales(largest_in_blocks(x), USUAL_SCALE)
        values = block_values(x, scales, USUAL_SCALE)
        halves = serving_reference.nearest_code(values.abs(), serving_reference.E2M1)
        halves += 8 * (values < 0)
        codes = (halves[:, ::2] + 16 * halves[:, 1::2]).byte()
        assert torch.equal(unpack(codes), values)
        return codes, scales.to(torch.float8_e4m3fn)

    x = torch.randn(100, 64, dtype=torch.float64)
    codes, scales = quantised(x)
    assert_nvfp4(codes, scales, x, USUAL_SCALE)
    swapped = codes % 16 * 16 + codes // 16
    rounded_twice = quantised(x.bfloat16().double())
    for wrong in (swapped, scales), quantised(1.07 * x), rounded_twice:
        with pytest.raises(AssertionError):
            assert_nvfp4(*wrong, x, USUAL_SCALE)
