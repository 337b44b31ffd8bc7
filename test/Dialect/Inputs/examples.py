"""Repeats a function, once for each `mlir` example of some TableGen files.

Usage: examples.py OPS.td... FRAME.mlir. The example takes the place of `// <example>`.
"""

import re
import sys
from pathlib import Path


def framed(example, frame):
    # What one example defines, another may take as an argument.
    for name in re.findall(r"%\w+", example.partition("=")[0]):
        frame = re.sub(rf"{name}\b", f"{name}_unused", frame)
    return frame.replace("// <example>", example)


*descriptions, frame = (Path(name).read_text() for name in sys.argv[1:])
examples = re.findall(r"```mlir\n(.*?)```", "".join(descriptions), flags=re.DOTALL)
print("// -----\n".join(framed(example, frame) for example in examples))
