"""Who picks the target. Naming the GPU's for tensors on the CPU raises, which shows the choice."""

import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import attn_mlir

Q = torch.ones(1, 1, 4, 16)
BAND = (Path(__file__).parents[2] / "examples" / "band.mlir").read_text()


def attend(q=Q):
    return attn_mlir.dense(q, q, q)


def band(module):
    q = torch.ones(1, 1, 4, 128, dtype=torch.bfloat16)
    return module(q, q, q, 2, 0.0)


def chosen(call=attend):
    """The target that `call` uses."""
    try:
        out = call()
    except ValueError as error:
        if str(error) != "target 'sm_90a' needs tensors on a CUDA device, got tensors on the CPU":
            raise
        return "sm_90a"
    torch.testing.assert_close(out, torch.ones_like(out))
    return "cpu"


def test_a_scope_outranks_the_environment_which_outranks_the_device(monkeypatch):
    assert chosen() == "cpu"
    monkeypatch.setenv("ATTN_TARGET", "sm_90a")
    assert chosen() == "sm_90a"
    with attn_mlir.target("cpu"):
        assert chosen() == "cpu"
    monkeypatch.setenv("ATTN_TARGET", "")
    assert chosen() == "cpu"


def test_scopes_nest_and_end_on_an_exception():
    with attn_mlir.target("sm_90a"):
        with pytest.raises(KeyError), attn_mlir.target("cpu"):
            raise KeyError(chosen())
        assert chosen() == "sm_90a"
        with attn_mlir.target("cpu"):
            assert chosen() == "cpu"
    assert chosen() == "cpu"


def test_each_thread_has_its_own_scope():
    both_inside = threading.Barrier(2)

    def choose(name):
        with attn_mlir.target(name):
            both_inside.wait()
            try:
                return chosen()
            finally:
                both_inside.wait()

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(choose, ["cpu", "sm_90a"])) == ["cpu", "sm_90a"]


def test_a_compiled_function_follows_the_scope_and_the_environment(monkeypatch):
    compiled = torch.compile(attend, fullgraph=True, backend="aot_eager")
    assert chosen(compiled) == "cpu"
    with attn_mlir.target("sm_90a"):
        assert chosen(compiled) == "sm_90a"
        with ThreadPoolExecutor(1) as pool:
            assert pool.submit(chosen, compiled).result() == "cpu"
    assert chosen(compiled) == "cpu"
    monkeypatch.setenv("ATTN_TARGET", "sm_90a")
    assert chosen(compiled) == "sm_90a"


@pytest.mark.parametrize(("outer", "inner"), [("cpu", "sm_90a"), ("sm_90a", "cpu")])
def test_a_scope_inside_a_compiled_function_holds(outer, inner):
    @torch.compile(fullgraph=True, backend="aot_eager")
    def scoped():
        with attn_mlir.target(inner):
            return attend()

    with attn_mlir.target(outer):
        assert chosen(scoped) == inner
        assert chosen() == outer


def test_a_module_keeps_a_named_target_and_otherwise_follows_each_call():
    free, for_cpu = attn_mlir.compile(BAND), attn_mlir.compile(BAND, "cpu")
    with attn_mlir.target("sm_90a"):
        for_gpu = attn_mlir.compile(BAND)
        assert chosen(lambda: band(free)) == "sm_90a"
        assert chosen(lambda: band(for_cpu)) == "cpu"
    assert chosen(lambda: band(free)) == "cpu"
    assert chosen(lambda: band(for_gpu)) == "sm_90a"


def test_an_unknown_target_is_refused(monkeypatch):
    known = "must be one of cpu, sm_90a, got 'sm_70'"
    with pytest.raises(ValueError, match=f"target {known}"), attn_mlir.target("sm_70"):
        pass
    with pytest.raises(ValueError, match=f"target {known}"):
        attn_mlir.compile(BAND, "sm_70")
    with pytest.raises(TypeError, match="target must be a string, got 90"):
        attn_mlir.compile(BAND, 90)
    monkeypatch.setenv("ATTN_TARGET", "sm_70")
    with pytest.raises(ValueError, match=f"ATTN_TARGET {known}"):
        attend()


@pytest.mark.gpu
def test_tensors_on_the_gpu_take_only_its_target():
    with attn_mlir.target("sm_90a"):
        torch.testing.assert_close(attend(Q.cuda()).cpu(), Q)
    message = "target 'cpu' needs tensors on the CPU, got tensors on cuda:0"
    with pytest.raises(ValueError, match=message), attn_mlir.target("cpu"):
        attend(Q.cuda())
