"""How the ops take part in autograd. The values of the gradients are tested with each op."""

import weakref

import pytest
import torch
from torch.autograd import forward_ad
from torch.utils._pytree import tree_leaves, tree_map_only

import attn_mlir
import reference
from attn_mlir import _loader
from attn_mlir._ops import call
from attn_mlir.compat import affmae
from calls import (
    OTHER_SIZES,
    Recorder,
    assert_same,
    both_passes,
    decode_in_pages,
    deformable_with_lists,
    dense_with_options,
    deterministic,
    each_device,
    every_differentiable_op,
    forget_calls,
    forget_modules,
    heads_last,
    merge_parts,
    points_with_numbers,
    points_with_tensors,
    qkv,
    require_gradients,
    skip_list_with_tensors,
    tensors_in,
)
from checks import assert_close

pytestmark = pytest.mark.usefixtures("_repeatable")


@pytest.fixture
def sources(monkeypatch):
    """The text of each module that a new kind of call has asked for."""
    texts, load = [], call.load

    def note(source, target):
        texts.append(source.decode())
        return load(source, target)

    forget_calls(monkeypatch)
    monkeypatch.setattr(call, "load", note)
    return texts


@each_device
@every_differentiable_op
def test_opcheck_with_gradients(op, make, device):
    with Recorder() as recorder:
        both_passes(op, make(device))
    *_, forward, backward = recorder.calls
    assert backward.op.name() == f"attn_mlir::{op.__name__}_backward"
    assert set(torch.library.opcheck(forward.op, forward.args).values()) == {"SUCCESS"}


@each_device
@every_differentiable_op
def test_both_passes_compile_whole(op, make, device):
    compiled = torch.compile(op, fullgraph=True, dynamic=True, backend="aot_eager")
    for arguments in make(device), make(device, **OTHER_SIZES):
        assert_same(both_passes(compiled, arguments), both_passes(op, arguments))


@each_device
def test_one_dynamic_graph_trains_at_every_size_and_seed(device):
    def layer(q, k, v, seed):
        q = attn_mlir.gumbel(q, k, v, seed=seed)
        return attn_mlir.dense(q, k[:, :, 1:].detach(), v[:, :, 1:].detach())

    # The default backend also asserts that each op's strides are those of its fake kernel.
    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    first, second = {**qkv(device), "seed": 7}, {**qkv(device, **OTHER_SIZES), "seed": -(2**62)}
    assert_same(both_passes(compiled, first), both_passes(layer, first))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same(both_passes(compiled, second), both_passes(layer, second))


@each_device
@every_differentiable_op
def test_other_sizes_and_numbers_compile_no_backward(op, make, device, monkeypatch):
    forget_modules(monkeypatch)
    with Recorder() as recorder:
        both_passes(op, make(device))
    both_passes(op, make(device, **OTHER_SIZES))
    assert len(_loader._modules) == len(recorder.calls)


@each_device
@every_differentiable_op
def test_wanting_a_gradient_changes_no_result(op, make, device):
    arguments = make(device)
    with torch.inference_mode():
        expected = tree_leaves(op(**arguments))
    assert_same(both_passes(op, arguments)[0], expected)
    with torch.no_grad():
        assert not any(result.requires_grad for result in tree_leaves(op(**arguments)))


@pytest.mark.parametrize("op", [attn_mlir.dense, attn_mlir.skip_list, attn_mlir.gumbel])
def test_lse_or_the_index_is_computed_only_for_a_gradient(op):
    arguments = qkv("cpu", length=4)
    with Recorder() as recorder:
        returned = len(tree_leaves(op(**arguments)))
        arguments["v"].requires_grad_()
        with torch.no_grad():
            op(**arguments)
        assert len(tree_leaves(op(**arguments))) == returned
    assert [len(noted.results) - returned for noted in recorder.calls] == [0, 0, 1]


def test_backward_is_given_and_asked_for_no_more_than_it_must():
    arguments = dense_with_options("cpu", length=4)
    sink = arguments["sink"].requires_grad_()
    out, _ = attn_mlir.dense(**arguments)
    with Recorder() as recorder:
        [found] = torch.autograd.grad(out, sink, out)
    [(_, (_, grads, *_), results)] = recorder.calls
    assert len(grads) == 1
    assert [result.shape for result in results[3:]] == [sink.shape]

    require_gradients(arguments)
    out, lse = attn_mlir.dense(**arguments)
    [expected] = torch.autograd.grad([out, lse], sink, [out, torch.zeros_like(lse)])
    torch.testing.assert_close(found, expected)


@pytest.mark.parametrize(
    ("op", "make"), [(attn_mlir.dense, dense_with_options), (attn_mlir.merge, merge_parts)]
)
def test_lse_alone_has_gradients(op, make):
    arguments = make("cpu", length=5)
    variables = require_gradients(arguments)
    out, lse = op(**arguments)
    alone = torch.autograd.grad(lse, variables, lse, retain_graph=True)
    assert_same(alone, torch.autograd.grad([out, lse], variables, [torch.zeros_like(out), lse]))


@each_device
@every_differentiable_op
def test_a_gradient_may_have_strides_of_zero(op, make, device):
    arguments = make(device)
    variables = require_gradients(arguments)
    results = [result for result in tree_leaves(op(**arguments)) if result.requires_grad]
    summed = torch.autograd.grad([x.sum() for x in results], variables, retain_graph=True)
    assert_same(
        summed, torch.autograd.grad(results, variables, list(map(torch.ones_like, results)))
    )


def test_each_gradient_is_dense_in_the_order_of_its_input():
    arguments = dense_with_options("cpu", length=6)
    arguments["q"] = heads_last("cpu", length=12)[:, :, ::2]
    arguments["k"] = arguments["k"].contiguous()[:1].expand(2, -1, -1, -1)
    arguments["v"] = arguments["v"].permute(2, 0, 1, 3).contiguous().permute(1, 2, 0, 3)
    arguments["bias"] = torch.randn(15, 1, 4).permute(2, 1, 0)
    dq, dk, dv, dbias, *_ = both_passes(attn_mlir.dense, arguments)[1]
    assert dq.permute(0, 2, 1, 3).is_contiguous()
    assert dk.is_contiguous()
    assert dv.permute(2, 0, 1, 3).is_contiguous()
    assert dbias.permute(2, 1, 0).is_contiguous()


def test_backward_knows_a_bias_that_all_queries_share(sources):
    both_passes(attn_mlir.dense, dense_with_options("cpu", length=4))
    forward, backward = sources
    assert "%bias: tensor<?x?x?x?xf32>" in forward
    assert "%bias: tensor<?x?x1x?xf32>" in backward


@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
def test_decode_sees_each_time_whether_v_is_in_k(is_compiled, sources):
    def attend(q, k, wide_v):
        return attn_mlir.decode(q, k, wide_v[..., :32])

    op = torch.compile(attend, fullgraph=True, backend="aot_eager") if is_compiled else attend
    q, k, v = qkv("cpu", length=4).values()
    for wide_v in v, k, v:
        assert_close(op(q, k, wide_v), reference.dense(q, k, wide_v[..., :32], causal=True).out)
    assert ["extract_slice %k" in source for source in sources] == [False, True]


@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
def test_the_form_of_backward_is_chosen_when_it_runs(is_compiled, sources):
    compiled = torch.compile(attn_mlir.dense, fullgraph=True, backend="aot_eager")
    q, k, v = require_gradients(qkv("cpu", length=4))
    out = (compiled if is_compiled else attn_mlir.dense)(q, k, v)
    for enabled in False, True:
        with deterministic(enabled):
            torch.autograd.grad(out, q, out, retain_graph=True)
    assert ["deterministic" in source for source in sources] == [False, False, True]


@pytest.mark.parametrize("backend", ["csr_knn_cached", "csr_cached", "atomic"])
@pytest.mark.parametrize("enabled", [False, True])
def test_a_backend_or_the_flag_asks_for_the_deterministic_form(backend, enabled, sources):
    values, *others, (height, width), table = points_with_tensors("cpu", length=4).values()
    *samples, tau = others
    with deterministic(enabled):
        values.requires_grad_()
        affmae.deform_point_attn(
            *samples, values, tau, table, height, width, backend
        ).sum().backward()
    assert ("deterministic" in sources[-1]) == (enabled or backend != "atomic")


@each_device
def test_backward_reuses_the_table_and_takes_integer_positions_and_a_number(device):
    arguments = points_with_numbers(device)
    with Recorder() as recorder:
        out, gradients = both_passes(attn_mlir.deformable_points, arguments)
    names = [noted.op.name().removeprefix("attn_mlir::") for noted in recorder.calls]
    assert names == ["nearest4", "deformable_points", "deformable_points_backward"]

    cells = affmae.clamp_to_grid(arguments["key_pos"], *arguments["grid"])
    arguments |= {name: arguments[name].float() for name in ("query_pos", "key_pos")}
    arguments["tau"] = torch.tensor([arguments["tau"]], device=device)
    arguments["nearest"] = attn_mlir.nearest4(cells, arguments["grid"])
    expected, (dvalues, _, doffsets, dlogits, dtau) = both_passes(
        attn_mlir.deformable_points, arguments
    )
    torch.testing.assert_close((out, gradients), (expected, (dvalues, doffsets, dlogits)))
    assert dtau.shape == (1,)


def test_key_pos_and_discrete_locations_get_no_gradient():
    points, maps = points_with_tensors("cpu", length=4), deformable_with_lists("cpu", length=4)
    require_gradients(points | maps)
    points["key_pos"].requires_grad_()
    attn_mlir.deformable_points(**points).sum().backward()
    attn_mlir.deformable(**maps, sampling="discrete").sum().backward()
    tensors = {name: x for name, x in (points | maps).items() if isinstance(x, torch.Tensor)}
    assert [name for name, x in tensors.items() if x.grad is None] == [
        "key_pos",
        "nearest",
        "locations",
    ]


@each_device
def test_autocast_gives_gradients_in_the_inputs_types_and_leaves_backward_alone(device):
    narrow = qkv(device)
    _, expected = both_passes(attn_mlir.dense, narrow)
    wide = {**narrow, "q": narrow["q"].detach().float()}
    with torch.autocast(device, torch.bfloat16):
        _, gradients = both_passes(attn_mlir.dense, wide)
    assert_same(gradients, (expected[0].float(), *expected[1:]))

    out = attn_mlir.dense(**narrow)
    with torch.autocast(device, torch.float16):
        gradients = torch.autograd.grad(out, list(narrow.values()), out.detach().clamp(-1, 1))
    assert_same(gradients, expected)


def test_only_what_backward_reads_must_stay_unchanged():
    arguments = skip_list_with_tensors("cpu")
    variables = require_gradients(arguments)
    out, write_list, lse = attn_mlir.skip_list(**arguments)

    def backward():
        return torch.autograd.grad([out, lse], variables, [out, lse.exp()], retain_graph=True)

    expected = backward()
    for tensor in arguments["threshold"], arguments["descending"], write_list:
        tensor.zero_()
    assert_same(backward(), expected)
    arguments["read_list"].copy_(write_list)
    with pytest.raises(RuntimeError, match="modified by an inplace operation"):
        backward()


@every_differentiable_op
def test_the_graph_holds_tensors_only_where_hooks_can_take_them(op, make):
    arguments = make("cpu", length=4)
    require_gradients(arguments)
    arguments = tree_map_only(torch.Tensor, torch.clone, arguments)
    with torch.autograd.graph.saved_tensors_hooks(lambda tensor: None, lambda nothing: None):
        results = tree_leaves(op(**arguments))
    node = results[0].grad_fn
    watched = list(map(weakref.ref, tensors_in([arguments, results])))
    del arguments, results
    assert node is not None
    assert [tensor() for tensor in watched] == [None] * len(watched)


@every_differentiable_op
def test_a_second_derivative_is_an_error(op, make):
    arguments = make("cpu", length=4)
    first, *_ = require_gradients(arguments)
    results = [result for result in tree_leaves(op(**arguments)) if result.requires_grad]
    [gradient] = torch.autograd.grad(results, first, results, create_graph=True)
    message = f"attn_mlir.{op.__name__}_backward has no derivative, .* differentiated twice"
    with pytest.raises(NotImplementedError, match=message):
        gradient.sum().backward()


def test_a_gradient_of_decode_is_an_error():
    arguments = decode_in_pages("cpu")
    require_gradients(arguments)
    out, _ = attn_mlir.decode(**arguments)
    with pytest.raises(NotImplementedError, match=r"decode has no derivative, .* for inference"):
        out.sum().backward()


def test_forward_mode_is_an_error():
    q, k, v = qkv("cpu", length=4).values()
    message = "attn_mlir.dense has no forward-mode derivative"
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match=message):
        attn_mlir.dense(forward_ad.make_dual(q, q), k, v)
