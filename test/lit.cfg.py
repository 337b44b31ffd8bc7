"""Configures lit for a checkout that is built in `build`."""

import ctypes
import os
import shutil
import subprocess
import sys
from pathlib import Path

import lit.formats

config = globals()["config"]
root = Path(__file__).resolve().parent.parent
build = root / "build"


def cached(name):
    """A value from CMake's cache."""
    lines = (build / "CMakeCache.txt").read_text().splitlines()
    return next(line.split("=", 1)[1] for line in lines if line.startswith(f"{name}:"))


def has_hopper():
    runtime = ctypes.CDLL(str(build / "lib" / "libattn_runtime.so"))
    first_cuda_device = ctypes.c_int64(2)  # a DLDevice, passed in one register
    runtime.attnDeviceTarget.restype = ctypes.c_void_p
    return not runtime.attnDeviceTarget(first_cuda_device, ctypes.byref(ctypes.c_char_p()))


def has_ptxas():
    command = [build / "bin" / "attn-opt", root / "examples" / "band.mlir"]
    command += ["--attn-lower=target=sm_90a", "--mlir-elide-elementsattrs-if-larger=1"]
    return b"@attn.cubin" in subprocess.run(command, capture_output=True, check=False).stdout


config.name = "attn-mlir"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Inputs", "python"]
config.test_source_root = str(root / "test")
config.test_exec_root = str(build / "test")

llvm_tools = Path(cached("LLVM_DIR")).resolve().parents[2] / "bin"
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), str(llvm_tools), os.environ["PATH"]]
)
for name in ("ATTN_PTXAS", "CUDA_HOME", "CUDA_VISIBLE_DEVICES", "HOME"):
    if name in os.environ:
        config.environment[name] = os.environ[name]

config.substitutions += [
    ("%python", sys.executable),
    ("%cc", shutil.which("cc")),
    ("%attn_include", str(root / "include")),
    ("%attn_lib", str(build / "lib")),
    ("%examples", str(root / "examples")),
]
if has_hopper():
    config.available_features.add("gpu")
if has_ptxas():
    config.available_features.add("ptxas")
