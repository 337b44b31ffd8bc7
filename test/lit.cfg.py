"""Configures lit for a checkout that is built in `build`, or where `--param build=` says."""

import ctypes
import hashlib
import os
import platform
import shutil
import subprocess
import sys
from pathlib import Path

import lit.formats

GPU_TARGETS = ("sm_89", "sm_90a", "sm_100a")
INHERITED_VARIABLES = (
    "ASAN_OPTIONS",
    "ATTN_CACHE_DIR",
    "ATTN_PTXAS",
    "CUDA_HOME",
    "CUDA_VISIBLE_DEVICES",
    "HOME",
)

config = globals()["config"]
root = Path(__file__).resolve().parent.parent
build = Path(globals()["lit_config"].params.get("build", root / "build"))


def cached(name):
    """A value from CMake's cache."""
    lines = (build / "CMakeCache.txt").read_text().splitlines()
    return next(line.split("=", 1)[1] for line in lines if line.startswith(f"{name}:"))


is_sanitized = cached("ATTN_SANITIZE") == "ON"


def c_compiler():
    if not is_sanitized:
        return shutil.which("cc")
    # ASan's library must be the first that a program loads.
    command = [cached("CMAKE_C_COMPILER"), "-print-runtime-dir"]
    folder = subprocess.check_output(command, text=True).strip()
    library = f"{folder}/libclang_rt.asan-{platform.machine()}.so"
    return f"{shutil.which('cc')} -Wl,--no-as-needed,{library},-rpath,{folder}"


def gpu_runs(target):
    if is_sanitized:  # This process could not load that runtime.
        return False
    runtime = ctypes.CDLL(str(build / "lib" / "libattn_runtime.so"))
    first_cuda_device = ctypes.c_int64(2)  # a DLDevice, passed in one register
    return runtime.attnDeviceRuns(first_cuda_device, target.encode())


def check(emulated):
    """What an integration test does with its file. The cpu target is the others' reference."""
    yield "attn-run %s --target cpu | FileCheck %s --check-prefix=CPU --implicit-check-not=NaN"
    for target in GPU_TARGETS:
        yield f"%report %s {target} | FileCheck %s --check-prefix=GPU"
        if target in emulated or os.environ.get("ATTN_TEST_WIDE") == "1":
            yield f"attn-run %s --target {target} --check --emulate"
        if gpu_runs(target):
            yield f"attn-run %s --target {target} --check"


def lowered_example():
    command = [build / "bin" / "attn-opt", root / "examples" / "band.mlir"]
    command += ["--attn-lower=target=sm_90a"]
    return subprocess.run(command, capture_output=True, check=False).stdout


def digest_of_build(example):
    """A cubin names the ptxas that made it."""
    files = build / "bin" / "attn-compile", build / "lib" / "libattn.so"
    return hashlib.sha256(b"".join([example, *map(Path.read_bytes, files)])).hexdigest()


config.name = "attn-mlir"
config.test_format = lit.formats.ShTest(execute_external=False)
config.suffixes = [".mlir", ".test"]
config.excludes = ["Fuzz", "Inputs", "python"]
config.test_source_root = str(root / "test")
config.test_exec_root = str(build / "test")

llvm_tools = Path(cached("LLVM_DIR")).resolve().parents[2] / "bin"
cuda_home = os.environ.get("CUDA_HOME", "/usr/local/cuda")
config.environment["PATH"] = os.pathsep.join(
    [str(build / "bin"), str(llvm_tools), os.environ["PATH"], f"{cuda_home}/bin"]
)
for name in INHERITED_VARIABLES:
    if name in os.environ:
        config.environment[name] = os.environ[name]
example = lowered_example()
config.environment["ATTN_TEST_BUILD"] = digest_of_build(example)

config.substitutions += [
    ("%check_everywhere", " && ".join(check(emulated=GPU_TARGETS))),
    # For ops that pytest emulates on the other targets.
    ("%check_sparingly", " && ".join(check(emulated=["sm_100a"]))),
    ("%report", f"%python {root / 'test' / 'Target' / 'Inputs' / 'report.py'}"),
    ("%python", sys.executable),
    ("%cc", c_compiler()),
    ("%attn_include", str(root / "include")),
    ("%attn_lib", str(build / "lib")),
    ("%examples", str(root / "examples")),
]
if b"@attn.cubin" in example:
    config.available_features.add("ptxas")
if platform.machine() == "x86_64":
    config.available_features.add("x86-64")
if is_sanitized:
    config.available_features.add("sanitized")
