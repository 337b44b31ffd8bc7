"""The ops work on a PyTorch that lacks the private names by which they are quick."""

import runpy

import pytest
import torch
from torch.autograd import forward_ad

import attn_mlir
from attn_mlir import _tensors, _versions
from attn_mlir._ops import call, observers, registry, shortcuts
from calls import Recorder, assert_same, both_passes, each_call, each_device, forget_calls, qkv

PRIVATE = ["is_observed", "only_backend_remains", "past_autograd", "wants_gradient"]


def use_public_names(monkeypatch):
    monkeypatch.setattr(_versions, "if_it_passes", lambda trial, otherwise: lambda _: otherwise)
    public = runpy.run_path(observers.__file__)
    for name in PRIVATE:
        monkeypatch.setattr(registry, name, public[name])
    monkeypatch.setattr(shortcuts, "is_observed", public["is_observed"])
    monkeypatch.setattr(_tensors, "_empty", _tensors._empty_anywhere)
    for module in call, _tensors:
        monkeypatch.setattr(module, "tensors_on", _tensors._TensorsInCapsules)
    forget_calls(monkeypatch)


@pytest.mark.parametrize(
    ("trial", "chosen"), [(lambda f: True, min), (lambda f: False, max), (lambda f: f.gone, max)]
)
def test_a_function_is_kept_only_if_its_trial_passes(trial, chosen):
    assert _versions.if_it_passes(trial, otherwise=max)(min) is chosen


@pytest.mark.skipif(torch.__version__ < "2.11", reason="some of the names are newer")
def test_this_pytorch_takes_the_quick_way():
    assert [getattr(observers, name).__name__ for name in PRIVATE] == PRIVATE
    assert _tensors.tensors_on is _tensors.Tensors
    assert _tensors._empty is not _tensors._empty_anywhere


@each_call("dense_options", "merge")
@each_device
@pytest.mark.usefixtures("_repeatable")
def test_the_public_way_gives_the_same_bits(op, make, device, monkeypatch):
    arguments = make(device)
    expected = op(**arguments), both_passes(op, arguments)
    use_public_names(monkeypatch)
    with torch.no_grad():
        results = op(**arguments)
    assert_same((results, both_passes(op, arguments)), expected)


@pytest.mark.parametrize("offset", [0, 1])
def test_the_public_way_refuses_a_view_of_freed_storage(offset, monkeypatch):
    """FSDP frees parameters so."""
    use_public_names(monkeypatch)
    q, k, v = qkv("cpu").values()
    k, v = k[offset : offset + 1], v[:1]
    k.untyped_storage().resize_(0)
    with pytest.raises(ValueError, match=r"shape \[1, 4, 200, 64\] whose storage has been freed"):
        attn_mlir.dense(q[:1], k, v)


def test_on_the_public_way_a_mode_sees_the_call_and_no_tangent_is_lost(monkeypatch):
    use_public_names(monkeypatch)
    q, k, v = qkv("cpu").values()
    with Recorder() as recorder:
        attn_mlir.dense(q, k, v)
    assert [called.op.name() for called in recorder.calls] == ["attn_mlir::dense"]
    with forward_ad.dual_level(), pytest.raises(NotImplementedError, match="forward-mode"):
        attn_mlir.dense(forward_ad.make_dual(q, k), k, v)
