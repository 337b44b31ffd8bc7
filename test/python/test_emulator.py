"""The emulator agrees with a GPU, to rounding, on the same inputs.

Both round to 16 bits in the same places. They differ in the order of a product's sums and in the
last bits of approximate instructions, which now and then tips such a rounding. So they must be
three times as close to each other as either must be to the exact result.
"""

import pytest
import torch
from torch.utils._pytree import tree_map_only

import attn_mlir
import reference
from checks import ERROR_BOUND, SAFE_MARGIN, check_dense
from inputs import coin_flips, each_causality, each_direction, normal, patchy_qkv, qkv, random_list
from places import on_each_gpu_target

TOLERANCE = 1 / 3


def difference(x, y):
    return ((x.double() - y).norm() / y.double().norm()).item()


def bound_for(x):
    """Each result is held to the bound of its own type, so lse to that of float32."""
    return TOLERANCE * ERROR_BOUND[x.dtype]


@pytest.fixture
def assert_agreement(target, record_property):
    def check(op, *args, **options):
        gpu_args, gpu_options = tree_map_only(torch.Tensor, torch.Tensor.cuda, (args, options))
        with attn_mlir.target(target):
            emulated = op(*args, **options, return_lse=True)
            real = op(*gpu_args, **gpu_options, return_lse=True)
        out, *lists, lse = zip(emulated, (result.cpu() for result in real), strict=True)

        for name, (x, y) in ("out", out), ("lse", lse):
            record_property(name, f"differs by {difference(x, y):.1e} (bound {bound_for(x):.1e})")
        for x, y in out, lse:
            assert difference(x, y) <= bound_for(x)
        for x, y in lists:
            assert torch.equal(x, y)

    return check


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16], ids=["bf16", "fp16"])
def test_the_bound_tells_two_right_kernels_apart(dtype):
    tensors = qkv("cpu", dtype, 500, key_heads=1)
    plain, _ = check_dense(*tensors)
    with attn_mlir.target("sm_90a"):
        emulated, _ = check_dense(*tensors)
    assert difference(emulated, plain) > bound_for(plain)


@on_each_gpu_target
@pytest.mark.parametrize(
    ("dtype", "dim"),
    [(torch.bfloat16, 128), (torch.float16, 64), (torch.bfloat16, 256), (torch.float32, 64)],
    ids=["bf16-128", "fp16-64", "bf16-256", "fp32-64"],
)
@each_causality
def test_dense(assert_agreement, causal, dtype, dim):
    assert_agreement(attn_mlir.dense, *qkv("cpu", dtype, 500, key_heads=1, dim=dim), causal=causal)


@on_each_gpu_target
def test_dense_with_all_options(assert_agreement):
    assert_agreement(
        attn_mlir.dense,
        *qkv("cpu", torch.bfloat16, 200, 333, heads=4, key_heads=2),
        scale=0.07,
        causal=True,
        window=(150, 9),
        align="bottom_right",
        bias=normal("cpu", torch.bfloat16, 4, 200, 333),
        mask=coin_flips("cpu", 2, 1, 200, 333),
        slopes=0.05 * torch.rand(2, 4),
        softcap=4.0,
        sink=normal("cpu", torch.float32, 2, 4),
    )


@on_each_gpu_target
@each_direction
@pytest.mark.parametrize("dim", [128, 256])
def test_skip_list(assert_agreement, dim, descending):
    q, k, v = patchy_qkv("cpu", torch.bfloat16, 300, 900, batch=1, dim=dim)
    read_list = random_list(q, k)
    expected = reference.skip_list(q, k, v, read_list, descending=descending)
    assert expected.dropped
    assert expected.margin > SAFE_MARGIN
    assert expected.lse.isfinite().all()
    assert_agreement(attn_mlir.skip_list, q, k, v, read_list, descending=descending)
