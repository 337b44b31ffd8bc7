"""Compiles a module for each kind of head, and fails unless every kernel fits the hardware.

Usage: fits.py FILE TARGET HEAD... Each HEAD, such as 64xf16, stands in for the file's 128xbf16.
"""

import re
import sys
from pathlib import Path

from report import report

SHARED_BYTES = {"sm_89": 99 * 1024, "sm_90a": 227 * 1024, "sm_100a": 227 * 1024}


def faults(lines, target):
    yield from (line for line in lines if line.startswith("note:"))
    header, *rows = (re.split(r"  +", line) for line in lines if not line.startswith("note:"))
    kernels = [dict(zip(header, row, strict=True)) for row in rows]
    if all(kernel["products"] == "-" for kernel in kernels):
        yield "no kernel uses the tensor cores"
    for kernel in kernels:
        if kernel["spill bytes"] != "0":
            yield f"{kernel['kernel']} spills {kernel['spill bytes']} bytes"
        if int(kernel["shared bytes"]) > SHARED_BYTES[target]:
            yield f"{kernel['kernel']} takes {kernel['shared bytes']} bytes of shared memory"


def main(file, target, *heads):
    module = Path(file).read_text()
    assert heads
    assert "x128xbf16>" in module
    found = [
        f"{target}, {head}: {fault}"
        for head in heads
        for fault in faults(
            report(module.replace("x128xbf16>", f"x{head}>"), target).splitlines(), target
        )
    ]
    sys.exit("\n".join(found) or None)


main(*sys.argv[1:])
