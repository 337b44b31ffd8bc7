"""Strides and alignment never change a result, not even by a bit."""

import pytest
import torch
from torch.utils._pytree import tree_map_only

import attn_mlir
from checks import check_dense, check_merge, check_skip_list
from inputs import (
    LAYOUTS,
    coin_flips,
    each_dtype,
    each_kernel_dtype,
    normal,
    patchy_qkv,
    qkv,
    random_list,
    usual_head_size,
)

each_layout = pytest.mark.parametrize("store", LAYOUTS.values(), ids=LAYOUTS)


def assert_same_as_for_clones(op, *args, **options):
    def clone(x):
        return x.clone(memory_format=torch.contiguous_format)

    plain_args, plain_options = tree_map_only(torch.Tensor, clone, (args, options))
    results = op(*args, **options)
    torch.testing.assert_close(results, op(*plain_args, **plain_options), rtol=0, atol=0)


@each_layout
@pytest.mark.parametrize(
    ("dtype", "dim"),
    [(torch.bfloat16, 72), (torch.bfloat16, 128), (torch.float16, 64), (torch.float32, None)],
    ids=["bf16-72", "bf16-128", "fp16-64", "fp32"],
)
def test_dense(device, dtype, store, dim):
    tensors = qkv(device, dtype, 150, 200, heads=4, key_heads=2, dim=dim)
    assert_same_as_for_clones(check_dense, *map(store, tensors))


@each_layout
@each_dtype
def test_skip_list(device, dtype, store):
    q, k, v = patchy_qkv(device, dtype, 150, 400)
    assert_same_as_for_clones(check_skip_list, *map(store, (q, k, v, random_list(q, k))))


@each_layout
@each_kernel_dtype
def test_merge(device, dtype, store):
    outs = [normal(device, dtype, 2, 3, 50, 128) for _ in range(2)]
    lses = [normal(device, torch.float32, 2, 3, 50, 1) for _ in range(2)]
    assert_same_as_for_clones(
        check_merge, [store(outs[0]), outs[1]], [lses[0][..., 0], store(lses[1])[..., 0]]
    )


@each_layout
def test_bias_and_mask(device, store):
    tensors = qkv(device, torch.bfloat16, 130, 136)
    bias, mask = normal(device, torch.bfloat16, 2, 2, 130, 136), coin_flips(device, 2, 2, 130, 136)
    assert_same_as_for_clones(check_dense, *tensors, bias=store(bias))
    assert_same_as_for_clones(check_dense, *tensors, mask=store(mask))


@pytest.mark.memcheck
@pytest.mark.parametrize("odd_one", range(3), ids=["q", "k", "v"])
def test_one_tensor_needs_a_copy(device, odd_one):
    for layout in ("transposed", "offset_1"):
        tensors = list(qkv(device, torch.bfloat16, 130, 150))
        tensors[odd_one] = LAYOUTS[layout](tensors[odd_one])
        assert_same_as_for_clones(check_dense, *tensors)


@each_dtype
def test_packed_qkv(device, dtype):
    q, k, v = normal(device, dtype, 2, 300, 3, 4, usual_head_size(dtype)).permute(2, 0, 3, 1, 4)
    assert_same_as_for_clones(check_dense, q, k, v, causal=True)
    assert_same_as_for_clones(check_skip_list, q, k, v)


@pytest.mark.parametrize("axis", range(4), ids=["batch", "heads", "length", "channels"])
@each_dtype
def test_broadcast(device, dtype, axis):
    q, k, v = qkv(device, dtype, 150, 200, batch=3, heads=4, key_heads=2)
    wide_q, wide_k, wide_v = (x.narrow(axis, 0, 1).expand_as(x) for x in (q, k, v))
    assert_same_as_for_clones(check_dense, wide_q, k, v)
    assert_same_as_for_clones(check_dense, q, wide_k, wide_v)

    read_list = random_list(q, k)[:1, :1].expand(3, 4, -1, -1)
    assert_same_as_for_clones(check_skip_list, q, k, wide_v, read_list)


@pytest.mark.parametrize("layout", ["heads_last", "length_first", "transposed"])
def test_output_has_the_order_of_q(device, layout):
    q, k, v = qkv(device, torch.bfloat16, 100)
    q = LAYOUTS[layout](q)
    assert attn_mlir.dense(q, k, v, return_lse=True)[0].stride() == q.stride()
    assert attn_mlir.skip_list(q, k, v, return_lse=True)[0].stride() == q.stride()


def test_output_is_dense_where_q_has_gaps(device):
    q, k, v = normal(device, torch.bfloat16, 2, 100, 3, 4, 128).permute(2, 0, 3, 1, 4)
    out, _ = attn_mlir.dense(q, k, v, return_lse=True)
    assert out.transpose(1, 2).is_contiguous()
