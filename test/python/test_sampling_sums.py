"""How backward sums the taps of a row: atomically, or in the same way on every run."""

import pytest
import torch

from calls import deterministic
from checks import assert_close, assert_same_bits
from gradients import GRADIENT_BOUND
from inputs import BF16, FP16, FP32, cases
from reference import exact
from sampling_checks import DEFORMABLE, POINTS, each_sampler, emulated_once
from sampling_inputs import cloud, maps, out_grad, values_in

pytestmark = emulated_once

each_form = cases("form", ["default", "deterministic"])


@each_sampler
@cases("dtype channels", [(BF16, 32), (FP32, 24)], wide=[(FP16, 64)])
def test_the_forms_agree(device, sampler, dtype, channels):
    arguments = sampler.make(device, dtype, channels, queries=70)
    dout = out_grad(arguments)
    out, grads = sampler.check(arguments, dout)
    with deterministic():
        same_out, repeatable = sampler.check(arguments, dout)
    assert_same_bits(same_out, out)
    for name, grad in grads.items():
        assert_close(repeatable[name], exact(grad), GRADIENT_BOUND[dtype], exact_zeros=False)


@pytest.mark.memcheck
@pytest.mark.parametrize("magnitude", [1.0, 0.0, 1e-20, 1e20])
@each_sampler
@cases("dtype channels form", [(FP32, 24, "deterministic")], wide=[(BF16, 32, "deterministic")])
def test_every_run_gives_the_same_bits(
    device, sampler, dtype, channels, form, magnitude, monkeypatch
):
    """Sums in fixed point must neither lose small gradients nor overflow on large ones."""
    arguments = sampler.make(device, dtype, channels, queries=150, batch=1, heads=2)
    dout = magnitude * out_grad(arguments)
    _, first = sampler.check(arguments, dout)
    for run in (2, 3):
        monkeypatch.setenv("ATTN_EMULATOR_SEED", str(run))
        for name, grad in sampler.found(arguments, dout)[1].items():
            assert_same_bits(grad, first[name])


@pytest.mark.parametrize("magnitude", [1e-20, 1e20])
@each_form
def test_weights_of_any_magnitude(device, form, magnitude):
    arguments = maps(device)
    arguments["weights"] *= magnitude
    DEFORMABLE.check(arguments)


@pytest.mark.parametrize("outlier", [torch.inf, torch.nan, 1e20])
@each_sampler
@each_form
def test_an_outlier_reaches_only_the_rows_of_its_query(device, sampler, form, outlier):
    """Loss scaling looks for an overflow in the gradients, so no sum may hide one."""
    arguments = sampler.make(device)
    dout = out_grad(arguments)
    expected = values_in(sampler.expected(arguments, dout)[1])
    marked = torch.zeros_like(dout)
    marked[1, 5, 2] = 1
    touched = sampler.rows_read(arguments, marked)

    dout[1, 5, 2, 7] = outlier
    found = values_in(sampler.found(arguments, dout)[1]).cpu()
    assert torch.equal(~(found[..., 7].abs() < 1e6), touched)
    assert (found[touched][:, 7].isfinite() == (outlier == 1e20)).all()
    assert_close(found[~touched], expected[~touched], GRADIENT_BOUND[BF16])


@cases(
    "dtype channels sample_dtype form",
    [(BF16, 32, FP32, "default"), (BF16, 32, FP32, "deterministic"), (FP16, 30, FP16, "default")],
    wide=[(FP16, 30, FP16, "deterministic")],
)
def test_thousands_of_taps_on_one_pixel(device, dtype, channels, sample_dtype, form):
    """The terms have one sign, so a sum in 16 bits would stop growing."""
    sizes = {
        "shapes": [(3, 5), (1, 2), (2, 1)],
        "points": 8,
        "batch": 1,
        "queries": 500,
        "heads": 1,
    }
    arguments = maps(device, dtype, channels, sample_dtype=sample_dtype, **sizes)
    arguments["locations"] = 0.5 + arguments["locations"] / 16
    arguments["weights"].abs_()
    DEFORMABLE.check(arguments, out_grad(arguments).abs())


@each_form
def test_thousands_of_taps_on_each_of_four_keys(device, form):
    arguments = cloud(device, keys=4, batch=1, queries=1000, heads=1)
    POINTS.check(arguments, out_grad(arguments).abs())


@pytest.mark.memcheck
@each_form
def test_rows_that_share_a_bucket(device, form):
    """A block sorts by the row modulo 4,096, which is the same for a pixel on either level."""
    arguments = maps(device, shapes=[(64, 64)] * 2, points=2, batch=1, queries=300, heads=1)
    arguments["locations"] = 0.5 + arguments["locations"] / 16
    DEFORMABLE.check(arguments)


@pytest.mark.wide
@pytest.mark.too_large_to_emulate
@each_sampler
@each_form
def test_more_blocks_than_multiprocessors(device, sampler, form):
    sampler.check(sampler.make(device, FP16, queries=3000, heads=8))
