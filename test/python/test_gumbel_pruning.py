"""`gumbel` leaves out keys that cannot win. That changes no index."""

import pytest
import torch

import attn_mlir
import generator
from checks import check_gumbel, noise_for
from inputs import BF16, FP16, FP32, cases, qkv, small_integers

SLOPES = [64.0, 1.0, 0.125, 0.0, -0.125]

each_kernel = cases(
    "dtype causal align",
    [(BF16, False, "top_left"), (BF16, True, "bottom_right")],
    wide=[(FP16, False, "bottom_right"), (FP16, True, "top_left"), (FP32, False, "bottom_right")],
)


@pytest.fixture
def make(device, dtype, causal, align):
    """q, k, v and the options, for one head of each slope."""

    def make(queries, keys, slopes, **sizes):
        sizes = {"batch": 1, "heads": len(slopes), "dim": 64 if causal else 48} | sizes
        slopes = torch.tensor(slopes, device=device)
        slopes = slopes.repeat(sizes["batch"], 1) if causal else slopes
        options = {"slopes": slopes, "causal": causal, "align": align}
        return *qkv(device, dtype, queries, keys, **sizes), options

    return make


@pytest.mark.parametrize(("queries", "keys"), [(600, 600), (30, 2500), (2500, 30)])
@each_kernel
def test_slopes_of_every_kind(make, queries, keys):
    """With many more queries than keys, most stand far from any key."""
    q, k, v, options = make(queries, keys, SLOPES)
    q, k = small_integers(q, channels=8), small_integers(k, channels=8)
    check_gumbel(q, k, v, scale=-0.5, noise=0.0, exactly=True, **options)
    check_gumbel(q, k, v, scale=0.5, **options)


@pytest.mark.parametrize("noise", [1.0, -8.0])
@each_kernel
def test_same_indices_as_without_pruning(make, noise):
    """Huge channels that meet only zeros change no product, but spoil any bound from norms."""
    q, k, v, options = make(700, 700, [4.0, 0.5, 0.25], key_heads=1)
    options |= {"noise": noise, "seed": 1, "return_index": True}
    q[..., :2] = k[..., :2] = 0
    _, pruned = attn_mlir.gumbel(q, k, v, **options)
    q[..., 0] = k[..., 1] = 2**14
    _, whole = attn_mlir.gumbel(q, k, v, **options)
    assert torch.equal(pruned, whole)


@pytest.mark.parametrize("sign", [1, -1])
@each_kernel
def test_a_far_key_that_only_just_wins(make, sign):
    """Two keys have the largest product that the norms allow, and all others the smallest.

    They lead by 96, so they win up to 96 / slope keys away. They lie on either side of the edge of
    a tile, and the farthest queries to choose them lie at such edges too.
    """
    q, k, v, options = make(900, 900, [0.25, 0.5], key_heads=1)
    q[...], k[...] = 0, 0
    q[..., :48], k[..., :48], k[:, :, 383:385, :48] = 1, -sign, sign
    _, index = check_gumbel(q, k, v, scale=float(sign), noise=0.0, exactly=True, **options)
    assert index[0, 0, 768:770].tolist() == [384, 769]


@cases("dtype causal align", [(BF16, False, "top_left")])
def test_a_key_at_the_edge_of_a_tile_that_one_row_wants(make):
    """The first query finds its own key first, and the winner leads by half a step of the slope.

    Key 960 starts a tile, and under the rising slope the last key ends one.
    """
    q, k, v, options = make(1000, 1000, [2.0**-5, -(2.0**-5)])
    q[...], k[...] = 0, 0
    q[0, 0, 0, :2] = q[0, 1, :, :2] = 1
    k[0, 0, 960, :2] = k.new_tensor([30, 1 / 64])
    k[0, 1, 0, :2] = k.new_tensor([31, 13 / 64])
    _, index = check_gumbel(q, k, v, scale=1.0, noise=0.0, exactly=True, **options)
    assert index[0, :, 0].tolist() == [960, 999]


@each_kernel
def test_norms_differ_between_heads_batches_and_rows(make):
    """Two heads each have one long key, and a third has one long query."""
    q, k, v, options = make(600, 600, [1.0, 1.0], batch=2)
    q, k = small_integers(q, channels=8), small_integers(k, channels=8)
    k[1, 0, -1] *= 512
    k[1, 1, 0] *= 512
    q[0, 1, -1] *= 4096
    _, index = check_gumbel(q, k, v, scale=1.0, noise=0.0, exactly=True, **options)
    assert (index[1, 1, 400:] == 0).any()


@pytest.mark.parametrize(
    ("q_unit", "k_unit", "scale", "slope"),
    [
        (2.0**55, 2.0**55, 1.0, 2.0**104),
        (2.0**70, 1.0, 2.0**-70, 2.0**-6),
        (1.0, 2.0**-80, 2.0**80, 2.0**-6),
        (1.0, 1.0, 1.0, 2.0**-100),
        (1.0, 1.0, 1.0, 2.0**100),
    ],
    ids=["huge", "squares_overflow", "squares_underflow", "window_overflows", "steepest"],
)
@cases("dtype causal align", [(BF16, False, "top_left")], wide=[(FP32, False, "bottom_right")])
def test_extreme_magnitudes(make, q_unit, k_unit, scale, slope):
    """The products, and every z, are well within the range of float32."""
    q, k, v, options = make(500, 500, [slope])
    q, k = small_integers(q, channels=8) * q_unit, small_integers(k, channels=8) * k_unit
    check_gumbel(q, k, v, scale=scale, noise=0.0, **options)


@pytest.mark.parametrize("noise", [1.0, 40.0])
@cases("dtype causal align", [(BF16, False, "top_left")], wide=[(FP32, False, "top_left")])
def test_a_far_key_that_wins_by_the_largest_noise(make, noise):
    seed, query, key = generator.SMALLEST_BITS
    q, k, v, options = make(query + 1, 1024, [0.0])
    g = noise_for(q, k, seed)[0, 0, query].cpu().double()
    break_even = ((g[key] - g[:key]) / (key - torch.arange(key))).min().item()

    for factor, wins in [(0.999, True), (1.001, False)]:
        options["slopes"].fill_(factor * break_even * noise)
        _, index = check_gumbel(q, k, v, scale=0.0, noise=noise, seed=seed, **options)
        assert (index[0, 0, query] == key) == wins
