"""The examples, and those in the manual, do what they say."""

import ctypes
import os
import re
import runpy
import subprocess
import sys
from pathlib import Path
from unittest.mock import Mock

import pytest
import torch

from calls import each_device
from places import on_each_gpu_target

ROOT = Path(__file__).parents[2]


@pytest.mark.parametrize(
    "page",
    [
        str(page.relative_to(ROOT))
        for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
        if "```python" in page.read_text("utf-8")
    ],
)
def test_the_manual_runs(page, monkeypatch):
    monkeypatch.chdir(ROOT)
    manual = ROOT / page
    examples = re.findall(r"^```python\n(.*?)^```", manual.read_text("utf-8"), re.M | re.S)
    assert examples
    exec(compile("\n".join(examples), manual.name, "exec"), {})


@pytest.mark.parametrize("name", ["windows", "speed"])
def test_a_picture_is_what_its_script_draws(name, capsys):
    runpy.run_path(str(ROOT / "scripts" / f"draw_{name}.py"), run_name="__main__")
    assert capsys.readouterr().out == (ROOT / "docs" / f"{name}.svg").read_text()


def test_the_demo_skips_tiles_and_stays_close_to_dense():
    output = subprocess.check_output([sys.executable, ROOT / "examples" / "denoise.py"], text=True)
    assert torch.cuda.is_available() or "sm_90a runs in the emulator" in output
    steps = re.findall(r"^ +\d+ +([\d.]+)% +(\S+)", output, re.M)
    skipped, errors = (list(map(float, column)) for column in zip(*steps, strict=True))
    assert skipped == sorted(skipped)
    assert skipped[0] == 0
    assert skipped[-1] > 30
    assert all(error < 1e-2 for error in errors)


@each_device
def test_hard_attention_learns_to_recall(device, capsys, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: device == "cuda")
    runpy.run_path(str(ROOT / "examples" / "recall.py"), run_name="__main__")
    output = capsys.readouterr().out
    assert output.startswith("Training on the CPU") == (device == "cpu")
    accuracies = [float(found) for found in re.findall(r"^ +\d+ +([\d.]+)%$", output, re.M)]
    assert accuracies[0] < 5
    assert accuracies[-1] > 95


@on_each_gpu_target
def test_a_host_launches_the_ptx_by_itself(target):
    command = [sys.executable, ROOT / "examples" / "own_runtime.py", target]
    tools = {"PATH": os.pathsep.join([str(ROOT / "build" / "bin"), os.environ["PATH"]])}
    output = subprocess.check_output(command, env=os.environ | tools, text=True)
    assert float(output.removeprefix("relative error")) < 6e-4


def test_a_host_says_that_it_lacks_the_driver(monkeypatch: pytest.MonkeyPatch) -> None:
    monkeypatch.setattr(ctypes, "CDLL", Mock(side_effect=OSError("no such file")))
    with pytest.raises(SystemExit, match=r"needs an NVIDIA GPU and its CUDA driver.*no such file"):
        runpy.run_path(str(ROOT / "examples" / "own_runtime.py"), run_name="__main__")


def test_the_defined_variants_run(capsys):
    runpy.run_path(str(ROOT / "examples" / "variants.py"), run_name="__main__")
    assert float(capsys.readouterr().out.split()[-1].rstrip(".")) > 0
