"""Values, sizes and layouts of kinds that have broken other kernels, for both neighborhood ops."""

import functools
import math

import pytest
import torch

import reference
from checks import assert_attention, assert_close, assert_same_bits
from gradients import GRADIENT_BOUND, assert_gradients, differentiate
from inputs import BF16, FP32, LAYOUTS, cases, far_apart, normal
from neighborhood_checks import GRID, INDEXED, grads_for
from neighborhood_inputs import clustered, image, listed, on_grid, scattered
from sampling_inputs import stored

SMALL_IMAGE = GRID._replace(make=functools.partial(image, grid=(9, 10)))
# Backward keeps sums for whole boxes, which on a tiny grid can take several times its memory.
WHOLE_BOXES = GRID._replace(make=functools.partial(image, grid=(8, 16)))
CLUSTERED, SCATTERED = (
    INDEXED._replace(make=functools.partial(listed, make_members=make, queries=40, keys=40))
    for make in (clustered, scattered)
)

each_family = pytest.mark.parametrize(
    "family", [SMALL_IMAGE, CLUSTERED, SCATTERED], ids=["grid", "clustered", "scattered"]
)


def with_tensors(change, arguments):
    return {name: change(x) if torch.is_tensor(x) else x for name, x in arguments.items()}


@each_family
@pytest.mark.parametrize("scale", [0.0, -0.2])
def test_scale(device, family, scale):
    family.check(family.make(device) | {"scale": scale})


@each_family
def test_through_lse_alone(device, family):
    arguments = family.make(device)
    family.check(arguments, grads_for(arguments, ["lse"]))


@each_family
def test_gradient_with_all_strides_zero(device, family):
    arguments = family.make(device)
    family.check(arguments, [grad.new_ones(()).expand_as(grad) for grad in grads_for(arguments)])


@each_family
def test_bias_of_the_lowest_finite_value(device, family):
    """It overflows when it is multiplied by log2(e). Beside it, only unbiased keys count."""
    arguments = family.make(device)
    arguments[family.bias][...] = torch.finfo(FP32).min
    family.check(arguments)


def test_rows_whose_only_keys_have_the_lowest_finite_bias(device):
    arguments = image(device, grid=(9, 10), extra=0)
    arguments["position_bias"][...] = torch.finfo(FP32).min
    found = GRID.found(arguments, grads_for(arguments))
    mean = GRID.definition(**arguments | {"scale": 0.0, "position_bias": None}).out
    assert_close(found["out"], mean)
    assert all(x.isfinite().all() for x in found.values())


@each_family
@pytest.mark.parametrize("key", [-48, 48])
def test_equal_scores_far_from_zero(device, family, key):
    """They are about 13,000 from it."""
    arguments = family.make(device)
    arguments["q"].fill_(48)
    arguments[family.bias].zero_()
    for name in {"k", "extra_k", "blank_k"} & arguments.keys():
        arguments[name].fill_(key)
    grads = grads_for(arguments)
    results, found = differentiate(family.op, arguments, grads)
    wanted, expected = differentiate(family.definition, arguments, grads, convert=reference.exact)
    assert_attention(*results, reference.Attention(*wanted))
    for name in "qkv":
        assert_close(found[name], expected[name], GRADIENT_BOUND[BF16])


@each_family
@pytest.mark.parametrize("bad", [math.inf, math.nan])
@cases("form", ["default", "deterministic"])
def test_an_overflow_shows_and_stays_in_its_head(device, form, family, bad):
    """Loss scaling looks for it in the gradients."""
    arguments = family.make(device)
    dout, dlse = grads_for(arguments)
    dout.select(family.heads_axis, 1)[0, 5] = bad
    _, found = differentiate(family.op, arguments, [dout, dlse])
    for name in "qkv":
        by_head = found[name].movedim(family.heads_axis, 0).flatten(1)
        assert by_head.isfinite().all(1).tolist() == [True, False], name


@pytest.mark.memcheck
@each_family
@pytest.mark.parametrize(("batch", "heads"), [(0, 2), (2, 0)], ids=str)
def test_no_batch_or_no_heads(device, family, batch, heads):
    family.check(family.make(device, batch=batch, heads=heads))


@pytest.mark.memcheck
@pytest.mark.parametrize(("queries", "keys"), [(0, 7), (20, 0), (0, 0)], ids=str)
def test_no_queries_or_no_keys(device, queries, keys):
    INDEXED.check(listed(device, queries=queries, keys=keys))


@cases("dim value_dim", [], wide=[(48, 48), (72, 72), (80, 80), (192, 128)])
@cases("form", ["default", "deterministic"])
def test_head_sizes_on_a_grid(device, form, dim, value_dim):
    GRID.check(image(device, grid=(11, 19), dim=dim, value_dim=value_dim))


@each_family
@cases("form", ["deterministic"])
def test_layouts_change_no_bit(device, form, family):
    """Each tensor has the layout, the results' gradients too."""
    arguments = family.make(device)
    grads = grads_for(arguments)
    expected = family.found(arguments, grads)

    def in_layout(store, x):
        if x.ndim < 5:
            return stored(store, x)
        return store(x.flatten(1, 2)).unflatten(1, x.shape[1:3])

    for store in LAYOUTS.values():
        change = functools.partial(in_layout, store)
        found = family.found(with_tensors(change, arguments), list(map(change, grads)))
        for name in expected:
            assert_same_bits(found[name], expected[name])


@each_family
def test_slices_of_a_packed_qkv(device, family):
    arguments = family.make(device)
    packed = torch.stack([arguments[name] for name in "qkv"], -3)
    family.check(arguments | dict(zip("qkv", packed.unbind(-3), strict=True)))


@each_family
@pytest.mark.parametrize("axis", ["batch", "heads"])
def test_broadcast_inputs(device, family, axis):
    arguments, axis = family.make(device, batch=2), 0 if axis == "batch" else family.heads_axis
    for name in "qk":
        arguments[name] = arguments[name].narrow(axis, 0, 1).expand_as(arguments[name])
    family.check(arguments)


@pytest.mark.wide
@pytest.mark.too_large_to_emulate
@pytest.mark.parametrize(("batch", "heads"), [(65_536, 1), (1, 65_536)])
def test_more_heads_than_a_grid_axis_holds(device, batch, heads):
    sizes = {"batch": batch, "heads": heads}
    GRID.check(on_grid(device, BF16, [3], kernel_size=2, dim=8, bias_dtype=FP32, **sizes))
    INDEXED.check(listed(device, count=8, queries=1, keys=8, **sizes))


@pytest.mark.usefixtures("takes_gigabytes")
@each_family
def test_batch_stride_of_2_to_the_30(device, family):
    arguments = family.make(device, batch=3)
    dout, dlse = grads_for(arguments)
    *qkv, dout = far_apart(*(arguments[name] for name in "qkv"), dout)
    family.check(arguments | dict(zip("qkv", qkv, strict=True)), [dout, dlse])


@pytest.mark.usefixtures("takes_gigabytes")
@pytest.mark.parametrize("name", ["members", "bias", "mask"])
def test_lists_with_a_batch_stride_of_2_to_the_30(device, name):
    arguments = CLUSTERED.make(device, batch=3)
    [arguments[name]] = far_apart(arguments[name])
    CLUSTERED.check(arguments)


@pytest.mark.usefixtures("takes_gigabytes")
@pytest.mark.parametrize(
    "family", [WHOLE_BOXES, CLUSTERED, SCATTERED], ids=["grid", "clustered", "scattered"]
)
def test_tensors_past_2_to_the_31_elements(device, family):
    """The batch repeats one element, and only its last is compared."""
    if device == "cpu":
        pytest.skip("too large for the CPU")
    if torch.cuda.mem_get_info()[0] < 50 * 2**30:
        pytest.skip("needs 50 GiB on the GPU")
    one = family.make(device, heads=32)
    one["k"] = one["v"] = one["q"]
    one["scale"] = 0.05  # With q equal to k, each query would otherwise attend only to itself.
    grads = [one["q"], normal(device, FP32, *one["q"].shape[:-1])]
    wanted, expected = differentiate(family.definition, one, grads, convert=reference.exact)

    def repeated(x):
        return x.expand(2**31 // one["q"].numel() + 2, *x.shape[1:])

    batched = {"members", "bias", "mask", "extra_k", "extra_v"} & one.keys()
    many = one | {name: repeated(one[name]) for name in batched}
    many["q"] = many["k"] = many["v"] = repeated(one["q"]).contiguous()
    results, found = differentiate(family.op, many, [many["q"], repeated(grads[1])])
    assert_attention(*(x[-1:] for x in results), reference.Attention(*wanted))
    last = {name: found[name][-1:] for name in "qkv"}
    assert_gradients(last, {name: expected[name] for name in "qkv"}, one, exact_zeros=False)
