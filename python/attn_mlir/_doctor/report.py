"""Prints the machine, then each check as it ends."""

import importlib.util
import textwrap
from collections.abc import Sequence
from contextlib import closing
from functools import partial

from attn_mlir._doctor import machine
from attn_mlir._worker import Worker, WorkerError

_INDENT = 12


def report(filters: Sequence[str], targets: Sequence[str] | None, timeout: float) -> bool:
    """True if some checks ran, and all of them passed."""
    with closing(Worker()) as worker:
        try:
            facts, gpu_targets = worker.run(machine.describe, timeout)
        except WorkerError as failure:
            _print("FAILED", f"describing the machine: {failure}")
            return False
        for name, fact in facts.items():
            _print(name, fact)
        if importlib.util.find_spec("torch") is None:
            print("\nNo op was checked, since the ops need PyTorch.")
            return False

        names = _chosen_checks(filters)
        if not names:
            return False
        passed = []
        for target in targets or ["cpu", *gpu_targets]:
            device = "cuda" if target in gpu_targets else "cpu"
            print(f"\nTarget {target}, {_place(target, device)}", flush=True)
            passed += [_passes(worker, name, target, device, timeout) for name in names]
    print(f"\n{sum(passed)} of {len(passed)} checks passed.")
    return all(passed)


def _chosen_checks(filters: Sequence[str]) -> list[str]:
    """Those whose name holds a filter. It says so, and chooses none, if one matches nothing."""
    from attn_mlir._doctor.calls import CALLS  # needs PyTorch

    for text in filters:
        if not any(text in name for name in CALLS):
            print(f"\nNo check has {text!r} in its name. They are {', '.join(CALLS)}.")
            return []
    return [name for name in CALLS if any(text in name for text in filters or [""])]


def _passes(worker: Worker, name: str, target: str, device: str, timeout: float) -> bool:
    """Runs one check, and prints its line."""
    from attn_mlir._doctor.check import check  # needs PyTorch

    try:
        error = worker.run(partial(check, name, target, device), timeout)
    except WorkerError as failure:
        _print("  FAILED", f"{name}: {failure}")
        return False
    _print("  ok", f"{name}: error {error:.1e}")
    return True


def _place(target: str, device: str) -> str:
    if device == "cuda":
        return "on the GPU"
    return "on the CPU" if target == "cpu" else "in the emulator"


def _print(label: str, text: str) -> None:
    print(label.ljust(_INDENT - 1), textwrap.indent(text, " " * _INDENT).lstrip(), flush=True)
