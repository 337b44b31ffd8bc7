"""The commands that a wheel puts on the PATH. Importing attn_mlir would import PyTorch too."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn


def _become(tool: str) -> NoReturn:
    # Python ignores these, and the tool would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    os.execv(Path(__file__).parents[1] / "attn_mlir" / "bin" / tool, [tool, *sys.argv[1:]])


def attn_opt() -> NoReturn:
    _become("attn-opt")


def attn_compile() -> NoReturn:
    _become("attn-compile")


def attn_run() -> NoReturn:
    _become("attn-run")
