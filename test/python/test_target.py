"""Who picks the target, and where it runs."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch

import attn_mlir
from attn_mlir import _loader, _native
from attn_mlir._target import Target
from calls import forget_calls, watch_shortcuts
from places import on_each_gpu_target

Q = torch.ones(1, 1, 4, 16)
BAND = (Path(__file__).parents[2] / "examples" / "band.mlir").read_text()

_last = threading.local()


@pytest.fixture(autouse=True)
def _launches_are_noted(monkeypatch):
    launch = _native.launch

    def note(entry):
        _last.entry = entry

    monkeypatch.setattr(_native, "launch", lambda entry, *rest: note(entry) or launch(entry, *rest))
    forget_calls(monkeypatch)
    watch_shortcuts(monkeypatch, note)


def attend(q=Q):
    return attn_mlir.dense(q, q, q)


def band(module):
    q = torch.ones(1, 1, 4, 128, dtype=torch.bfloat16)
    return module(q, q, q, 2, 0.0)


def target_of(call):
    """What the code that `call` launches was compiled for."""
    out = call()
    torch.testing.assert_close(out, torch.ones_like(out))
    modules = list(_loader._modules.items())
    return next(target for (_, target), entries in modules if _last.entry in entries.values())


def chosen(call=attend):
    target = target_of(call)
    assert target.emulated == (target.name != "cpu")
    return target.name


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


def backward_of(call):
    """Runs `call` now. What it returns runs backward, to a gradient of v that is all ones."""
    v = Q.clone().requires_grad_()
    out = call(Q, Q, v)
    return lambda: torch.autograd.grad(out, v, torch.ones_like(out))[0]


@pytest.mark.parametrize("is_compiled", [False, True], ids=["eager", "compiled"])
def test_backward_takes_the_target_of_forward(is_compiled):
    compiled = torch.compile(attn_mlir.dense, fullgraph=True, backend="aot_eager")
    dense = compiled if is_compiled else attn_mlir.dense
    with attn_mlir.target("sm_90a"):
        backward = backward_of(dense)
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(chosen, backward).result() == "sm_90a"
    backward = backward_of(dense)
    with attn_mlir.target("sm_90a"):
        assert chosen(backward) == "cpu"


def test_backward_ignores_a_later_change_of_the_environment(monkeypatch):
    on_cpu = backward_of(attn_mlir.dense)
    monkeypatch.setenv("ATTN_TARGET", "sm_90a")
    assert chosen(on_cpu) == "cpu"
    emulated = backward_of(attn_mlir.dense)
    monkeypatch.delenv("ATTN_TARGET")
    assert chosen(emulated) == "sm_90a"


def test_a_module_keeps_a_named_target_and_otherwise_follows_each_call():
    free, for_cpu = attn_mlir.compile(BAND), attn_mlir.compile(BAND, "cpu")
    with attn_mlir.target("sm_90a"):
        for_gpu = attn_mlir.compile(BAND)
        assert chosen(lambda: band(free)) == "sm_90a"
        assert chosen(lambda: band(for_cpu)) == "cpu"
    assert chosen(lambda: band(free)) == "cpu"
    assert chosen(lambda: band(for_gpu)) == "sm_90a"


def test_an_unknown_target_is_refused(monkeypatch):
    known = "must be one of cpu, sm_89, sm_90a, sm_100a, got 'sm_70'"
    with pytest.raises(ValueError, match=f"target {known}"), attn_mlir.target("sm_70"):
        pass
    with pytest.raises(ValueError, match=f"target {known}"):
        attn_mlir.compile(BAND, "sm_70")
    with pytest.raises(TypeError, match="target must be a string, got 90"):
        attn_mlir.compile(BAND, 90)
    monkeypatch.setenv("ATTN_TARGET", "sm_70")
    with pytest.raises(ValueError, match=f"ATTN_TARGET {known}"):
        attend()


def test_the_emulator_is_announced_once_for_each_target():
    script = """if True:
        import attn_mlir, torch
        for length, name in enumerate(["cpu", "sm_90a", "sm_89", "sm_90a"], 1):
            with attn_mlir.target(name):
                attn_mlir.dense(*torch.ones(3, 1, 1, length, 16))
    """
    run = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert [line for line in run.stderr.splitlines() if "emulator" in line] == [
        f"attn_mlir runs target {name} in the emulator, since the tensors are on the CPU"
        for name in ("sm_90a", "sm_89")
    ]


@on_each_gpu_target
def test_tensors_on_the_gpu_take_the_named_target(target):
    with attn_mlir.target(target):
        assert target_of(lambda: attend(Q.cuda())) == Target(target, emulated=False)


@pytest.mark.gpu
def test_tensors_on_the_gpu_take_its_best_target_and_never_cpu():
    """sm_100a is never a default."""
    best = "sm_90a" if torch.cuda.get_device_capability() == (9, 0) else "sm_89"
    assert target_of(lambda: attend(Q.cuda())) == Target(best, emulated=False)
    message = "target 'cpu' needs tensors on the CPU, got tensors on cuda:0"
    with pytest.raises(ValueError, match=message), attn_mlir.target("cpu"):
        attend(Q.cuda())


@pytest.mark.gpu("sm_90a")
@pytest.mark.parametrize(
    ("targets", "best"),
    [("sm_89,sm_90a", "sm_90a"), ("sm_90a,sm_89", "sm_90a"), ("cpu,sm_89", "sm_89")],
)
def test_hopper_runs_the_best_of_a_modules_targets(targets, best):
    built = Path(__file__).parents[2] / "build" / "bin"
    attn_run = shutil.which("attn-run", path=built) or "attn-run"
    source = Path(__file__).parents[1] / "Integration" / "online.mlir"
    command = [attn_run, source, "--target", targets, "--check"]
    output = subprocess.check_output(command, text=True)
    assert output.startswith(f"Running target {best} on the GPU")
    assert output.endswith("The check passed.\n")
