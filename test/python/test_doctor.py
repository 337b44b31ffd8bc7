"""`python -m attn_mlir doctor`, and the worker that keeps it alive."""

import os
import re
import signal
import subprocess
import sys
import time
from contextlib import closing
from functools import partial

import pytest
import torch
from torch.utils._pytree import tree_map_only

import attn_mlir
import reference
from attn_mlir._doctor import check, machine, report
from attn_mlir._doctor.calls import CALLS
from attn_mlir._worker import Worker, WorkerError
from calls import Recorder
from checks import noise_for
from places import each_place
from test_registry import CASES


def doctor(*arguments, **variables):
    command = [sys.executable, "-m", "attn_mlir", "doctor", *arguments]
    return subprocess.run(command, env=os.environ | variables, capture_output=True, text=True)


def test_the_report_names_the_machine_and_each_check():
    run = doctor("merge", "nearest4", "--target", "cpu", "--target", "sm_89")
    assert run.returncode == 0, run.stdout + run.stderr
    facts = dict(re.findall(r"^(\w+) +(.*)$", run.stdout.partition("\n\n")[0], re.M))
    has_gpu = torch.cuda.is_available()
    assert facts["GPU"].startswith(torch.cuda.get_device_name() if has_gpu else "none")
    assert re.search(r"CUDA \d+\.\d" if has_gpu else r"^none|CUDA", facts["Driver"])
    assert re.fullmatch(r"ptxas \d+\.\d+\.\d+", facts["Assembler"])
    assert facts["Cache"].startswith(os.environ["ATTN_CACHE_DIR"])
    assert f"Target sm_89, {'on the GPU' if has_gpu else 'in the emulator'}\n" in run.stdout
    assert re.findall(r"^  ok +(\w+):", run.stdout, re.M) == ["merge", "nearest4"] * 2
    assert run.stdout.endswith("\n4 of 4 checks passed.\n")


def test_without_pytorch_it_describes_what_it_can_and_fails(tmp_path):
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    (tmp_path / "file").touch()
    run = doctor(
        PYTHONPATH=os.pathsep.join([str(tmp_path), *sys.path]),
        ATTN_CACHE_DIR=str(tmp_path / "file" / "cache"),
        ATTN_PTXAS=str(tmp_path / "missing"),
    )
    assert run.returncode == 1
    assert re.search(r"^Cache +cannot be written: .*Not a directory", run.stdout, re.M)
    assert re.search(r"^Assembler +ptxas does not work: .*missing", run.stdout, re.M)
    assert run.stdout.endswith("No op was checked, since the ops need PyTorch.\n")


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (partial(time.sleep, 600), "no result in 2 s"),
        (partial(signal.raise_signal, signal.SIGKILL), r"was ended by signal 9 \(Killed\)"),
        (partial(os._exit, 3), "the process exited with status 3"),
        (partial(int, "x"), "ValueError: invalid literal"),
    ],
    ids=["hang", "crash", "exit", "raise"],
)
def test_a_failed_worker_is_ended_and_replaced(function, message, monkeypatch, tmp_path):
    # Importing PyTorch would take most of the time.
    (tmp_path / "sitecustomize.py").write_text("import sys; sys.modules['torch'] = None")
    monkeypatch.setenv("PYTHONPATH", os.pathsep.join([str(tmp_path), *sys.path]))
    with closing(Worker()) as worker:
        first = worker.run(os.getpid)
        assert worker.run(os.getpid) == first != os.getpid()
        with pytest.raises(WorkerError, match=message):
            worker.run(function, 2)
        with pytest.raises(ProcessLookupError):
            os.kill(first, 0)
        assert worker.run(os.getpid) != first


@pytest.fixture
def in_this_process(monkeypatch):
    def run(self, function, timeout):
        try:
            return function()
        except Exception as error:
            raise WorkerError(str(error)) from None

    monkeypatch.setattr(Worker, "run", run)


@pytest.mark.usefixtures("in_this_process")
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: 1.01 * x, "result 0 has an error of 1.0e-02, past 0.004"),
        (lambda x: x * torch.nan, "result 0 has an error of nan"),
        (lambda x: 2 * x - x.detach(), "the gradient of first has an error of 1.0e+00, past 0.01"),
    ],
    ids=["result", "nan", "gradient"],
)
def test_a_wrong_result_fails_and_the_next_check_runs(spoil, message, monkeypatch, capsys):
    merge = attn_mlir.merge

    def spoiled(outs, lses):
        out, lse = merge(outs, lses)
        return spoil(out) if out.dtype == torch.bfloat16 else out, lse

    monkeypatch.setattr(attn_mlir, "merge", spoiled)
    assert not report.report(["merge", "nearest4"], ["cpu"], 60)
    output = capsys.readouterr().out
    assert f"  FAILED    merge: {message}" in output
    assert output.endswith("\n1 of 2 checks passed.\n")


@pytest.mark.usefixtures("in_this_process")
def test_a_filter_that_matches_nothing_fails(capsys):
    assert not report.report(["merge", "dence"], None, 60)
    assert "No check has 'dence' in its name. They are dense, " in capsys.readouterr().out


def test_every_op_has_a_check():
    with Recorder() as recorder:
        for make in CALLS.values():
            op, arguments = make()
            op(**tree_map_only(torch.Tensor, lambda x: x.to("meta"), arguments))
    called = {noted.op.name().removeprefix("attn_mlir::") for noted in recorder.calls}
    registered = set(CASES) - {"reverse_members"}  # which only backward calls
    assert called == registered


def test_rounding_cannot_turn_a_choice_of_gumbel():
    _, arguments = CALLS["gumbel"]()
    q, k = arguments["q"], arguments["k"]
    z = reference.gumbel_scores(q, k, noise_for(q, k, arguments["seed"]), causal=True)
    assert z.topk(2).values.diff().abs().min() > 1e-3


@pytest.mark.wide
@each_place(without=["sm_89_cuda", "sm_90a_cuda", "sm_100a_cuda"])
@pytest.mark.parametrize("name", CALLS)
def test_every_check_passes(device, name):
    """On a GPU, run the command itself."""
    assert check.check(name, attn_mlir._target.scope.target, device) <= 1e-2


@pytest.mark.parametrize(
    ("capability", "targets"),
    [
        ((7, 5), []),
        ((8, 0), ["sm_89"]),
        ((9, 0), ["sm_89", "sm_90a"]),
        ((10, 0), ["sm_89", "sm_100a"]),
        ((12, 0), ["sm_89"]),
    ],
    ids=str,
)
def test_the_targets_of_a_gpu(capability, targets):
    assert machine.targets_for(capability) == targets
