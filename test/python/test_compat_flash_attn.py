"""`compat.flash_attn` against the float64 reference, one sequence at a time."""

import itertools

import pytest
import torch

import reference
from attn_mlir._ops import call
from attn_mlir.compat.flash_attn import (
    flash_attn_func,
    flash_attn_varlen_func,
    flash_attn_with_kvcache,
)
from calls import Recorder, each_device, op_names
from checks import ERROR_BOUND, assert_close, assert_same_bits
from gradients import GRADIENT_BOUND
from inputs import BF16, alibi, native_normal
from reference import exact

pytestmark = each_device

H, HKV, D = 4, 2, 32

# FlashAttention's arguments, and what they mean to the reference. Slopes are given by their shape.
OPTIONS = {
    "plain": ({"softmax_scale": 0.3}, {"scale": 0.3}),
    "causal": ({"causal": True}, {"causal": True}),
    "no-right": ({"window_size": (-1, 0)}, {"causal": True}),
    "window": ({"window_size": (5, 3)}, {"window": (5, 3)}),
    "causal-window": (
        {"window_size": (5, 3), "causal": True, "softcap": 2.0, "alibi_slopes": (3, H)},
        {"window": (5, 0), "softcap": 2.0},
    ),
}
each_option = pytest.mark.parametrize("name", OPTIONS)


def options_for(name, device):
    """Ours, and the reference's for each of three sequences."""
    ours, meaning = OPTIONS[name]
    if "alibi_slopes" not in ours:
        return ours, [meaning] * 3
    slopes = alibi(device, *ours["alibi_slopes"])
    return ours | {"alibi_slopes": slopes}, [meaning | {"slopes": row} for row in slopes]


def each_sequence(qs, ks, vs, meanings):
    """out `[tokens,H,D]` and lse `[H,tokens]`, from lists of `[L,H,D]`."""
    results = [
        reference.dense(*(x.transpose(0, 1)[None] for x in qkv), align="bottom_right", **meaning)
        for *qkv, meaning in zip(qs, ks, vs, meanings, strict=True)
    ]
    out, lse = (torch.cat(parts, 2)[0] for parts in zip(*results, strict=True))
    return out.transpose(0, 1), lse


def assert_results(out, lse, expected, inputs=()):
    assert out.is_contiguous()
    out = out.flatten(0, -3)
    lse = lse if lse.ndim == 2 else lse.transpose(0, 1).flatten(1)
    assert_close(out, expected[0].detach())
    torch.testing.assert_close(exact(lse), expected[1], atol=ERROR_BOUND[out.dtype], rtol=1e-6)
    if inputs:
        dout = torch.randn_like(out)
        found = torch.autograd.grad(out, inputs, dout)
        wanted = torch.autograd.grad(expected[0], inputs, exact(dout))
        for grad, wanted_grad in zip(found, wanted, strict=True):
            assert_close(grad, exact(wanted_grad), GRADIENT_BOUND[out.dtype], exact_zeros=False)


def qkv(device, queries, keys):
    shapes = (*queries, H, D), (*keys, HKV, D), (*keys, HKV, D)
    return [native_normal(device, *shape) for shape in shapes]


def int32(device, values):
    return torch.tensor(list(values), dtype=torch.int32, device=device)


def offsets(device, lengths):
    return int32(device, itertools.accumulate(lengths, initial=0))


@each_option
@pytest.mark.parametrize(("queries", "keys"), [(19, 40), (40, 19)])
def test_batches(device, name, queries, keys):
    options, meanings = options_for(name, device)
    inputs = [x.requires_grad_() for x in qkv(device, (3, queries), (3, keys))]
    out, lse, probs = flash_attn_func(*inputs, **options, return_attn_probs=True)
    assert (out.shape, lse.shape, probs.shape) == ((3, queries, H, D), (3, H, queries), (0,))
    assert_results(out, lse, each_sequence(*inputs, meanings), inputs)


@each_option
def test_packed_sequences(device, name):
    options, meanings = options_for(name, device)
    queries, keys = [9, 0, 30], [25, 4, 12]
    inputs = q, k, v = [x.requires_grad_() for x in qkv(device, (39,), (41,))]
    cuts = offsets(device, queries), offsets(device, keys), torch.tensor(30), 25
    out, lse, _ = flash_attn_varlen_func(*inputs, *cuts, **options, return_attn_probs=True)
    expected = each_sequence(q.split(queries), k.split(keys), v.split(keys), meanings)
    assert_results(out, lse, expected, inputs)


def test_packed_queries_and_paged_keys(device):
    queries, keys = [9, 1, 20], [25, 4, 32]
    q, k, v = qkv(device, (30,), (7, 16))
    table = int32(device, [[5, 2, -1], [0, 99, 99], [6, 3, 1]])
    cuts = offsets(device, queries), offsets(device, keys), 20, 32
    out = flash_attn_varlen_func(q, k, v, *cuts, causal=True, block_table=table)
    pages = [[5, 2], [0], [6, 3]]
    ks, vs = ([x[p].flatten(0, 1)[:n] for p, n in zip(pages, keys, strict=True)] for x in (k, v))
    assert_close(out, each_sequence(q.split(queries), ks, vs, [{"causal": True}] * 3)[0])


def test_dropout_is_that_of_the_op(device):
    q, k, v = qkv(device, (1, 19), (1, 40))
    cuts = offsets(device, [19]), offsets(device, [40]), 19, 40
    torch.manual_seed(1)
    seed = torch.randint(2**63 - 1, (), device=device).item()
    expected = each_sequence(q, k, v, [{"dropout": 0.25, "seed": seed}])[0]
    torch.manual_seed(1)
    assert_close(flash_attn_func(q, k, v, 0.25)[0], expected)
    torch.manual_seed(1)
    assert_close(flash_attn_varlen_func(q[0], k[0], v[0], *cuts, 0.25), expected)


def test_deterministic_needs_no_global_flag(device, monkeypatch):
    sources, load = [], call.load
    monkeypatch.setattr(call, "load", lambda text, on: sources.append(text) or load(text, on))
    length = 2048 if device == "cuda" else 23
    inputs = [x.requires_grad_() for x in qkv(device, (length,), (length,))]
    cuts = offsets(device, [length]), offsets(device, [length]), length, length
    for out in (
        flash_attn_func(*(x[None] for x in inputs), deterministic=True),
        flash_attn_varlen_func(*inputs, *cuts, deterministic=True),
    ):
        runs = [torch.autograd.grad(out.square().sum(), inputs, retain_graph=True) for _ in "ab"]
        for first, second in zip(*runs, strict=True):
            assert_same_bits(first, second)
        assert b"deterministic" in sources[-1]


def turned(x, positions, cos, sin, interleaved):
    """Each pair of channels is a complex number."""
    x, pairs = exact(x).clone(), torch.arange(cos.shape[1])
    real, imag = (2 * pairs, 2 * pairs + 1) if interleaved else (pairs, pairs + len(pairs))
    turn = torch.complex(exact(cos), exact(sin))[positions, None]
    product = torch.complex(x[..., real], x[..., imag]) * turn
    x[..., real], x[..., imag] = product.real, product.imag
    return x


def check_cache(device, name, new=3, places=None, shape=(3, 48), starts=(0, 0, 0), **arguments):
    """`places[b]` are the pages of sequence b. All that no sequence holds is NaN."""
    options, meanings = options_for(name, device)
    lengths, places = [30, 7, 48 - new], places or [[0], [1], [2]]
    q, k, v = qkv(device, (3, new), (3, new))
    _, *old = qkv(device, (1, 1), (3, 48))
    caches = [q.new_full((*shape, HKV, D), torch.nan) for _ in "kv"]
    rows = torch.arange(shape[0] * shape[1]).view(shape)
    rows = [rows[pages].flatten() for pages in places]
    for cache, tokens in zip(caches, old, strict=True):
        for b, (start, end) in enumerate(zip(starts, lengths, strict=True)):
            cache.flatten(0, 1)[rows[b][start:end]] = tokens[b, start:end]
    wanted = [cache.flatten(0, 1).clone() for cache in caches]

    arguments |= {"cache_seqlens": int32(device, lengths), "return_softmax_lse": True}
    with Recorder() as recorder:
        out, lse = flash_attn_with_kvcache(q, *caches, k, v, **options, **arguments)
    assert arguments["cache_seqlens"].tolist() == lengths

    if "rotary_cos" in arguments:
        angles = [arguments[f"rotary_{part}"] for part in ("cos", "sin", "interleaved")]
        positions = torch.tensor(lengths)[:, None] + torch.arange(new)
        q = turned(q, positions[:, :1] if name == "plain" else positions, *angles).to(q)
        k = turned(k, positions, *angles).to(k)
    for cache, tokens, expected in zip(caches, (k, v), wanted, strict=True):
        for b, end in enumerate(lengths):
            expected[rows[b][end : end + new]] = tokens[b]
        torch.testing.assert_close(cache.flatten(0, 1), expected, equal_nan=True)
    spans = [rows[b][starts[b] : lengths[b] + new] for b in range(3)]
    ks, vs = ([cache[span] for span in spans] for cache in wanted)
    assert_results(out, lse, each_sequence(q, ks, vs, meanings))
    return op_names(recorder)


@each_option
def test_appending_to_a_cache(device, name):
    ops = check_cache(device, name)
    assert ops == ["decode" if name in ("causal", "no-right") else "varlen"]


def test_the_number_of_new_tokens_picks_the_op(device):
    assert check_cache(device, "plain", new=1) == ["decode"]
    assert check_cache(device, "causal", new=16, num_splits=2) == ["decode"]
    assert check_cache(device, "causal", new=17) == ["varlen"]


@pytest.mark.parametrize("name", ["causal", "window"])
def test_caches_by_index_and_in_pages(device, name):
    op = ["decode" if name == "causal" else "varlen"]
    chosen, pages = [[4], [0], [2]], [[7, 1, 3], [0, 8, 9], [6, 2, 5]]
    indices, table = int32(device, chosen)[:, 0], int32(device, pages)
    table[1, 1:] = -1
    assert check_cache(device, name, 3, chosen, (5, 48), cache_batch_idx=indices) == op
    assert check_cache(device, name, 3, chosen, (5, 50), cache_batch_idx=indices) == ["varlen"]
    assert check_cache(device, name, 3, pages, (10, 16), block_table=table) == op
    assert check_cache(device, name, shape=(5, 48)) == op


@pytest.mark.parametrize("name", ["causal", "causal-window"])
def test_left_padding(device, name):
    starts = [28, 7, 0]
    check_cache(device, name, starts=starts, cache_leftpad=int32(device, starts))


@pytest.mark.parametrize("name", ["plain", "causal", "window"])
@pytest.mark.parametrize("interleaved", [True, False])
def test_rotary_embedding(device, name, interleaved):
    angles = native_normal(device, 48, 8)
    rotary = {"rotary_cos": angles.cos(), "rotary_sin": angles.sin()}
    check_cache(device, name, **rotary, rotary_interleaved=interleaved)


@pytest.mark.parametrize("length", [None, 20])
def test_a_cache_without_new_tokens(device, length):
    q, k, v = qkv(device, (3, 2), (3, 48))
    out, lse = flash_attn_with_kvcache(
        q, k, v, cache_seqlens=length, causal=True, return_softmax_lse=True
    )
    assert_results(out, lse, each_sequence(q, k[:, :length], v[:, :length], [{"causal": True}] * 3))


def test_a_compiled_step_of_generation(device):
    q, k, v = qkv(device, (3, 1), (3, 1))
    _, *caches = qkv(device, (1, 1), (3, 48))
    copies, lengths = [cache.clone() for cache in caches], int32(device, [30, 7, 0])
    compiled = torch.compile(flash_attn_with_kvcache, fullgraph=True, backend="aot_eager")
    for window in (-1, -1), (5, 3):
        options = {"cache_seqlens": lengths, "window_size": window}
        out = compiled(q, *caches, k, v, **options)
        assert torch.equal(out, flash_attn_with_kvcache(q, *copies, k, v, **options))
        assert all(map(torch.equal, caches, copies))
        lengths += 1


def test_autocast_writes_the_type_of_the_cache(device):
    q, k, v = (x.float() for x in qkv(device, (3, 1), (3, 1)))
    caches = torch.zeros(2, 3, 48, HKV, D, dtype=BF16, device=device)
    with torch.autocast(device, BF16):
        out = flash_attn_with_kvcache(q, *caches, k, v, cache_seqlens=0)
    assert torch.equal(caches[0, :, :1], k.to(BF16))
    assert torch.equal(out, v.to(BF16).repeat_interleave(H // HKV, 2))


def test_refusals(device):
    q, k, v = qkv(device, (3, 2), (3, 2))
    _, *caches = qkv(device, (1, 1), (3, 48))
    before, rows = caches[0].clone(), int32(device, range(3))
    with pytest.raises(ValueError, match=r"return_attn_probs needs a dropout_p of 0.* got 0\.1"):
        flash_attn_func(q, k, v, 0.1, return_attn_probs=True)
    with pytest.raises(ValueError, match=r"k must have 4 dimensions, got shape \[2, 2, 32\]"):
        flash_attn_func(q, k[0], v)
    with pytest.raises(TypeError, match="window_size must be a pair"):
        flash_attn_func(q, k, v, window_size=4)
    with pytest.raises(TypeError, match="deterministic must be True or False, got 'no'"):
        flash_attn_func(q, k, v, deterministic="no")

    angles = {"rotary_cos": q[0, 0], "rotary_sin": q[0, 0]}
    for arguments, message in [
        ({"v": None}, "k and v must be given together, got only k"),
        ({"cache_seqlens": None}, "cache_seqlens must say where to write"),
        ({"cache_seqlens": 47}, "room for 2 new tokens in a cache of 48, got 47"),
        ({"cache_seqlens": rows[:2]}, r"cache_seqlens must have shape \[B\] = \[3\], got \[2\]"),
        ({"cache_seqlens": rows.long()}, "cache_seqlens must have dtype torch.int32"),
        ({"v": v[:, :1]}, r"v must have shape \[B, new, Hkv, D\]"),
        ({"k": k.double()}, "k must have dtype .* got torch.float64"),
        ({"block_table": rows}, r"block_table must have shape \[B, n\]"),
        ({"block_table": rows[:, None], "cache_batch_idx": rows}, "cache_batch_idx must be None"),
        ({"rotary_cos": q[0, 0]}, "got only rotary_cos"),
        (angles, r"R at most 32, got \[4, 32\]"),
        (angles | {"k": None, "v": None}, "rotary_cos and rotary_sin need k and v"),
    ]:
        with pytest.raises((ValueError, TypeError), match=message):
            flash_attn_with_kvcache(q, *caches, **{"k": k, "v": v, "cache_seqlens": 4} | arguments)
    assert torch.equal(caches[0], before)
