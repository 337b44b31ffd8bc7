"""The straight-through gradients of `gumbel`."""

import pytest
import torch

import gradients
import reference
from checks import assert_choices, assert_close, noise_for
from gradients import GRADIENT_BOUND, check_gumbel_gradients, differentiate, result_grads
from inputs import BF16, FP16, FP32, alibi, cases, qkv


@pytest.fixture
def compiled():
    yield torch.compile(gradients.gumbel, fullgraph=True)
    torch.compiler.reset()


def check_steep_and_cold(device, op):
    slopes = torch.tensor([1.0, 2.0, 4.0, 8.0], device=device)
    tensors = qkv(device, BF16, 256, batch=2, heads=4, dim=48)
    check_gumbel_gradients(*tensors, op=op, slopes=slopes, tau=0.1, seed=7)


def test_steep_slopes_and_a_low_tau(device):
    check_steep_and_cold(device, gradients.gumbel)


def test_steep_slopes_and_a_low_tau_compiled(device, compiled):
    check_steep_and_cold(device, compiled)


@cases(
    "dtype dim causal align",
    [(BF16, 48, False, "top_left"), (FP32, 24, True, "bottom_right")],
    wide=[
        (FP16, 64, True, "bottom_right"),
        (BF16, 128, False, "bottom_right"),
        (BF16, 256, True, "top_left"),
    ],
)
class TestWithSlopes:
    @pytest.fixture
    def check(self, device, dtype, dim, causal, align):
        def check(queries, keys, **options):
            tensors = qkv(device, dtype, queries, keys, batch=1, heads=4, key_heads=2, dim=dim)
            options = {"slopes": alibi(device, 4), "causal": causal, "align": align} | options
            check_gumbel_gradients(*tensors, **options)

        return check

    @pytest.mark.memcheck
    @pytest.mark.parametrize(("queries", "keys"), [(129, 270), (270, 65)])
    def test_lengths(self, check, queries, keys):
        check(queries, keys)

    @pytest.mark.parametrize("tau", [0.1, 0.5, 4.0])
    def test_tau(self, check, tau):
        check(150, 150, tau=tau)

    @pytest.mark.parametrize(("scale", "noise"), [(0.0, 1.0), (-0.1, -2.0), (0.1, 0.0)])
    def test_scale_and_noise(self, check, scale, noise):
        check(70, 150, scale=scale, noise=noise, tau=0.7)

    def test_keys_that_cannot_win_still_carry_gradient(self, check, device):
        """At a high tau, the softmax reaches much farther than any choice."""
        check(30, 700, slopes=torch.tensor([1.0, 2.0, 4.0, 8.0], device=device), tau=200.0)

    def test_zero_and_negative_slopes(self, check, device):
        check(70, 270, slopes=torch.tensor([0.0, -0.01, -0.1, 0.5], device=device))


@cases(
    "dtype dim value_dim causal",
    [(FP16, 128, 72, True)],
    wide=[(BF16, 64, 64, True), (BF16, 8, 8, False), (BF16, 192, 128, False), (FP32, 20, 7, False)],
)
def test_without_slopes(device, dtype, dim, value_dim, causal):
    tensors = qkv(device, dtype, 333, batch=1, dim=dim, value_dim=value_dim)
    for tau in (0.1, 1.0):
        check_gumbel_gradients(*tensors, causal=causal, tau=tau)


@pytest.mark.parametrize("key", [0, 63, 64, 575, 576, 699])
def test_a_far_key_that_matters_to_one_query(device, key):
    """It comes second, so only its weight says that its block of keys must meet that query."""
    q, k, v = qkv(device, BF16, 700, batch=1, heads=4, key_heads=2, dim=48)
    query, slopes = 319, torch.full((4,), 0.25, device=device)
    q[:, 3, query], q[..., 0], k[..., 0] = 0, 0, 0
    q[:, 3, query, 0], k[:, 1, key, 0] = 8, 8 * (abs(key - query) // 4 * 2 - 2)
    arguments = {"q": q, "k": k, "v": v, "slopes": slopes, "align": "top_left"}
    found = check_gumbel_gradients(**arguments, scale=1 / 128, noise=0.0, tau=0.5)
    assert found["k"][0, 1, key, 0] != 0


def test_one_key_that_every_query_takes(device):
    """Its gradient is the whole sum, and that of every other row of v is zero."""
    q, k, v = qkv(device, BF16, 600, 130, batch=1, heads=4, key_heads=1, dim=48)
    q[..., 0], k[..., 0], k[:, :, 129, 0] = 16, 0, 16
    slopes = torch.zeros(4, device=device)
    found = check_gumbel_gradients(q, k, v, slopes=slopes, align="top_left", tau=30.0)
    assert found["v"].any(-1).nonzero().tolist() == [[0, 0, 129]]


@pytest.mark.parametrize("key", [-32, 32])
@cases("dtype", [BF16], wide=[FP32])
def test_equal_scores_far_from_zero(device, dtype, key):
    """They are about 11,600, where float32 has steps of 1e-3. So no type does better than bf16."""
    q, k, v = qkv(device, dtype, 200, batch=1, dim=128)
    arguments = {"q": q.fill_(32), "k": k.fill_(key), "v": v}
    grads = result_grads(q, v, ["out"])
    (out, index), found = differentiate(gradients.gumbel, arguments | {"seed": 0}, grads)
    assert_choices(out, index, q, k, v, seed=0)

    def definition(**arguments):
        return [reference.gumbel(g=noise_for(q, k, 0), index=index, **arguments)]

    _, expected = differentiate(definition, arguments, grads, convert=reference.exact)
    for name in "kv":
        assert_close(found[name], expected[name], GRADIENT_BOUND[BF16])
    # With equal keys the gradient of q is zero, as a sum of terms of the size of those for k.
    assert reference.exact(found["q"]).norm() <= GRADIENT_BOUND[BF16] * expected["k"].norm()


@pytest.mark.parametrize("noise", [0.0, 1.0])
@cases("dtype", [BF16], wide=[FP32])
def test_a_tiny_tau_gives_finite_gradients(device, dtype, noise):
    """z / tau is so large that its rounding alone would overflow the exponential."""
    q, k, v = qkv(device, dtype, 150, batch=1)
    arguments = {"q": q, "k": k, "v": v, "noise": noise, "seed": 0}
    grads = result_grads(q, v, ["out"])
    _, found = differentiate(gradients.gumbel, arguments | {"tau": 1e-10}, grads)
    assert all(grad.isfinite().all() for grad in found.values())
    torch.testing.assert_close(found["v"], check_gumbel_gradients(**arguments, grads=grads)["v"])
