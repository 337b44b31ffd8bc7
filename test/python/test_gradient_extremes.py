"""Values, sizes and layouts of kinds that have broken the backward of other attention kernels."""

import pytest
import torch

import attn_mlir
import gradients
import reference
from checks import assert_close, assert_same_bits, check_gumbel
from gradients import (
    GRADIENT_BOUND,
    assert_gradients,
    check_dense_gradients,
    check_gumbel_gradients,
    check_merge_gradients,
    check_skip_list_gradients,
    differentiate,
    result_grads,
)
from inputs import (
    BF16,
    FP16,
    FP32,
    LAYOUTS,
    alibi,
    all_options,
    cases,
    dense_with_sums,
    far_apart,
    normal,
    qkv,
    random_list,
    uniform_list,
)
from serving_checks import check_varlen, packed


def check_every_op(q, k, v, grads):
    """Bias and slopes are there for the sums that their gradients need."""
    check_dense_gradients(q, k, v, grads=grads)
    check_dense_gradients(q, k, v, grads=grads, bias=normal(q.device, q.dtype, k.shape[2]))
    check_skip_list_gradients(q, k, v, random_list(q, k), grads=grads)
    check_gumbel_gradients(q, k, v, grads=grads[:1])


@cases("dtype", [BF16, FP32])
def test_mask_that_leaves_rows_empty(device, dtype):
    """The options are those of another test's kernel. No sink counts."""
    q, k, v = qkv(device, dtype, 8, batch=1, heads=1)
    options = all_options(q, k) | {"dropout": 0.2, "seed": 0}
    options["mask"][...], options["sink"][...] = False, -torch.inf
    options["mask"][..., :4, :4] = True
    found = check_dense_gradients(q, k, v, **options)
    assert not any(found[name][0, 0, 4:].any() for name in "qkv")


@cases("dtype bias_dtype", [(BF16, BF16)], wide=[(FP16, FP32), (FP32, FP32)])
def test_bias_of_the_lowest_finite_value(device, dtype, bias_dtype):
    """Left padding makes such a bias. The loss usually leaves its rows out, but need not."""
    q, k, v = qkv(device, dtype, 300, batch=1)
    bias = torch.zeros(300, 300, dtype=bias_dtype, device=device)
    bias[:140] = bias[:, :140] = torch.finfo(bias_dtype).min
    grads = result_grads(q, v)
    _, found = differentiate(gradients.dense, {"q": q, "k": k, "v": v, "bias": bias}, grads)
    assert all(grad.isfinite().all() for grad in found.values())

    for grad in grads:
        grad[:, :, :140] = 0
    check_dense_gradients(q, k, v, bias=bias, grads=grads)


@pytest.mark.parametrize("key", [-32, 32])
@cases("dtype", [BF16], wide=[FP16, FP32])
def test_equal_scores_far_from_zero(device, dtype, key):
    """lse is about 11,600, where float32 has steps of 1e-3. So no type does better than bf16."""
    q, k, v = qkv(device, dtype, 200, batch=1, dim=128)
    arguments, grads = {"q": q.fill_(32), "k": k.fill_(key), "v": v}, result_grads(q, v)
    _, expected = differentiate(reference.dense, arguments, grads, convert=reference.exact)
    for op, lists in (
        (gradients.dense, {}),
        (gradients.skip_list, {"read_list": uniform_list(q, k)}),
    ):
        _, found = differentiate(op, arguments | lists, grads)
        for name in "qkv":
            assert_close(found[name], expected[name], GRADIENT_BOUND[BF16])


@pytest.mark.parametrize("bad", [torch.inf, torch.nan])
@cases("form", ["default", "deterministic"])
def test_an_overflow_shows_and_stays_in_its_head(device, form, bad):
    """Loss scaling looks for it in the gradients, so sums in fixed point must not hide it."""
    arguments = dense_with_sums(device, BF16, 70, 50, (1, 4, 1, 50))
    dout, dlse = result_grads(arguments["q"], arguments["v"])
    dout[0, 1, 33, 0] = bad
    _, found = differentiate(gradients.dense, arguments, [dout, dlse])
    for name, grad in found.items():
        by_head = grad.transpose(0, 1).flatten(1) if grad.ndim == 4 else grad[:, None]
        spoilt = (~by_head.isfinite()).any(1).nonzero().flatten().tolist()
        assert spoilt == [0 if name in ("k", "v") else 1], name


def test_gradient_with_all_strides_zero(device):
    """The backward of a sum makes one."""
    q, k, v = qkv(device, BF16, 130, 150, batch=1)
    grads = [grad.new_ones(()).expand_as(grad) for grad in result_grads(q, v)]
    check_every_op(q, k, v, grads)
    check_merge_gradients([q, -q], [normal(device, FP32, 1, 2, 130) for _ in "ab"], grads=grads)


@pytest.mark.parametrize(
    ("batch", "heads", "queries", "keys"),
    [(0, 2, 5, 7), (2, 0, 5, 7), (2, 2, 0, 7), (2, 2, 130, 0), (2, 2, 0, 0)],
    ids=str,
)
@pytest.mark.memcheck
@cases("dtype form", [(BF16, "default")], wide=[(BF16, "deterministic"), (FP32, "default")])
def test_empty_axes(device, dtype, form, batch, heads, queries, keys):
    q, k, v = qkv(device, dtype, queries, keys, batch=batch, heads=heads, key_heads=1)
    check_every_op(q, k, v, result_grads(q, v))
    for shape in [(batch, heads, queries, keys), (1, 1, 1, 1)]:
        check_dense_gradients(q, k, v, **all_options(q, k, bias_shape=shape), dropout=0.2, seed=0)
    check_merge_gradients([q, q], [normal(device, FP32, *q.shape[:3])] * 2)

    narrow = qkv(device, dtype, queries, keys, batch=batch, heads=heads, key_heads=1, dim=48)
    check_gumbel_gradients(*narrow, slopes=alibi(device, heads), align="top_left")


@pytest.mark.parametrize("store", LAYOUTS.values(), ids=LAYOUTS)
def test_layouts(device, store):
    """Each tensor that backward reads has the layout, the results' gradients too."""
    q, k, v = map(store, qkv(device, BF16, 70, 130, key_heads=1))
    dout, dlse = result_grads(q, v)
    grads = [store(dout), store(dlse[..., None])[..., 0]]
    check_dense_gradients(q, k, v, grads=grads, bias=store(normal(device, BF16, 2, 2, 70, 130)))
    check_skip_list_gradients(q, k, v, store(random_list(q, k)), grads=grads)
    check_gumbel_gradients(q, k, v, grads=grads[:1])
    check_merge_gradients([q, dout], [dlse / 8, grads[1].flip(0) / 8], grads=grads)


@cases("form", ["deterministic"])
def test_layouts_change_no_bit(device, form):
    q, k, v = qkv(device, BF16, 130, heads=1, dim=48)
    dout = normal(device, BF16, *q.shape)

    def run(store):
        arguments = {"q": store(q), "k": store(k), "v": store(v), "causal": True}
        return differentiate(gradients.dense, arguments, [store(dout)])[1].values()

    expected = run(torch.clone)
    for store in LAYOUTS.values():
        for grad, wanted in zip(run(store), expected, strict=True):
            assert_same_bits(grad, wanted)


@pytest.mark.parametrize("axis", range(3), ids=["batch", "heads", "length"])
def test_broadcast_inputs(device, axis):
    """Each copy gets its own gradient, which autograd then sums."""
    q, k, v = qkv(device, BF16, 70, 130)
    wide_q, wide_k = (x.narrow(axis, 0, 1).expand_as(x) for x in (q, k))
    check_dense_gradients(wide_q, wide_k, v, bias=normal(device, BF16, 130).expand(2, 2, 70, 130))


def test_slices_of_a_packed_qkv(device):
    packed = normal(device, BF16, 1, 200, 3, 2, 128)
    q, k, v = packed.permute(2, 0, 3, 1, 4)
    check_every_op(q, k, v, result_grads(q, v))


@cases("dim value_dim", [], wide=[(8, 8), (80, 80), (192, 128)])
def test_head_sizes_that_fill_no_tile(device, dim, value_dim):
    q, k, v = qkv(device, BF16, 130, 150, batch=1, heads=1, dim=dim, value_dim=value_dim)
    check_skip_list_gradients(q, k, v, uniform_list(q, k))
    check_gumbel_gradients(q, k, v)
    check_varlen(packed(device, [130, 20], dim=dim, value_dim=value_dim))


@pytest.mark.wide
@pytest.mark.too_large_to_emulate
@pytest.mark.parametrize(("batch", "heads"), [(65_536, 1), (1, 65_536)])
@cases("dtype form", [(FP32, "default"), (BF16, "default"), (BF16, "deterministic")])
def test_more_heads_than_a_grid_axis_holds(device, dtype, form, batch, heads):
    q, k, v = qkv(device, dtype, 1, 3, batch=batch, heads=heads, dim=24)
    arguments, grads = {"q": q, "k": k, "v": v}, result_grads(q, v)
    check_dense_gradients(**arguments, grads=grads, dropout=0.2, seed=0)
    check_gumbel_gradients(**arguments)

    _, expected = differentiate(reference.dense, arguments, grads, convert=reference.exact)
    _, found = differentiate(
        gradients.skip_list, arguments | {"read_list": uniform_list(q, k)}, grads
    )
    assert_gradients(found, expected, arguments, exact_zeros=True)
    check_merge_gradients([q, grads[0]], [grads[1] / 8, -grads[1] / 8])


@pytest.mark.usefixtures("takes_gigabytes")
def test_batch_stride_of_2_to_the_30(device):
    tensors = qkv(device, BF16, 70, batch=3)
    dout, dlse = result_grads(tensors[0], tensors[2])
    q, k, v, dout = far_apart(*tensors, dout)
    check_every_op(q, k, v, [dout, dlse])
    check_merge_gradients([q, v], [dlse / 8, dlse.flip(0) / 8], grads=[dout, dlse])


@pytest.mark.usefixtures("takes_gigabytes")
@cases("form", ["default", "deterministic"])
def test_tensors_past_2_to_the_31_elements(device, form):
    """Only the last head is compared, and for `gumbel` only its choices."""
    if device == "cpu":
        pytest.skip("too large for the CPU")
    if torch.cuda.mem_get_info()[0] < 40 * 2**30:
        pytest.skip("needs 40 GiB on the GPU")
    x = torch.randn(2**12 + 1, 32, 128, 128, dtype=BF16, device=device)
    last = x[-1:, -1:]

    def arguments(x):
        # With q equal to k, the default scale would leave each query attending only to itself.
        return {"q": x, "k": x, "v": x, "scale": 0.02}

    _, expected = differentiate(reference.dense, arguments(last), [last], convert=reference.exact)
    for op in (gradients.dense, gradients.skip_list):
        found = differentiate(op, arguments(x), [x])[1]
        found = {name: grad[-1:, -1:].clone() for name, grad in found.items()}
        assert_gradients(found, expected, arguments(last), exact_zeros=False)

    out = attn_mlir.gumbel(x, x, x, scale=-1.0, noise=0.0)
    assert_same_bits(out[-1:, -1:], check_gumbel(last, last, last, scale=-1.0, noise=0.0)[0])
