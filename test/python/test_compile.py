"""attn_mlir.compile: entries, array libraries, and the examples that ship with the package."""

import subprocess
import sys
import textwrap
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy
import pytest
import torch

import attn_mlir
import reference
from checks import assert_close

ROOT = Path(__file__).parents[2]

TWO_ENTRIES = """
!rows = tensor<1x2x40x16xf32>
!lse = tensor<1x2x40xf32>

func.func @scaled(%q: !rows, %k: !rows, %v: !rows, %scale: f32) -> !rows {
  %empty = tensor.empty() : !rows
  %out = attn.dense ins(%q, %k, %v : !rows, !rows, !rows) scale(%scale)
      outs(%empty : !rows) -> !rows
  return %out : !rows
}

func.func @windowed(%q: !rows, %k: !rows, %v: !rows, %left: index) -> (!rows, !lse) {
  %o = tensor.empty() : !rows
  %l = tensor.empty() : !lse
  %out, %lse = attn.dense ins(%q, %k, %v : !rows, !rows, !rows) left(%left)
      outs(%o, %l : !rows, !lse) -> !rows, !lse
  return %out, %lse : !rows, !lse
}
"""


@pytest.fixture(scope="module")
def module():
    return attn_mlir.compile(TWO_ENTRIES)


@pytest.fixture
def qkv():
    return torch.randn(3, 1, 2, 40, 16)


class Foreign:
    """An array of a library that knows only the first DLPack protocol."""

    def __init__(self, array, device=(1, 0)):
        self.array, self.device = array, device

    def __dlpack__(self, stream=None):
        return self.array.__dlpack__()

    def __dlpack_device__(self):
        return self.device


def test_tensors_give_tensors_on_their_device(module, qkv, device):
    out, lse = module["windowed"](*qkv.to(device), 7)
    assert (out.device.type, lse.device.type) == (device, device)
    expected = reference.dense(*qkv, window=(7, None))
    assert_close(out, expected.out)
    assert_close(lse, expected.lse)


@pytest.mark.parametrize(
    "prepare",
    [
        lambda array: array,
        numpy.asfortranarray,
        lambda array: array[:, :, ::-1].copy()[:, :, ::-1],
        lambda array: numpy.broadcast_to(array, array.shape),
        Foreign,
    ],
    ids=["plain", "fortran", "reversed", "read_only", "foreign"],
)
def test_host_arrays_give_numpy_arrays(module, qkv, prepare):
    out = module["scaled"](*map(prepare, qkv.numpy()), 0.5)
    assert type(out) is numpy.ndarray
    assert_close(torch.from_numpy(out), reference.dense(*qkv, scale=0.5).out)


@pytest.mark.gpu
def test_cupy_arrays_run_on_cupys_stream(module, qkv):
    cupy = pytest.importorskip("cupy")
    with cupy.cuda.Stream(non_blocking=True):
        out = module["scaled"](*map(cupy.asarray, qkv.numpy()), 0.5)
        assert type(out) is cupy.ndarray
        result = out.get()
    assert_close(torch.from_numpy(result), reference.dense(*qkv, scale=0.5).out)


@pytest.mark.parametrize("scale", [1, numpy.float32(1), numpy.int8(1), numpy.True_])
def test_any_kind_of_number_is_a_scalar(module, qkv, scale):
    assert_close(module["scaled"](*qkv, scale), reference.dense(*qkv, scale=1).out)


def test_a_negated_view_is_read_as_it_looks(module, qkv):
    q, k, v = qkv
    negated = torch.complex(v, v).conj().imag
    assert negated.is_neg()
    assert_close(module["scaled"](q, k, negated, 0.5), reference.dense(q, k, -v, scale=0.5).out)


def test_threads_share_an_entry(module, qkv):
    scales = [0.1 * step for step in range(8)]
    with ThreadPoolExecutor(4) as pool:
        outs = list(pool.map(lambda scale: module["scaled"](*qkv, scale), scales))
    for out, scale in zip(outs, scales, strict=True):
        assert_close(out, reference.dense(*qkv, scale=scale).out)


def test_entries_are_chosen_by_name(module, qkv):
    assert module.entries == ("scaled", "windowed")
    with pytest.raises(TypeError, match="entries scaled, windowed: choose one"):
        module(*qkv, 0.5)
    with pytest.raises(KeyError, match="no entry 'other', only scaled, windowed"):
        module["other"]


@pytest.mark.parametrize(
    ("change", "error", "message"),
    [
        (lambda q, k, v: (q, k, v), ValueError, "needs 4 inputs, but got 3"),
        (lambda q, k, v: (q, k.half(), v, 1.0), TypeError, "input 1 .* f32, but has f16"),
        (lambda q, k, v: (q, k, v[0], 1.0), ValueError, "input 2 must have rank 4"),
        (lambda q, k, v: (q, k, 2.0, 1.0), TypeError, "input 2 .* the float 2"),
        (lambda q, k, v: (q, k, v, None), TypeError, "input 3 .* or a number, got None"),
        (lambda q, k, v: (q, k, v, 2**64), ValueError, "input 3 must fit in 64 bits"),
        (lambda q, k, v: (q, k.numpy(), v, 1.0), TypeError, "input 1 .* same library as input 0"),
        (lambda q, k, v: (q, k.to("meta"), v, 1.0), ValueError, "input 1 .* CUDA device, got meta"),
        (lambda q, k, v: (q.to_sparse(), k, v, 1.0), TypeError, "input 0 must be a strided"),
        (lambda q, k, v: (q.requires_grad_(), k, v, 1.0), ValueError, "input 0 requires a grad"),
        (lambda q, k, v: (q.numpy().astype(">f4"),), TypeError, "input 0 cannot .* byte order"),
        (lambda q, k, v: (Foreign(q, (2, 0)), k, v, 1.0), TypeError, "input 0 is not in host"),
    ],
)
def test_bad_inputs_are_named(module, qkv, change, error, message):
    with pytest.raises(error, match=message):
        module["scaled"](*change(*qkv))


@pytest.mark.gpu
def test_inputs_on_two_devices_are_refused(module, qkv):
    q, k, v = qkv
    with pytest.raises(ValueError, match=r"input 1 .* same device as input 0, got cpu and cuda:0"):
        module["scaled"](q.cuda(), k, v, 1.0)


@pytest.mark.parametrize(
    ("text", "error", "message"),
    [
        (TWO_ENTRIES.replace("attn.dense", "attn.dunce"), ValueError, r"7:\d+.*attn.dunce"),
        (b"\xff\xfe nonsense", ValueError, "1:1"),
        ("", ValueError, "public function"),
        (Path("module.mlir"), TypeError, "text must be a str or bytes of MLIR, got .*module.mlir"),
    ],
    ids=["unknown_op", "not_text", "empty", "path"],
)
def test_bad_text_is_refused_at_once(text, error, message):
    with pytest.raises(error, match=message):
        attn_mlir.compile(text)


def test_windows_line_ends_and_a_byte_order_mark_are_read(qkv):
    module = attn_mlir.compile("\ufeff" + TWO_ENTRIES.replace("\n", "\r\n"))
    assert_close(module["scaled"](*qkv, 0.5), reference.dense(*qkv, scale=0.5).out)


def test_pytorch_is_not_needed():
    script = """
        import sys
        sys.modules["torch"] = None
        import attn_mlir, numpy
        rows = numpy.ones((1, 2, 40, 16), "float32")
        print(attn_mlir.compile(sys.argv[1])["scaled"](rows, rows, 3 * rows, 1.0).mean().round(3))
        try:
            attn_mlir.dense
        except AttributeError as error:
            print(error)
    """
    command = [sys.executable, "-c", textwrap.dedent(script), TWO_ENTRIES]
    lines = subprocess.check_output(command, text=True).splitlines()
    assert lines == ["3.0", "attn_mlir.dense needs PyTorch, which is not installed"]
