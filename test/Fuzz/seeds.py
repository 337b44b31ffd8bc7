"""Writes what each fuzzer starts from. Usage: seeds.py FOLDER."""

import re
import sys
from pathlib import Path

import numpy as np

TESTS = Path(__file__).parents[1]

RECORD = """{"format": 1, "parts": 2, "target": "sm_90a", "cpu": "x86-64", "emulated": false,
"entries": [{"name": "f", "inputs": [{"type": "bf16", "shape": [-1, 128]}, {"type": "f32"}],
"outputs": [{"type": "i1", "shape": []}], "shapes": 1, "workspace": 2, "launch": 3}],
"images": [{"format": "cubin", "at": 4, "size": 8}],
"kernels": [{"name": "k", "threads": 384, "shared_bytes": 100}]}"""


def functions():
    """Each function of the tests that are valid, alone with the aliases before it."""
    patterns = ("Integration/*.mlir", "Dialect/Attn/ops*.mlir", "Target/Spills/*.mlir")
    for file in sorted(file for pattern in patterns for file in TESTS.glob(pattern)):
        text = re.sub(r" *//.*\n", "\n", file.read_text())
        for function in re.finditer(r"^func\.func @.*?^}", text, re.M | re.S):
            aliases = re.findall(r"^(([!#]\w+) =.*\n)", text[: function.start()], re.M)
            yield "".join(line for line, name in aliases if name in function[0]) + function[0]


folders = {name: Path(sys.argv[1], name) for name in ("npy", "ops", "record")}
for folder in folders.values():
    folder.mkdir(parents=True, exist_ok=True)
for n, text in enumerate(functions()):
    (folders["ops"] / str(n)).write_text(text)
for n, dtype in enumerate(["?", "u1", ">i4", "i8", "f2", ">f4", "f8"]):
    np.save(folders["npy"] / str(n), np.ones((2, 1, 3)[: n % 4], dtype, "CF"[n % 2]))
for n, text in enumerate([RECORD, RECORD.replace('"parts": 2, ', "")]):
    (folders["record"] / str(n)).write_text(text)
