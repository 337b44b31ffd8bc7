"""Writes spoiled copies of a module's library into the current folder."""

import sys
from pathlib import Path

library = Path(sys.argv[1]).read_bytes()

# Each keeps the length, so that the file still loads.
EDITS = {
    "later-format": (b'"format": 1', b'"format": 2'),
    "later-function": (b"attnRtParallel", b"attnRtNewThing"),
    "other-gpu": (b'"target": "cpu", ', b'"target":"sm_99",'),
    "other-level": (b'"cpu": "generic", "e', b'"cpu":"x86-64-v9","e'),
    "other-symbol": (b"attn_module", b"some_module"),
    "not-json": (b'"entries": [', b'"entries": {'),
    "no-field": (b'"launch"', b'"lunch!"'),
    "wrong-kind": (b'"shapes": 1,', b'"shapes":[],'),
    "position": (b'"launch": 3', b'"launch":99'),
    "type": (b'"i32"', b'"x32"'),
    "shape": (b"[-1, 3]", b"[-7, 3]"),
}
for name, (old, new) in EDITS.items():
    assert old in library, name
    assert len(old) == len(new), name
    Path(f"{name}.so").write_bytes(library.replace(old, new))

S390 = 22
Path("other-machine.so").write_bytes(library[:18] + bytes([S390, 0]) + library[20:])
for index, size in enumerate([0, 3, 40, 64, 1000, len(library) // 2, len(library) - 1]):
    Path(f"cut-{index}.so").write_bytes(library[:size])
