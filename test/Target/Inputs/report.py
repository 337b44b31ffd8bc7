"""Prints what `attn-compile FILE --target TARGET --report` prints. Usage: report.py FILE TARGET

A report costs a compilation, so it is kept in ATTN_CACHE_DIR, if that is set, for the build that
ATTN_TEST_BUILD names.
"""

import hashlib
import os
import subprocess
import sys
from pathlib import Path


def _compile(module, target):
    command = ["attn-compile", "-", "--target", target, "--report"]
    return subprocess.check_output(command, input=module, text=True)


def report(module, target):
    if "ATTN_CACHE_DIR" not in os.environ:
        return _compile(module, target)
    key = "\n".join([os.environ["ATTN_TEST_BUILD"], target, module])
    kept = Path(os.environ["ATTN_CACHE_DIR"], f"{hashlib.sha256(key.encode()).hexdigest()}.bin")
    if not kept.exists():
        kept.parent.mkdir(parents=True, exist_ok=True)
        partial = kept.with_suffix(f".{os.getpid()}.bin")
        partial.write_text(_compile(module, target))
        partial.replace(kept)
    return kept.read_text()


if __name__ == "__main__":
    file, target = sys.argv[1:]
    print(report(sys.stdin.read() if file == "-" else Path(file).read_text(), target), end="")
