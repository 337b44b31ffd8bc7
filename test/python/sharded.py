"""What each process runs under torchrun: every op on its own tokens, against the op on all.

Usage: sharded.py DEVICE. Every process draws the same whole tensors.
"""

import gc
import importlib.util
import sys
from unittest import mock

import pytest
import torch
import torch.distributed as dist

import attn_mlir
from attn_mlir import distributed
from checks import ERROR_BOUND, assert_close
from gradients import GRADIENT_BOUND
from inputs import BF16, FP32, alibi, normal, patchy_qkv, qkv


def own(x, axis):
    """The first ranks have one token more."""
    return x.tensor_split(dist.get_world_size(), axis)[dist.get_rank()]


def assert_near(found, expected, bounds):
    if expected.numel():
        bound = bounds[found.dtype]
        assert_close(found.flatten(), expected.detach().cpu().double().flatten(), bound)


def compare(sharded, whole, tokens, axis=2, **options):
    """Both return out and lse. The gradient of a whole option is the sum over the processes."""
    learned = [x for x in options.values() if torch.is_tensor(x) and x.is_floating_point()]
    for x in (*tokens, *learned):
        x.requires_grad_()
    wide = [x.detach().float().requires_grad_() for x in tokens]
    expected = whole(*wide, **options, return_lse=True)
    seeds = [torch.randn(x.shape).bfloat16().to(x) for x in expected]
    wanted = torch.autograd.grad(expected, [*wide, *learned], seeds)

    shards = [own(x, axis) for x in tokens]
    found = sharded(*shards, **options, return_lse=True)
    seeds = [own(seed, axis).to(x.dtype) for seed, x in zip(seeds, found, strict=True)]
    gradients = torch.autograd.grad(found, [*shards, *learned], seeds)
    assert_near(found[0], own(expected[0], axis), ERROR_BOUND)
    bound = ERROR_BOUND[tokens[0].dtype]
    torch.testing.assert_close(found[1], own(expected[1], axis), atol=bound, rtol=1e-6)
    for ours, theirs in zip(gradients[:3], wanted[:3], strict=True):
        assert_near(ours, own(theirs, axis), GRADIENT_BOUND)
    for ours, theirs in zip(gradients[3:], wanted[3:], strict=True):
        dist.all_reduce(ours := ours.contiguous())
        assert_near(ours, theirs, {FP32: GRADIENT_BOUND[tokens[0].dtype]})


def check_dense(device):
    for heads, key_heads, queries, keys in (5, 5, 131, 131), (4, 2, 50, 77), (1, 1, 2, 1):
        tokens = qkv(device, FP32, queries, keys, heads=heads, key_heads=key_heads)
        options = {"causal": True, "align": "bottom_right", "sink": normal(device, FP32, heads)}
        compare(distributed.ring, attn_mlir.dense, tokens, **options)
        options |= {"slopes": alibi(device, heads), "bias": normal(device, FP32, heads, 1, keys)}
        compare(distributed.dense, attn_mlir.dense, tokens, **options)
    compare(distributed.ring, attn_mlir.dense, qkv(device, FP32, 131), window=(50, 7), softcap=3.0)
    compare(distributed.ring, attn_mlir.dense, qkv(device, BF16, 131, dim=64))


def check_neighborhood(device):
    tokens = [normal(device, FP32, 2, 7, 6, 5, 24) for _ in range(3)]
    options = {"kernel_size": 3, "position_bias": normal(device, FP32, 5, 5, 5)}
    compare(distributed.neighborhood, attn_mlir.neighborhood, tokens, axis=1, **options)


def check_skip_lists(device):
    tokens = patchy_qkv(device, FP32, 500, heads=5, batch=1)
    _, lists = attn_mlir.skip_list(*tokens)
    heads = distributed.own_heads(5)
    own_lists = lists[:, heads.start : heads.stop]
    assert torch.equal(distributed.skip_list(*(own(x, 2) for x in tokens))[1], own_lists)

    def without_list(op, read_list):
        return lambda *tokens, **options: op(*tokens, read_list, **options)[::2]

    sharded = without_list(distributed.skip_list, own_lists)
    compare(
        sharded, without_list(attn_mlir.skip_list, lists), qkv(device, FP32, 500, heads=5, batch=1)
    )

    alone, shared = attn_mlir.SkipListAttention(), attn_mlir.SkipListAttention()
    for _ in range(3):
        tokens = patchy_qkv(device, FP32, 500, heads=5, batch=1)
        found = distributed.exchange(shared, *(own(x, 2) for x in tokens))
        assert_near(found, own(alone(*tokens), 2), ERROR_BOUND)


def check_wan(device):
    from diffusers import ContextParallelConfig

    from attn_mlir.compat.diffusers import enable_skip_lists
    from wan import generate, prompt, small_wan

    alone, shared = small_wan(device), small_wan(device)
    shared.set_attention_backend("native")
    with mock.patch("torch.accelerator.device_count", return_value=1):  # diffusers divides by it
        shared.enable_parallelism(config=ContextParallelConfig(ulysses_degree=2))
    handles = [enable_skip_lists(model, threshold=-2.0) for model in (alone, shared)]
    expected, found = (generate(model, prompt(device, 1)) for model in (alone, shared))
    torch.testing.assert_close(found, expected, atol=2e-5, rtol=0)
    assert handles[0].sparsity() > 0.1


def check_errors(device):
    q, k, v = qkv(device, FP32, 8, heads=2 + dist.get_rank())
    if dist.get_world_size() > 1:
        with pytest.raises(ValueError, match=r"same \[B, H, Hkv, D, Dv, dtype\] in every process"):
            distributed.ring(q, k, v)
    with pytest.raises(ValueError, match=r"lengths\[\d\] must be the number of this process's"):
        distributed.dense(q, k, v, lengths=[9] * dist.get_world_size())
    with pytest.raises(ValueError, match="dropout must be 0"):
        distributed.dense(q, k, v, dropout=0.5)


def main(device):
    torch.manual_seed(0)
    dist.init_process_group("nccl" if device == "cuda" else "gloo")
    checks = [check_dense, check_neighborhood, check_skip_lists, check_errors]
    if dist.get_world_size() == 2 and importlib.util.find_spec("diffusers"):
        checks.append(check_wan)
    for check in checks:
        check(device)
    print(f"rank {dist.get_rank()} passed")
    # A model's cycles would keep Gloo's threads alive, and one that runs at exit aborts.
    gc.collect()
    dist.destroy_process_group()


if __name__ == "__main__":
    main(sys.argv[1])
