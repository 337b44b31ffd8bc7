"""The ops as citizens of PyTorch: the dispatcher, tracing and autocast."""

import pytest
import torch
from torch.overrides import TorchFunctionMode
from torch.utils._pytree import tree_map_only

import attn_mlir
import reference
from attn_mlir import _loader
from attn_mlir._ops import call
from attn_mlir.compat import affmae, msda
from calls import (
    OTHER_SIZES,
    Recorder,
    assert_same,
    decode_in_pages,
    deformable_with_lists,
    deformable_with_tensors,
    each_device,
    every_differentiable_op,
    every_op,
    every_op_to_trace,
    forget_calls,
    forget_modules,
    heads_last,
    points_with_tensors,
    qkv,
    tensors_in,
)
from checks import assert_close, check_dense


@every_op_to_trace
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
@each_device
def test_compiles_whole(op, make, device, dynamic):
    compiled = torch.compile(op, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for arguments in make(device), make(device, **OTHER_SIZES):
        assert_same(compiled(**arguments), op(**arguments))


@each_device
def test_one_dynamic_graph_serves_every_size(device):
    def layer(q, k, v):
        near, near_lse = attn_mlir.dense(q, k, v, window=(q.shape[2] // 4, 0), return_lse=True)
        far, _, far_lse = attn_mlir.skip_list(q, v, k, return_lse=True)
        return attn_mlir.merge([near, far], [near_lse, far_lse])

    # The default backend also asserts that each op's strides are those of its fake kernel.
    compiled = torch.compile(layer, fullgraph=True, dynamic=True)
    first, second = qkv(device), qkv(device, **OTHER_SIZES)
    assert_same(compiled(**first), layer(**first))
    with torch.compiler.set_stance("fail_on_recompile"):
        assert_same(compiled(**second), layer(**second))


@every_op
@each_device
def test_other_sizes_strides_and_numbers_compile_nothing(op, make, device, monkeypatch):
    forget_modules(monkeypatch)
    with Recorder() as recorder:
        op(**make(device))
    op(**make(device, **OTHER_SIZES))
    op(**tree_map_only(torch.Tensor, torch.Tensor.contiguous, make(device, batch=1, length=1)))
    assert len(_loader._modules) == len(recorder.calls)


def test_plans_are_bounded(monkeypatch):
    forget_calls(monkeypatch)
    monkeypatch.setattr(call, "_MAX_PLANS", 3)
    for length in range(1, 9):
        check_dense(**qkv("cpu", length=length))
        assert len(call._plans) <= 3


@pytest.mark.parametrize("value_size", [64, 32])
@pytest.mark.parametrize(
    ("layout", "order"),
    [
        (lambda q: q.contiguous(), (0, 1, 2, 3)),
        (lambda q: q, (0, 2, 1, 3)),
        (lambda q: q[:, 1:3, ::2], (0, 2, 1, 3)),
        (lambda q: q[:1].expand(q.shape), (0, 2, 1, 3)),
        (lambda q: q.permute(2, 0, 1, 3).contiguous().permute(1, 2, 0, 3), (2, 0, 1, 3)),
    ],
    ids=["plain", "heads_last", "sliced", "expanded", "length_first"],
)
def test_the_output_is_dense_in_the_order_of_q(layout, order, value_size):
    q = layout(heads_last("cpu", length=6))
    k, v = heads_last("cpu", heads=2, length=6), heads_last("cpu", 2, 2, 6, value_size)
    with Recorder() as recorder:
        out = attn_mlir.dense(q, k, v)
    assert out.permute(order).is_contiguous()
    [(op, args, _)] = recorder.calls
    torch.library.opcheck(op, args, test_utils="test_faketensor")


@every_differentiable_op
@each_device
def test_autocast_casts_the_main_tensors_alone(op, make, device):
    arguments = make(device)
    names = {next(iter(arguments)), "k"} & arguments.keys()
    widened = tree_map_only(torch.Tensor, torch.Tensor.float, {n: arguments[n] for n in names})
    with torch.autocast(device, torch.bfloat16):
        results = op(**arguments | widened)
    assert_same(results, op(**arguments))


@each_device
def test_autocast_widens_options_and_compiles(device):
    q, k, v = qkv(device).values()
    sink = torch.randn(4, device=device).bfloat16()
    compiled = torch.compile(attn_mlir.dense, fullgraph=True, backend="aot_eager")
    with torch.autocast(device, torch.float16):
        out = compiled(q.float(), k.float(), v, sink=sink)
    assert_same(out, attn_mlir.dense(q.half(), k.half(), v.half(), sink=sink.float()))


@each_device
def test_autocast_reaches_decode(device):
    arguments = decode_in_pages(device)
    sink, widened = arguments["sink"].half(), {name: arguments[name].float() for name in "qk"}
    with torch.autocast(device, torch.bfloat16):
        results = attn_mlir.decode(**arguments | widened | {"sink": sink})
    assert_same(results, attn_mlir.decode(**arguments | {"sink": sink.float()}))


@each_device
def test_autocast_never_narrows_a_position(device):
    for op, arguments in (
        (attn_mlir.deformable, deformable_with_lists(device)),
        (attn_mlir.deformable_points, points_with_tensors(device)),
    ):
        _, *others = (name for name, x in arguments.items() if tensors_in(x))
        narrow = {name: arguments[name].half() for name in others if name != "nearest"}
        with torch.autocast(device, torch.bfloat16):
            out = op(**arguments | narrow)
        assert_same(out, op(**arguments | {name: x.float() for name, x in narrow.items()}))


def test_the_drop_in_functions_compile_whole():
    def layer(value, shapes, locations, weights, points):
        starts = shapes.prod(1).cumsum(0) - shapes.prod(1)
        out = msda.MSDeformAttnFunction.apply(value, shapes, starts, locations, weights, 64)
        cells = affmae.clamp_to_grid(pos=points["key_pos"], grid_h=4, grid_w=7)
        table = affmae.dense_top4_knn(database=cells, H=4, W=7).to(torch.uint16)
        names = ("query_pos", "key_pos", "offsets", "logits", "values", "tau")
        return out, affmae.deform_point_attn(*(points[name] for name in names), table, 4, 7)

    arguments = {**deformable_with_tensors("cpu"), "points": points_with_tensors("cpu")}
    compiled = torch.compile(layer, fullgraph=True, backend="aot_eager")
    assert_same(compiled(**arguments), layer(**arguments))


def test_a_negated_view_is_read_as_it_looks():
    q, k, v = torch.randn(3, 1, 1, 4, 16)
    negated = torch.complex(v, v).conj().imag
    assert_close(attn_mlir.dense(q, k, negated), reference.dense(q, k, -v).out)


def test_a_repeated_call_still_reaches_whatever_observes_it():
    """Unobserved, a call passes the dispatcher by."""
    q, k, v = qkv("cpu", length=4).values()
    *_, expected = (attn_mlir.dense(q, k, v) for _ in range(3))
    op, seen = torch.ops.attn_mlir.dense.default, []

    class Spy(torch.Tensor):
        @classmethod
        def __torch_function__(cls, function, types, args=(), kwargs=None):
            seen.append(function)
            return super().__torch_function__(function, types, args, kwargs)

    class SpyMode(TorchFunctionMode):
        def __torch_function__(self, function, types, args=(), kwargs=None):
            seen.append(function)
            return function(*args, **(kwargs or {}))

    assert_same(attn_mlir.dense(q.as_subclass(Spy), k, v).as_subclass(torch.Tensor), expected)
    assert seen.count(op) == 1
    with SpyMode():
        attn_mlir.dense(q, k, v)
    assert seen.count(op) == 2
    with Recorder() as recorder:
        attn_mlir.dense(q, k, v)
    assert [noted.op for noted in recorder.calls] == [op]
    with torch.autograd.profiler.profile() as profile:
        attn_mlir.dense(q, k, v)
    assert "attn_mlir::dense" in [event.name for event in profile.function_events]
    with torch.autocast("cpu", torch.float16):
        assert attn_mlir.dense(q, k, v).dtype == torch.float16
    assert attn_mlir.dense(q.to("meta"), k.to("meta"), v.to("meta")).is_meta
