"""What the report says of this machine. Asking the driver can hang, so a worker does."""

import ctypes
import importlib.util
import math
import os
import platform
import re
import tempfile
from pathlib import Path
from typing import NamedTuple

from attn_mlir import _cache, _native

_CAPABILITIES = {"sm_89": (80, math.inf), "sm_90a": (90, 90), "sm_100a": (100, 100)}
"""The oldest and the newest GPU that runs each target."""

_SMALLEST_KERNEL = b"""
func.func @negate(%x: tensor<1xf32>) -> tensor<1xf32> {
  %y = linalg.negf ins(%x : tensor<1xf32>) outs(%x : tensor<1xf32>) -> tensor<1xf32>
  return %y : tensor<1xf32>
}
"""


class Machine(NamedTuple):
    facts: dict[str, str]
    gpu_targets: list[str]
    """Those that the first GPU runs."""


def describe() -> Machine:
    build, cpu_level, _ = _native.fingerprint().decode().split()
    pytorch, gpu, gpu_targets = _through_pytorch()
    facts = {
        "attn_mlir": f"build {build[-12:].lower()}",
        "System": f"{platform.platform()}, {cpu_level}",
        "Python": platform.python_version(),
        "PyTorch": pytorch,
        "GPU": gpu,
        "Driver": _driver(),
        "Assembler": _assembler(),
        "Cache": _cache_folder(),
    }
    settings = {name: value for name, value in os.environ.items() if name.startswith("ATTN_")}
    return Machine(facts | dict(sorted(settings.items())), gpu_targets)


def targets_for(capability: tuple[int, int]) -> list[str]:
    number = 10 * capability[0] + capability[1]
    return [name for name, (oldest, newest) in _CAPABILITIES.items() if oldest <= number <= newest]


def _through_pytorch() -> tuple[str, str, list[str]]:
    """Its version, the first GPU, and that GPU's targets."""
    if importlib.util.find_spec("torch") is None:
        return "not installed", "unknown without PyTorch", []
    import torch

    if not torch.cuda.is_available():
        return torch.__version__, "none that PyTorch can use", []
    gpu = torch.cuda.get_device_properties(0)
    targets = targets_for((gpu.major, gpu.minor))
    parts = [
        f"{gpu.name} (cuda:0 of {torch.cuda.device_count()})",
        f"compute capability {gpu.major}.{gpu.minor}",
        f"{gpu.multi_processor_count} multiprocessors",
        f"{gpu.total_memory / 2**30:.0f} GiB",
        f"{_native.gpu_target(0)} by default" if targets else "too old for every target",
    ]
    return torch.__version__, ", ".join(parts), targets


def _driver() -> str:
    version = ctypes.c_int()
    try:
        ctypes.CDLL("libcuda.so.1").cuDriverGetVersion(ctypes.byref(version))
    except (OSError, AttributeError) as error:
        return f"none: {error}"
    cuda = f"for CUDA {version.value // 1000}.{version.value % 1000 // 10}"
    try:
        release = re.search(r"\d+(\.\d+)+", Path("/proc/driver/nvidia/version").read_text())
    except OSError:
        release = None
    return f"{release[0]}, {cuda}" if release else cuda


def _assembler() -> str:
    """ptxas signs what it assembles, so this names the one that the compiler really finds."""
    try:
        code = _native.compile(_SMALLEST_KERNEL, "sm_89", False)
    except ValueError as error:
        return f"ptxas does not work: {error}"
    if _native.fingerprint().endswith(b"ptxas:none"):
        return "no ptxas; the driver compiles the PTX"
    version = re.search(rb"release [\d.]+, V([\d.]+)", code)
    return f"ptxas {version[1].decode() if version else 'of an unknown release'}"


def _cache_folder() -> str:
    try:
        folder = _cache.make_directory()
        tempfile.TemporaryFile(dir=folder).close()
        sizes = [entry.stat().st_size for entry in folder.glob("*.bin")]
    except OSError as error:
        return f"cannot be written: {error}"
    return f"{folder}, {len(sizes)} entries, {sum(sizes) / 2**20:.1f} MiB"
