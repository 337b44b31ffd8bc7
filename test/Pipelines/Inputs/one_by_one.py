"""Prints what --attn-lower makes of a file, when each of its passes is a process of its own.

Usage: one_by_one.py FILE OPTIONS. Only text passes from one to the next.
"""

import re
import subprocess
import sys
from pathlib import Path


def opt(module, *flags):
    done = subprocess.run(["attn-opt", *flags], input=module, capture_output=True, text=True)
    if done.returncode:
        sys.exit(f"{flags}: {done.stderr}")
    return done


file, options = sys.argv[1:]
module = Path(file).read_text()
dump = opt(module, f"--attn-lower={options}", "--dump-pass-pipeline").stderr
# A pass of the module starts at an indent of two, and runs to the next comma at an end of line.
passes = re.findall(r"^  (\S.*?)(?:,\n(?=  \S)|\n\))", dump, flags=re.DOTALL | re.MULTILINE)
assert len(passes) == int(re.search(r"with (\d+) passes", dump)[1])
for one in passes:
    module = opt(module, f"--pass-pipeline=builtin.module({one})").stdout
print(module, end="")
