"""Dropout in `dense` drops the documented pairs, forward and backward."""

import pytest
import torch

import attn_mlir
import generator
from checks import assert_same_bits, check_dense
from gradients import check_dense_gradients, result_grads
from inputs import BF16, FP16, FP32, cases, qkv

each_kernel = cases("dtype", [BF16, FP32], wide=[FP16])


def kept_pairs(device, dtype, shape, **options):
    """Reads the mask from out. Scores are equal, and each channel of v picks out one key."""
    batch, heads, queries, keys = shape
    q, k, v = qkv(device, dtype, queries, keys, batch=batch, heads=heads, key_heads=1)
    width = v.shape[-1]
    picks = torch.eye(keys, keys + -keys % width).to(v).split(width, 1)
    options |= {"scale": 0.0, "return_lse": True}
    outs = [attn_mlir.dense(q, k, v.copy_(pick), **options)[0] for pick in picks]
    return torch.cat(outs, -1)[..., :keys].cpu() != 0


@pytest.mark.parametrize(("dropout", "seed"), [(0.1, 0), (0.9, -(2**40))])
@cases("dtype", [BF16], wide=[FP16, FP32])
def test_mask_is_the_documented_one(device, dtype, dropout, seed):
    shape = (2, 2, 130, 250)
    kept = kept_pairs(device, dtype, shape, dropout=dropout, seed=seed)
    assert torch.equal(kept, generator.kept(seed, shape, dropout))
    assert kept.double().mean() == pytest.approx(1 - dropout, abs=0.005)


def test_smallest_and_largest_bits(device):
    shape = (1, 1, 16, 896)
    seed, query, key = generator.SMALLEST_BITS
    assert kept_pairs(device, BF16, shape, dropout=2**-33, seed=seed).all()
    dropped = ~kept_pairs(device, BF16, shape, dropout=2**-32, seed=seed)
    assert dropped.nonzero().tolist() == [[0, 0, query, key]]

    seed, query, key = generator.LARGEST_BITS
    kept = kept_pairs(device, BF16, shape, dropout=1 - 2**-24, seed=seed)
    assert kept.nonzero().tolist() == [[0, 0, query, key]]
    assert not kept_pairs(device, BF16, shape, dropout=1.0, seed=seed).any()


@pytest.mark.parametrize("dropout", [0.1, 0.75, 1.0])
@each_kernel
def test_out_and_lse(device, dtype, dropout):
    tensors = qkv(device, dtype, 130, 333, batch=1, heads=4, key_heads=2)
    _, lse = check_dense(*tensors, dropout=dropout, seed=11)
    torch.testing.assert_close(lse, check_dense(*tensors)[1], rtol=1e-6, atol=1e-6)


def test_seed_in_a_tensor(device):
    tensors = qkv(device, BF16, 70, batch=1)
    out, _ = check_dense(*tensors, dropout=0.5, seed=torch.tensor(-3, device=device))
    assert_same_bits(out, check_dense(*tensors, dropout=0.5, seed=-3)[0])


@cases(
    "dtype dim causal form",
    [(BF16, 128, False, "default")],
    wide=[
        (FP16, 64, True, "deterministic"),
        (BF16, 256, True, "default"),
        (FP32, 24, False, "deterministic"),
    ],
)
def test_gradients(device, dtype, dim, causal, form):
    q, k, v = qkv(device, dtype, 200, key_heads=1, dim=dim)
    for dropout in (0.1, 0.75, 1.0):
        options = {"causal": causal, "dropout": dropout, "seed": 2**40}
        check_dense_gradients(q, k, v, grads=result_grads(q, v, ["out"]), **options)
