"""Breaks a real kernel, runs it in the emulator, and prints what each seed gives.

The unbroken kernel goes the same way first, and must pass. A fault that changes
nothing, a broken kernel that passes, a crash and a hang all fail this script.
"""

import argparse
import os
import subprocess
import sys
from pathlib import Path

from faults import FAULTS

SEEDS = range(3)
# No run takes near this long: it only turns a hang into a failure.
PATIENCE_SECONDS = 300
LAST_PASS_BEFORE = "convert-tile-to-nvvm"
FIRST_PASS_AFTER = "convert-nvvm-to-emulator"


def run(*command, **options):
    return subprocess.run(
        command, capture_output=True, text=True, timeout=PATIENCE_SECONDS, check=False, **options
    )


def build_step(*command, **options):
    result = run(*command, **options)
    if result.returncode != 0:
        sys.exit(result.stderr)
    return result


class Kernel:
    """A module that is lowered as far as NVVM, and the way from there to a library."""

    def __init__(self, source, target, folder):
        self.folder = folder
        self.reference = folder / "reference.so"
        build_step("attn-compile", source, "--target", "cpu", "-o", self.reference)

        lower = ["attn-opt", source, f"--attn-lower=target={target} emulate=true"]
        dump = build_step(*lower, f"--mlir-print-ir-after={LAST_PASS_BEFORE}")
        self.text = dump.stderr
        pipeline = build_step(*lower, "--dump-pass-pipeline").stderr
        self.rest = "builtin.module(" + pipeline[pipeline.index(FIRST_PASS_AFTER) :].strip()

    def build(self, name, text):
        stem = self.folder / name
        Path(f"{stem}.mlir").write_text(text)
        llvm = build_step("attn-opt", f"{stem}.mlir", f"--pass-pipeline={self.rest}").stdout
        ir = build_step("mlir-translate", "--mlir-to-llvmir", input=llvm).stdout
        flags = ["-O0", "-mcpu=native", "-relocation-model=pic", "-filetype=obj"]
        build_step("llc", *flags, "-o", f"{stem}.o", input=ir)
        build_step("cc", "-shared", f"{stem}.o", "-lm", "-o", f"{stem}.so")
        return f"{stem}.so"

    def outcome(self, library, seed):
        command = ["attn-run", library, "--check", "--reference", self.reference]
        result = run(*command, env=os.environ | {"ATTN_EMULATOR_SEED": str(seed)})
        if result.returncode == 0:
            return "passes"
        if "emulated kernel" in result.stderr:
            return result.stderr[result.stderr.index("emulated kernel") :].strip()
        if result.returncode > 0 and "FAILED" in result.stdout:
            return "gives a wrong result"
        sys.exit(f"{library} ended with status {result.returncode}: {result.stderr}")

    def report(self, name, text, *, should_pass):
        library = self.build(name, text)
        outcomes = [self.outcome(library, seed) for seed in SEEDS]
        for outcome in outcomes:
            print(f"{name}: {outcome}", flush=True)
        return all((outcome == "passes") == should_pass for outcome in outcomes)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source")
    parser.add_argument("target")
    parser.add_argument("folder", type=Path, help="where to keep what is built")
    parser.add_argument("faults", nargs="+", choices=FAULTS)
    parser.add_argument("--singly", action="store_true", help="break one site at a time")
    arguments = parser.parse_args()
    arguments.folder.mkdir(parents=True, exist_ok=True)

    kernel = Kernel(arguments.source, arguments.target, arguments.folder)
    verdicts = [kernel.report("unbroken", kernel.text, should_pass=True)]
    for name in arguments.faults:
        fault = FAULTS[name]
        sites = fault.sites(kernel.text)
        if fault.inject(kernel.text, sites) == kernel.text:
            sys.exit(f"{name} changes nothing")
        for chosen in [[site] for site in sites] if arguments.singly else [sites]:
            broken = fault.inject(kernel.text, chosen)
            verdicts.append(kernel.report(name, broken, should_pass=False))
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
