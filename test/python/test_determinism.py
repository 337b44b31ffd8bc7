"""The deterministic form of backward is right, and gives the same bits on every run."""

from functools import partial

import pytest
import torch

import gradients
from checks import assert_same_bits
from gradients import differentiate, result_grads
from inputs import (
    BF16,
    FP16,
    FP32,
    alibi,
    cases,
    dense_with_sums,
    normal,
    qkv,
    random_list,
)
from neighborhood_checks import GRID, INDEXED, grads_for
from neighborhood_inputs import clustered, image, listed, scattered

pytestmark = pytest.mark.parametrize("form", ["deterministic"], indirect=True)


@pytest.fixture
def check_repeats(form, monkeypatch):
    """Runs differ in the host's threads and in the order of the emulator's warps."""
    threads = torch.get_num_threads()

    def check(op, check_gradients, grads, **arguments):
        first = check_gradients(**arguments, grads=grads)
        for run in (2, 3):
            torch.set_num_threads(run)
            monkeypatch.setenv("ATTN_EMULATOR_SEED", str(run))
            _, again = differentiate(op, arguments, grads)
            for name in first:
                assert_same_bits(again[name], first[name])

    yield check
    torch.set_num_threads(threads)


@pytest.mark.memcheck
@pytest.mark.parametrize("bias_shape", [(270,), (4, 270, 1), (270, 270)], ids=str)
@cases("dtype", [BF16], wide=[FP16, FP32])
def test_dense(check_repeats, device, dtype, bias_shape):
    arguments = dense_with_sums(device, dtype, 270, 270, bias_shape)
    grads = result_grads(arguments["q"], arguments["v"])
    check_repeats(gradients.dense, gradients.check_dense_gradients, grads, **arguments)


def test_sums_that_cancel(check_repeats, device):
    """Rounding to bf16 hides the order of most sums. Keys with a large mean expose that of dq."""

    def first_run(grads, **arguments):
        return differentiate(gradients.dense, arguments, grads)[1]

    q, k, v = qkv(device, BF16, 700, batch=1, key_heads=1, dim=48)
    grads = result_grads(q, v, ["out"])
    check_repeats(gradients.dense, first_run, grads, q=q, k=k + 64, v=v, causal=True)


@pytest.mark.parametrize("through_out", [False, True], ids=["lse", "both"])
@pytest.mark.parametrize("magnitude", [0.0, 1e-20, 1e20])
@cases("dtype", [BF16], wide=[FP32])
def test_gradients_of_any_magnitude(check_repeats, device, dtype, magnitude, through_out):
    """Sums in fixed point must neither lose small gradients nor overflow on large ones."""
    arguments = dense_with_sums(device, dtype, 70, 50, (50,))
    dout, dlse = result_grads(arguments["q"], arguments["v"])
    grads = [magnitude * dout * through_out, magnitude * dlse]
    check_repeats(gradients.dense, gradients.check_dense_gradients, grads, **arguments)


@pytest.mark.memcheck
@cases("dtype", [BF16], wide=[FP32])
def test_skip_list(check_repeats, device, dtype):
    q, k, v = qkv(device, dtype, 270, 520, batch=1, key_heads=1)
    arguments = {"q": q, "k": k, "v": v, "read_list": random_list(q, k)}
    grads = result_grads(q, v)
    check_repeats(gradients.skip_list, gradients.check_skip_list_gradients, grads, **arguments)


@pytest.mark.parametrize(("length", "magnitude"), [(300, 1.0), (70, 1e-20), (70, 1e20)])
@cases("dtype", [BF16], wide=[FP32])
def test_gumbel(check_repeats, device, dtype, length, magnitude):
    q, k, v = qkv(device, dtype, length, batch=1, heads=4, key_heads=2, dim=48)
    arguments = {"q": q, "k": k, "v": v, "slopes": alibi(device, 4), "tau": 0.5, "seed": 3}
    grads = [magnitude * normal(device, dtype, *q.shape)]
    check_repeats(gradients.gumbel, gradients.check_gumbel_gradients, grads, **arguments)


@pytest.mark.memcheck
@pytest.mark.parametrize(
    ("family", "make"),
    [
        (GRID, image),
        (INDEXED, partial(listed, make_members=clustered)),
        (INDEXED, partial(listed, make_members=scattered)),
    ],
    ids=["grid", "clustered", "scattered"],
)
def test_neighborhoods(check_repeats, device, family, make):
    def check(grads, **arguments):
        return family.check(arguments, grads)

    arguments = make(device, key_heads=1)
    check_repeats(family.op, check, grads_for(arguments), **arguments)


@pytest.mark.wide
@pytest.mark.too_large_to_emulate
@cases("dim", [64, 128, 256])
def test_more_tiles_than_multiprocessors(check_repeats, device, dim):
    q, k, v = qkv(device, BF16, 1100, batch=1, heads=16, key_heads=4, dim=dim)
    grads = result_grads(q, v, ["out"])
    arguments = {"q": q, "k": k, "v": v, "causal": True}
    check_repeats(gradients.dense, gradients.check_dense_gradients, grads, **arguments)
