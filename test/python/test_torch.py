"""The ops as citizens of PyTorch: tracing, autocast, autograd, streams and graphs."""

import importlib.util
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch
from torch.autograd import forward_ad
from torch.overrides import TorchFunctionMode
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map_only

import attn_mlir
import reference
from attn_mlir import _loader
from attn_mlir._ops import call
from checks import assert_close, check_dense


def heads_last(device, batch=2, heads=4, length=200, size=64):
    """[B, H, L, D], stored as [B, L, H, D]."""
    return torch.randn(batch, length, heads, size, device=device).bfloat16().transpose(1, 2)


def qkv(device, **sizes):
    return {name: heads_last(device, **sizes) for name in "qkv"}


def dense_with_options(device, batch=2, heads=4, length=200):
    return {
        "q": heads_last(device, batch, heads, length),
        "k": heads_last(device, batch, heads // 2, length + 9),
        "v": heads_last(device, batch, heads // 2, length + 9, size=32),
        "scale": 20 / length,
        "softcap": length / 4,
        "window": (length // 3, heads),
        "align": "bottom_right",
        "bias": torch.randn(heads, 1, length + 9, device=device),
        "mask": torch.rand(length, length + 9, device=device) < 0.9,
        "slopes": torch.rand(heads, device=device),
        "sink": torch.randn(batch, heads, device=device),
        "return_lse": True,
    }


def skip_list_with_numbers(device, batch=2, heads=4, length=200):
    tensors = qkv(device, batch=batch, heads=heads, length=length)
    ranges = [(start, start + 1) for start in range(batch)]
    return {**tensors, "threshold": -1 / batch, "descending": batch % 2 == 0, "must_keep": ranges}


def skip_list_with_tensors(device, batch=2, heads=4, length=200):
    tiles = (length + 127) // 128
    shape = (batch, heads, tiles, tiles + 2)
    return {
        **qkv(device, batch=batch, heads=heads, length=length),
        "read_list": torch.randint(-1, tiles + 1, shape, dtype=torch.int16, device=device),
        "threshold": torch.randn((), device=device) + 3,
        "descending": torch.rand((), device=device) < 0.5,
        "return_lse": True,
    }


def merge_parts(device, batch=2, heads=4, length=200):
    return {
        "outs": [heads_last(device, batch, heads, length) for _ in range(2)],
        "lses": [torch.randn(batch, heads, length, device=device) for _ in range(2)],
    }


every_op = pytest.mark.parametrize(
    ("op", "make"),
    [
        pytest.param(attn_mlir.dense, qkv, id="dense"),
        pytest.param(attn_mlir.dense, dense_with_options, id="dense_options"),
        pytest.param(attn_mlir.skip_list, skip_list_with_numbers, id="skip_list_numbers"),
        pytest.param(attn_mlir.skip_list, skip_list_with_tensors, id="skip_list_tensors"),
        pytest.param(attn_mlir.merge, merge_parts, id="merge"),
    ],
)

OTHER_SIZES = {"batch": 3, "heads": 6, "length": 300}


def assert_same(results, expected):
    torch.testing.assert_close(results, expected, atol=0, rtol=0, check_stride=True)


def tensors_in(arguments):
    return [leaf for leaf in tree_leaves(arguments) if isinstance(leaf, torch.Tensor)]


class Recorder(TorchDispatchMode):
    """Notes the last of our ops that passes through the dispatcher."""

    def __torch_dispatch__(self, op, types, args=(), kwargs=None):
        if op.namespace == "attn_mlir":
            self.op, self.args = op, args
        return op(*args, **(kwargs or {}))


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    """Nothing here depends on a kernel's code, so each device's own target is enough."""
    return request.param


@pytest.fixture(autouse=True)
def _fresh_dynamo():
    yield
    if "torch._dynamo" in sys.modules:
        torch.compiler.reset()


@every_op
def test_opcheck(op, make, device):
    with Recorder() as recorder:
        op(**make(device))
    assert set(torch.library.opcheck(recorder.op, recorder.args).values()) == {"SUCCESS"}


@every_op
@pytest.mark.parametrize("dynamic", [False, True], ids=["static", "dynamic"])
def test_compiles_whole(op, make, device, dynamic):
    compiled = torch.compile(op, fullgraph=True, dynamic=dynamic, backend="aot_eager")
    for arguments in make(device), make(device, **OTHER_SIZES):
        assert_same(compiled(**arguments), op(**arguments))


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
def test_other_sizes_strides_and_numbers_compile_nothing(op, make, device, monkeypatch):
    monkeypatch.setattr(_loader, "_modules", {})
    monkeypatch.setattr(call, "_plans", {})
    op(**make(device))
    op(**make(device, **OTHER_SIZES))
    op(**tree_map_only(torch.Tensor, torch.Tensor.contiguous, make(device, batch=1, length=1)))
    assert len(_loader._modules) == 1


def test_plans_are_bounded(monkeypatch):
    monkeypatch.setattr(call, "_plans", {})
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
    torch.library.opcheck(recorder.op, recorder.args, test_utils="test_faketensor")


@every_op
def test_autocast_casts_the_main_tensors_alone(op, make, device):
    arguments = make(device)
    first = next(iter(arguments))
    widened = tree_map_only(torch.Tensor, torch.Tensor.float, arguments[first])
    with torch.autocast(device, torch.bfloat16):
        results = op(**{**arguments, first: widened})
    assert_same(results, op(**arguments))


def test_autocast_widens_options_and_compiles(device):
    q, k, v = qkv(device).values()
    sink = torch.randn(4, device=device).bfloat16()
    compiled = torch.compile(attn_mlir.dense, fullgraph=True, backend="aot_eager")
    with torch.autocast(device, torch.float16):
        out = compiled(q.float(), k.float(), v, sink=sink)
    assert_same(out, attn_mlir.dense(q.half(), k.half(), v.half(), sink=sink.float()))


@every_op
def test_forward_ignores_autograd_and_backward_raises(op, make, device):
    arguments = make(device)
    with torch.inference_mode():
        expected = op(**arguments)
    tensors_in(arguments)[1].requires_grad_()
    results = op(**arguments)
    assert_same(results, expected)
    with pytest.raises(NotImplementedError, match=f"attn_mlir.{op.__name__} computes no gradients"):
        tree_leaves(results)[0].sum().backward()
    with torch.no_grad():
        assert not tree_leaves(op(**arguments))[0].requires_grad


def test_other_ways_to_ask_for_a_gradient_raise_too():
    q, k, v = qkv("cpu", length=4).values()
    message = "attn_mlir.dense computes no gradients"
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match=message):
        attn_mlir.dense(forward_ad.make_dual(q, q), k, v)
    with pytest.raises(RuntimeError, match=message):
        torch.compile(attn_mlir.dense, backend="aot_eager")(
            q.requires_grad_(), k, v
        ).sum().backward()


def test_a_negated_view_is_read_as_it_looks():
    q, k, v = torch.randn(3, 1, 1, 4, 16)
    negated = torch.complex(v, v).conj().imag
    assert_close(attn_mlir.dense(q, k, negated), reference.dense(q, k, -v).out)


def test_a_repeated_call_still_reaches_whatever_observes_it():
    """Unobserved, a call passes the dispatcher by."""
    q, k, v = qkv("cpu", length=4).values()
    expected = attn_mlir.dense(q, k, v)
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
    assert recorder.op == op
    with torch.autograd.profiler.profile() as profile:
        attn_mlir.dense(q, k, v)
    assert "attn_mlir::dense" in [event.name for event in profile.function_events]
    with torch.autocast("cpu", torch.float16):
        assert attn_mlir.dense(q, k, v).dtype == torch.float16
    assert attn_mlir.dense(q.to("meta"), k.to("meta"), v.to("meta")).is_meta


def overwrite(arguments, others):
    for tensor, other in zip(tensors_in(arguments), tensors_in(others), strict=True):
        tensor.copy_(other)


@pytest.mark.gpu
@every_op
def test_a_cuda_graph_reads_its_inputs_anew(op, make):
    arguments = make("cuda")
    op(**arguments)
    graph = torch.cuda.CUDAGraph()
    with torch.cuda.graph(graph):
        results = op(**arguments)
    for _ in range(3):
        overwrite(arguments, make("cuda"))
        graph.replay()
        assert_same(results, op(**arguments))


@pytest.mark.gpu
@every_op
def test_a_side_stream_orders_the_call(op, make):
    arguments, later = make("cuda"), make("cuda")
    expected = op(**later)
    torch.cuda.synchronize()
    with torch.cuda.stream(torch.cuda.Stream()):
        # A launch on any other stream would run during the sleep, and read the old inputs.
        torch.cuda._sleep(50_000_000)
        overwrite(arguments, later)
        results = op(**arguments)
    torch.cuda.synchronize()
    assert_same(results, expected)


@pytest.mark.gpu
def test_a_thread_that_has_never_used_cuda():
    arguments = qkv("cuda")
    expected = attn_mlir.dense(**arguments)
    with ThreadPoolExecutor(1) as pool:
        assert_same(pool.submit(attn_mlir.dense, **arguments).result(), expected)


@pytest.mark.gpu
@pytest.mark.skipif(torch.cuda.device_count() < 2, reason="needs two GPUs")
def test_a_call_follows_its_tensors_to_another_gpu():
    q, k, v = qkv("cuda:1").values()
    with torch.cuda.device(0):
        check_dense(q, k, v)
        assert torch.cuda.current_device() == 0
        with pytest.raises(ValueError, match="k must be on q's device cuda:1, got cuda:0"):
            attn_mlir.dense(q, k.to("cuda:0"), v)


BOTH_COMPILERS = """
import torch
import triton.language as tl
from triton.backends.compiler import GPUTarget

@triton.jit
def store_one(address):
    tl.store(address, 1.0)

kernel = triton.compiler.ASTSource(store_one, {"address": "*fp32"})
print("st.global" in triton.compile(kernel, GPUTarget("cuda", 90, 32)).asm["ptx"])
ones = torch.ones(1, 1, 4, 16)
print(torch.allclose(attn_mlir.dense(ones, ones, ones), ones))
"""


@pytest.mark.parametrize("imports", ["triton, attn_mlir", "attn_mlir, triton"])
def test_triton_and_its_own_llvm_share_a_process(imports, tmp_path):
    if importlib.util.find_spec("triton") is None:
        pytest.skip("Triton is not installed")
    script = tmp_path / "both.py"
    script.write_text(f"import {imports}\n{BOTH_COMPILERS}")
    caches = dict.fromkeys(["ATTN_CACHE_DIR", "TRITON_CACHE_DIR"], str(tmp_path))
    output = subprocess.check_output([sys.executable, script], env=os.environ | caches, text=True)
    assert output.split() == ["True", "True"]
