"""Usage: raise_version.py IN OUT. Copies bytecode, with 99 for the attn dialect's version of 1."""

import sys
from pathlib import Path

DIALECT_VERSION_SECTION = 7


def section(version):
    """A number below 128 takes one byte, whose lowest bit is set. The first here is the size."""
    return bytes([DIALECT_VERSION_SECTION, 1 << 1 | 1, version << 1 | 1])


source, target = map(Path, sys.argv[1:])
code = source.read_bytes()
assert section(1) in code
# The dialects come first.
target.write_bytes(code.replace(section(1), section(99), 1))
