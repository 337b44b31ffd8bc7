"""Inputs for `decode` and `varlen`, and checks that run them beside their references."""

import functools
import math
from itertools import accumulate

import torch

import attn_mlir
import serving_reference
from checks import assert_attention
from gradients import check_softmax, result_grads
from inputs import BF16, normal, qkv
from serving_reference import block_scales, block_values, largest_in_blocks, unpack

# How far an element may be from the exact one before it is quantised, in its row's RMS. It is an
# eighth of bfloat16's largest rounding, which a quantiser that ran after that would exceed.
NVFP4_SLACK = 2**-11


def int32(device, values):
    return torch.tensor(values, dtype=torch.int32, device=device)


def cache(device, lengths, capacity, *, dtype=BF16, tokens=1, heads=8, key_heads=2, **sizes):
    """The arguments of `decode`, with NaN behind each length."""
    q, k, v = qkv(
        device,
        dtype,
        tokens,
        capacity,
        batch=len(lengths),
        heads=heads,
        key_heads=key_heads,
        **sizes,
    )
    for b, length in enumerate(lengths):
        k[b, :, max(length, 0) :] = v[b, :, max(length, 0) :] = math.nan
    return {"q": q, "k": k, "v": v, "lengths": int32(device, lengths)}


def in_pages(arguments, page):
    """The same cache in shuffled pages. The first and the last belong to no one, and are NaN."""
    batch, _, capacity, _ = arguments["k"].shape
    table = 1 + torch.randperm(batch * capacity // page).to(arguments["k"].device)

    def paged(x):
        pages = x.new_full((len(table) + 2, x.shape[1], page, x.shape[3]), math.nan)
        pages[table] = x.unflatten(2, (-1, page)).transpose(1, 2).flatten(0, 1)
        return pages

    pages = {name: paged(arguments[name]) for name in "kv"}
    return arguments | pages | {"page_table": table.int().view(batch, -1)}


def with_transposed_v(arguments):
    return arguments | {"v": arguments["v"].mT.contiguous().mT}


def with_k_as_v(arguments, columns=None):
    return arguments | {"v": arguments["k"][..., :columns]}


def check_decode(arguments, **options):
    out, lse = attn_mlir.decode(**arguments, **options, return_lse=True)
    assert (out.dtype, out.device) == (arguments["q"].dtype, arguments["q"].device)
    assert_attention(out, lse, serving_reference.decode(**arguments, **options))
    return out, lse


def assert_nvfp4(codes, scales, exact, global_scale, slack=NVFP4_SLACK):
    """Both are what the reference makes of some x within `slack` of `exact`.

    Rounding is monotonic, so they lie between what it makes of the two ends.
    """
    assert (codes.dtype, scales.dtype) == (torch.uint8, torch.float8_e4m3fn)
    values, scales = unpack(codes), scales.cpu().double()
    largest = largest_in_blocks(exact)
    assert (values.shape, scales.shape) == (exact.shape, largest.shape)
    margin = slack * exact.square().mean(-1, keepdim=True).sqrt()

    def assert_between(found, quantise, x):
        low, high = quantise(x - margin), quantise(x + margin)
        assert (~((low <= found) & (found <= high))).nonzero().tolist() == []
        assert (low != high).double().mean() < 0.05, "these inputs leave too much to rounding"

    assert_between(scales, lambda x: block_scales(x, global_scale), largest)
    assert_between(values, lambda x: block_values(x, scales, global_scale), exact)
    assert not codes.cpu()[scales.repeat_interleave(8, -1) == 0].any()


def check_nvfp4(arguments, global_scale, slack=NVFP4_SLACK, **options):
    (codes, scales), lse = attn_mlir.decode(
        **arguments, **options, nvfp4_scale=global_scale, return_lse=True
    )
    expected = serving_reference.decode(**arguments, **options)
    assert_nvfp4(codes, scales, expected.out, float(global_scale), slack)
    torch.testing.assert_close(lse.cpu().double(), expected.lse, atol=1e-3, rtol=1e-6)
    return codes, scales


def packed(
    device, queries, keys=None, *, dtype=BF16, heads=2, key_heads=1, dim=128, value_dim=None
):
    """The arguments of `varlen`, for sequences of these lengths."""
    keys = queries if keys is None else keys
    return {
        "q": normal(device, dtype, sum(queries), heads, dim),
        "k": normal(device, dtype, sum(keys), key_heads, dim),
        "v": normal(device, dtype, sum(keys), key_heads, value_dim or dim),
        "q_offsets": int32(device, [0, *accumulate(queries)]),
        "k_offsets": int32(device, [0, *accumulate(keys)]),
        "max_q": max(queries, default=0),
        "max_k": max(keys, default=0),
    }


varlen = functools.partial(attn_mlir.varlen, return_lse=True)


def check_varlen(arguments, grads=None, **options):
    """Forward and backward, as the checks in gradients.py."""
    grads = grads or result_grads(arguments["q"], arguments["v"])
    return check_softmax(varlen, serving_reference.varlen, arguments | options, grads, ())
