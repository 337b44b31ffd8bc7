"""The gradients of `dense`, over types, sizes and options."""

import math

import pytest
import torch

from gradients import check_dense_gradients, result_grads
from inputs import (
    BF16,
    FP16,
    FP32,
    alibi,
    all_options,
    broadcast_shapes,
    cases,
    coin_flips,
    each_alignment,
    normal,
    plant,
    qkv,
)

RAGGED = [(1, 300), (300, 1), (129, 383), (385, 65), (256, 256)]

each_plain_kernel = cases(
    "dtype form",
    [(BF16, "default"), (FP32, "default")],
    wide=[(FP16, "default"), (BF16, "deterministic"), (FP32, "deterministic")],
)


@pytest.mark.parametrize(("queries", "keys"), RAGGED)
@each_plain_kernel
def test_lengths(device, dtype, form, queries, keys):
    check_dense_gradients(*qkv(device, dtype, queries, keys, batch=1))


@pytest.mark.parametrize(("heads", "key_heads"), [(1, 1), (4, 1), (6, 2)])
@each_plain_kernel
def test_heads(device, dtype, form, heads, key_heads):
    check_dense_gradients(*qkv(device, dtype, 150, heads=heads, key_heads=key_heads))


@pytest.mark.parametrize("scale", [0.0, -0.1, 0.03])
@each_plain_kernel
def test_scale(device, dtype, form, scale):
    check_dense_gradients(*qkv(device, dtype, 200, batch=1), scale=scale)


@each_plain_kernel
def test_through_lse_alone(device, dtype, form):
    q, k, v = qkv(device, dtype, 200, batch=1)
    check_dense_gradients(q, k, v, grads=result_grads(q, v, ["lse"]))


@pytest.mark.parametrize("constant", ["q", "kv", "qk"])
def test_some_inputs_want_no_gradient(device, constant):
    check_dense_gradients(*qkv(device, BF16, 70, batch=1), constant=list(constant))


@pytest.mark.parametrize("rise", [30.0, -30.0])
@each_plain_kernel
def test_weights_of_very_different_sizes(device, dtype, form, rise):
    """The channel that holds the levels would magnify the rounding in dq, which is left out."""
    q, k, v = qkv(device, dtype, 130, 500, batch=1)
    ramp = torch.linspace(0, rise, 500)[None]
    plant(q, k, ramp - ramp.max(), rows=130, columns=1)
    check_dense_gradients(q, k, v, constant=["q"])


@cases(
    "dtype dim value_dim causal form",
    [
        (FP16, 8, 8, False, "default"),
        (BF16, 48, 48, True, "deterministic"),
        (FP16, 72, 72, True, "default"),
        (BF16, 192, 128, False, "default"),
        (FP16, 256, 256, True, "default"),
    ],
    wide=[
        *(
            (BF16, dim, dim, causal, "default")
            for dim in (64, 128, 256)
            for causal in (False, True)
        ),
        *((FP16, dim, dim, True, "deterministic") for dim in (64, 80, 128, 256)),
        (BF16, 192, 128, True, "deterministic"),
        (BF16, 20, 100, True, "default"),
        (BF16, 40, 255, False, "default"),
        (FP32, 72, 40, True, "default"),
        (FP32, 256, 256, False, "deterministic"),
    ],
)
def test_head_sizes(device, dtype, dim, value_dim, causal, form):
    """Through out alone, as in training."""
    for length in (127, 333):
        q, k, v = qkv(device, dtype, length, batch=1, key_heads=1, dim=dim, value_dim=value_dim)
        check_dense_gradients(q, k, v, causal=causal, grads=result_grads(q, v, ["out"]))


@pytest.mark.wide
@each_alignment
@cases("dtype", [BF16, FP32])
def test_causal_with_unequal_lengths(device, dtype, align):
    for queries, keys in RAGGED:
        check_dense_gradients(*qkv(device, dtype, queries, keys, batch=1), causal=True, align=align)


@cases("align", ["top_left"], wide=["bottom_right"])
@pytest.mark.parametrize("window", [(0, 0), (17, 40), (127, 128), (2**31 - 1, 2**40)], ids=str)
def test_window(device, window, align):
    """Whole tiles of queries see nothing, and whole tiles of keys are seen by no query."""
    for queries, keys in [(150, 520), (520, 150)]:
        tensors = qkv(device, BF16, queries, keys, batch=1, key_heads=1, dim=64)
        check_dense_gradients(*tensors, window=window, align=align)


@pytest.mark.parametrize("shape", [*broadcast_shapes(2, 3, 130, 200), (3, 1, 1)], ids=str)
@cases(
    "dtype bias_dtype form",
    [(BF16, BF16, "default")],
    wide=[(FP16, FP32, "default"), (FP16, FP16, "deterministic"), (FP32, FP32, "default")],
)
def test_bias(device, dtype, bias_dtype, form, shape):
    tensors = qkv(device, dtype, 130, 200, heads=3, key_heads=1)
    check_dense_gradients(*tensors, bias=normal(device, bias_dtype, *shape))


def test_bias_of_minus_infinity_hides_keys(device):
    bias = normal(device, BF16, 200, 333)
    bias[:100, :260] = bias[150] = bias[160:, 5:] = -math.inf
    found = check_dense_gradients(*qkv(device, BF16, 200, 333, batch=1), bias=bias)
    assert not found["bias"][bias == -math.inf].any()


@pytest.mark.wide
@pytest.mark.parametrize(
    "name", ["bias", "mask", "slopes", "softcap", "sink", "left", "right"], ids=str
)
@cases("dtype", [BF16, FP32])
def test_each_option_alone(device, dtype, name):
    """Through out alone. The bias is a constant here."""
    q, k, v = qkv(device, dtype, 200, batch=1, heads=8, key_heads=2)
    option = {
        "bias": {"bias": normal(device, dtype, 200, 200), "constant": ["bias"]},
        "mask": {"mask": coin_flips(device, 8, 200, 200)},
        "slopes": {"slopes": alibi(device, 8)},
        "softcap": {"softcap": 0.5},
        "sink": {"sink": 5 + normal(device, FP32, 8)},
        "left": {"window": (70, None)},
        "right": {"window": (None, 70)},
    }[name]
    check_dense_gradients(q, k, v, grads=result_grads(q, v, ["out"]), **option)


@cases(
    "dtype dim form",
    [(BF16, 128, "default"), (FP32, 24, "default")],
    wide=[(FP16, 64, "default"), (BF16, 256, "default"), (BF16, 256, "deterministic")],
)
class TestAllOptionsTogether:
    @pytest.fixture
    def check(self, device, dtype, dim, form):
        def check(queries, keys, **changes):
            q, k, v = qkv(device, dtype, queries, keys, heads=4, key_heads=2, dim=dim)
            options = all_options(q, k) | {"dropout": 0.2, "seed": 5}
            return check_dense_gradients(q, k, v, **options | changes)

        return check

    @pytest.mark.memcheck
    @pytest.mark.parametrize(("queries", "keys"), [(130, 333), (270, 130)])
    def test_lengths(self, check, queries, keys):
        """With more queries than keys, the first rows see only the sink."""
        check(queries, keys)

    @pytest.mark.parametrize(("scale", "softcap"), [(0.0, 4.0), (-0.1, 0.5), (0.1, 50.0)])
    def test_scale_and_softcap(self, check, scale, softcap):
        check(70, 70, scale=scale, softcap=softcap)

    def test_extreme_sinks(self, check, device):
        sink = torch.tensor([-200.0, 0.0, 200.0, -math.inf], device=device).repeat(2, 1)
        check(70, 50, sink=sink)


@pytest.mark.too_large_to_emulate
@cases("dim form", [(128, "default")], wide=[(64, "default"), (128, "deterministic")])
def test_more_tiles_than_multiprocessors(device, dim, form):
    check_dense_gradients(*qkv(device, BF16, 130, batch=5, heads=32, key_heads=16, dim=dim))


@pytest.mark.parametrize(("queries", "keys"), [(20, 9000), (9000, 20)])
def test_long_sums(device, queries, keys):
    """Sums in 16 bits would lose what each further tile adds."""
    check_dense_gradients(*qkv(device, BF16, queries, keys, batch=1, heads=1))


@pytest.mark.parametrize("form", ["default", "deterministic"], indirect=True)
@pytest.mark.parametrize(
    ("keys", "options"),
    [(77, {}), (700, {"causal": True, "align": "top_left"})],
    ids=["cross", "causal"],
)
def test_blocks_share_the_steps_of_a_few_keys(device, form, keys, options):
    """Under the mask, the last keys have fewer steps than there are shares."""
    q, k, v = qkv(device, BF16, 650, keys, heads=6, key_heads=1, dim=64)
    check_dense_gradients(q, k, v, **options)
