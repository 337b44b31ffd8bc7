"""`decode` over lengths, heads, splits, pages and the ways to store v."""

import math

import pytest
import torch
from torch.nn.functional import cosine_similarity

import attn_mlir
import reference
from attn_mlir._tensors import Tensors
from checks import assert_close, assert_same_bits
from inputs import BF16, FP16, FP32, LAYOUTS, cases, normal, qkv
from places import on_every_target
from serving_checks import cache, check_decode, in_pages, with_k_as_v, with_transposed_v

# These few share a kernel for each way of storing the cache.
LENGTHS = [384, 1, 0, 17, 65, 128, 383]


@on_every_target
@pytest.mark.parametrize(
    ("heads", "key_heads", "keys", "dim"),
    [
        (4, 4, 64, 64),
        (4, 4, 128, 128),
        (4, 4, 64, 256),
        (4, 1, 64, 64),
        (128, 1, 64, 64),
        (8, 2, 64, 64),
        (4, 4, 256, 64),
        (4, 4, 512, 64),
        (4, 1, 256, 128),
    ],
    ids=str,
)
def test_each_head_agrees_with_the_rounded_exact_result(device, heads, key_heads, keys, dim):
    """Weights that were rounded to bfloat16 would miss this bound."""
    for seed in range(20 if device == "cuda" else 4):
        torch.manual_seed(seed)
        q, k, v = qkv(device, BF16, 1, keys, batch=1, heads=heads, key_heads=key_heads, dim=dim)
        expected = reference.dense(q, k, v).out.bfloat16()
        cosines = cosine_similarity(attn_mlir.decode(q, k, v).cpu().double(), expected.double(), -1)
        assert cosines.min() >= 0.999994, f"seed {seed}"


@pytest.mark.parametrize("tokens", [1, 2, 7, 16])
@pytest.mark.parametrize("splits", [1, 2, 5, 40])
def test_lengths_and_splits(device, tokens, splits):
    """Some splits are empty, and some caches are shorter than the new tokens."""
    check_decode(cache(device, LENGTHS, 384, tokens=tokens), splits=splits)


@pytest.mark.parametrize(
    ("heads", "key_heads", "tokens"),
    [(1, 1, 1), (4, 4, 3), (32, 8, 1), (7, 1, 5), (65, 1, 1), (128, 1, 1), (24, 2, 16)],
    ids=str,
)
def test_heads(device, heads, key_heads, tokens):
    sizes = {"heads": heads, "key_heads": key_heads, "tokens": tokens}
    check_decode(cache(device, [201, 66], 201, **sizes), splits=2)


@cases(
    "dtype dim value_dim",
    [(FP32, 24, 40), (FP16, 72, 72)],
    wide=[
        (FP16, 8, 8),
        (BF16, 20, 100),
        (BF16, 192, 128),
        (FP16, 256, 256),
        (BF16, 320, 320),
        (FP16, 576, 576),
        (FP32, 576, 512),
    ],
)
def test_types_and_head_sizes(device, dtype, dim, value_dim):
    """With a sink, and as many splits as the op likes."""
    arguments = cache(
        device, [333, 0, 70], 333, dtype=dtype, tokens=3, dim=dim, value_dim=value_dim
    )
    check_decode(arguments, sink=3 + normal(device, FP32, 8))


@pytest.mark.parametrize("scale", [0.0, -0.1, 0.03])
def test_scale(device, scale):
    check_decode(cache(device, [300, 9], 300, tokens=2), scale=scale, splits=3)


@pytest.mark.parametrize("splits", [1, 7])
def test_a_sink_counts_once_however_many_splits(device, splits):
    sink = torch.tensor([-200.0, -3, 0, 3, 6, 9, 200, -math.inf], device=device)
    sink = torch.stack([sink.roll(b) for b in range(len(LENGTHS))])
    out, lse = check_decode(cache(device, LENGTHS, 384, tokens=2), sink=sink, splits=splits)
    assert not out[LENGTHS.index(0)].any()
    torch.testing.assert_close(lse[LENGTHS.index(0), :, 0], sink[LENGTHS.index(0)])


@pytest.mark.parametrize("store", [dict, lambda x: in_pages(x, 32)], ids=["plain", "paged"])
def test_nan_behind_a_length_is_as_zeros_there(device, store):
    with_nan = store(cache(device, [32, 64, 96, 48, 5], 128))
    with_zeros = with_nan | {name: with_nan[name].nan_to_num(0) for name in "kv"}
    for x, y in zip(*(check_decode(x, splits=2) for x in (with_nan, with_zeros)), strict=True):
        assert_same_bits(x, y)


@pytest.mark.parametrize("splits", [1, 3])
@pytest.mark.parametrize("store", [dict, lambda x: in_pages(x, 16)], ids=["plain", "paged"])
def test_with_fixed_splits_a_row_has_the_same_bits_alone(device, store, splits):
    """Alone, it also has no more capacity than it needs."""
    lengths = [700, 33, 448, 129]
    arguments = store(cache(device, lengths, 704, tokens=2))
    together = check_decode(arguments, splits=splits)
    for b, length in enumerate(lengths):
        alone = arguments | {name: arguments[name][b, None] for name in ("q", "lengths")}
        if "page_table" in alone:
            alone["page_table"] = alone["page_table"][b, None, : math.ceil(length / 16)]
        else:
            alone |= {name: alone[name][b, None, :, :length] for name in "kv"}
        for x, y in zip(check_decode(alone, splits=splits), together, strict=True):
            assert_same_bits(x[0], y[b])


@pytest.mark.too_large_to_emulate
@pytest.mark.parametrize("splits", [3, 8, 15, 16])
def test_a_large_batch_merges_its_splits_as_a_small_one_does(device, splits):
    """Threads take more channels of a large output. In float32, another order would show."""
    arguments = cache(device, [64 * splits] * 32, 64 * splits, dtype=FP32, dim=24)
    arguments["q"] = normal(device, FP32, 32, 384, 1, 24)
    alone = {name: x[:1] for name, x in arguments.items()}
    together = attn_mlir.decode(**arguments, splits=splits, return_lse=True)
    for x, y in zip(check_decode(alone, splits=splits), together, strict=True):
        assert_same_bits(x[0], y[0])


@pytest.mark.parametrize("page", [16, 48, 64, 128, 384])
def test_shuffled_pages(device, page):
    for tokens, splits in (1, 1), (5, 3):
        check_decode(in_pages(cache(device, LENGTHS, 384, tokens=tokens), page), splits=splits)


def test_caches_may_share_pages(device):
    arguments = in_pages(cache(device, [128] * 3, 128), 16)
    arguments["page_table"][:, :5] = arguments["page_table"][0, 2].item()
    check_decode(arguments, splits=2)


@cases("dtype dim", [(BF16, 64)], wide=[(FP32, 24)])
def test_pages_without_lengths_are_full(device, dtype, dim):
    arguments = in_pages(cache(device, [240] * 2, 240, dtype=dtype, dim=dim, tokens=4), 48)
    check_decode(arguments | {"lengths": None})


@pytest.mark.memcheck
@pytest.mark.parametrize("capacity", [384, 200, 77])
@cases("dtype dim", [(BF16, 128)], wide=[(FP16, 72)])
def test_transposed_v(device, dtype, dim, capacity):
    """The rows of the last capacity do not start on 16 bytes."""
    arguments = cache(device, LENGTHS, capacity, dtype=dtype, dim=dim, tokens=3)
    check_decode(with_transposed_v(arguments), splits=3)


@pytest.mark.wide
@pytest.mark.parametrize("page", [16, 48, 128])
def test_transposed_v_in_pages(device, page):
    check_decode(with_transposed_v(in_pages(cache(device, LENGTHS, 384), page)), splits=2)


@pytest.mark.memcheck
@cases(
    "dtype dim columns page",
    [(BF16, 576, 512, 64)],
    wide=[(BF16, 512, 512, None), (FP16, 576, 512, None), (BF16, 192, 128, 16), (FP32, 24, 16, 16)],
)
def test_v_is_the_leading_columns_of_k(device, dtype, dim, columns, page):
    for heads, tokens in (72, 1), (5, 3):
        sizes = {"dtype": dtype, "dim": dim, "heads": heads, "key_heads": 1, "tokens": tokens}
        arguments = cache(device, [192, 0, 70], 192, **sizes)
        check_decode(with_k_as_v(in_pages(arguments, page) if page else arguments, columns))


def test_v_is_k_in_one_call_and_not_in_the_next(device):
    """The calls differ only in an address, and take different kernels."""
    arguments = cache(device, [200, 70], 200)
    for each in arguments, with_k_as_v(arguments), arguments:
        check_decode(each, splits=2)


@pytest.mark.parametrize("layout", [name for name in LAYOUTS if name != "transposed"])
@pytest.mark.parametrize("store", [dict, lambda x: in_pages(x, 32)], ids=["plain", "paged"])
def test_strides_change_no_bit(device, store, layout):
    arguments = store(cache(device, [160, 70], 160, tokens=2))
    strided = {
        name: LAYOUTS[layout](x) if x.ndim == 4 else torch.stack([x, -x], -1)[..., 0]
        for name, x in arguments.items()
    }
    for x, y in zip(*(check_decode(x, splits=2) for x in (arguments, strided)), strict=True):
        assert_same_bits(x.contiguous(), y.contiguous())


def test_a_batch_may_share_one_cache(device):
    arguments = cache(device, [200, 70, 3], 200)
    check_decode(arguments | {n: arguments[n][:1].expand(3, -1, -1, -1) for n in "kv"}, splits=2)


def test_the_output_has_the_order_of_q(device):
    arguments = cache(device, [70, 9], 70, tokens=4)
    arguments["q"] = LAYOUTS["heads_last"](arguments["q"])
    assert check_decode(arguments, splits=1)[0].stride() == arguments["q"].stride()


@pytest.mark.parametrize(
    "store",
    [
        with_transposed_v,
        with_k_as_v,
        lambda x: in_pages(x, 16),
        lambda x: x | {name: LAYOUTS["heads_last"](x[name]) for name in "kv"},
    ],
    ids=["transposed_v", "k_as_v", "paged", "heads_last"],
)
def test_the_cache_is_not_copied(device, store, monkeypatch):
    sizes, allocate = [], Tensors.workspace
    monkeypatch.setattr(Tensors, "workspace", lambda *a: sizes.append(a[1]) or allocate(*a))
    arguments = store(cache(device, [100], 2048))
    check_decode(arguments, splits=2)
    assert sum(sizes) < arguments["v"].nbytes / 4


def test_a_long_cache(device):
    q, k, v = qkv(device, BF16, 1, 20_001, batch=1, heads=4, key_heads=1, dim=64)
    out = attn_mlir.decode(q, k, v)
    assert_close(out, reference.dense(q, k, v).out)
    assert_same_bits(out, attn_mlir.decode(q, k, v))


@pytest.mark.wide
@pytest.mark.too_large_to_emulate
@pytest.mark.parametrize("page", [None, 16])
def test_more_blocks_than_multiprocessors(device, page):
    arguments = cache(device, torch.randint(700, [50]).tolist(), 704, heads=8, key_heads=4)
    check_decode(in_pages(arguments, page) if page else arguments, splits=3)
