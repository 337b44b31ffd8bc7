"""Repeats a function, once for each `mlir` example of a TableGen file.

Usage: examples.py OPS.td FRAME.mlir. The example takes the place of `// <example>`.
"""

import re
import sys
from pathlib import Path

descriptions, frame = (Path(name).read_text() for name in sys.argv[1:])
examples = re.findall(r"```mlir\n(.*?)```", descriptions, flags=re.DOTALL)
print("// -----\n".join(frame.replace("// <example>", example) for example in examples))
