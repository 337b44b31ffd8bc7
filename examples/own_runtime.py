"""Launches the output of `attn-compile --emit=ptx` with the CUDA driver alone.

It stands for a host that has a runtime of its own: nothing of attn-mlir is loaded.
"""

import ctypes
import json
import subprocess
import sys
from ctypes import byref, c_size_t, c_uint32, c_uint64, c_void_p
from typing import Any

import numpy as np

SHAPE = (1, 2, 200, 64)
SOURCE = """
!t = tensor<1x2x200x64xf16>
func.func @attend(%q: !t, %k: !t, %v: !t) -> !t {
  %empty = tensor.empty() : !t
  %out = attn.dense ins(%q, %k, %v : !t, !t, !t) outs(%empty : !t) -> !t
  return %out : !t
}"""

MAX_DYNAMIC_SHARED_BYTES = 8
# 16-bit elements; no interleave, the 128-byte swizzle, 128-byte promotion, zeros past the edge.
MAP_TYPE, MAP_OPTIONS = 1, (0, 3, 2, 0)

Buffers = dict[tuple[str, int], int]

try:
    driver = ctypes.CDLL("libcuda.so.1")
except OSError as error:
    sys.exit(f"This example needs an NVIDIA GPU and its CUDA driver, which did not load: {error}")


def call(name: str, *arguments: object) -> None:
    if status := getattr(driver, name)(*arguments):
        sys.exit(f"{name} failed with status {status}")


def allocate(size: int) -> int:
    address = c_uint64()
    call("cuMemAlloc_v2", byref(address), c_size_t(max(size, 1)))
    return address.value


def address_of(place: dict[str, Any], buffers: Buffers) -> c_uint64:
    return c_uint64(buffers[place["buffer"], place.get("index", 0)] + place["offset"])


def encode(facts: dict[str, Any], buffers: Buffers) -> Any:
    room = ctypes.create_string_buffer(192)
    aligned = (ctypes.c_char * 128).from_buffer(room, -ctypes.addressof(room) % 64)
    rank = len(facts["sizes"])
    wide = [(c_uint64 * rank)(*facts[key]) for key in ("sizes", "byte_strides")]
    narrow = [(c_uint32 * rank)(*values) for values in (facts["box"], [1] * rank)]
    data = address_of(facts, buffers)
    call("cuTensorMapEncodeTiled", aligned, MAP_TYPE, rank, data, *wide, *narrow, *MAP_OPTIONS)
    return aligned


def parameter(argument: dict[str, Any], buffers: Buffers) -> Any:
    if "tensor_map" in argument:
        return encode(argument["tensor_map"], buffers)
    if "address" in argument:
        return address_of(argument["address"], buffers)
    return ctypes.create_string_buffer(bytes.fromhex(argument["bytes"]))


def launch(module: c_void_p, facts: dict[str, Any], buffers: Buffers) -> None:
    kernel, shared = c_void_p(), facts["shared_bytes"]
    call("cuModuleGetFunction", byref(kernel), module, facts["kernel"].encode())
    call("cuFuncSetAttribute", kernel, MAX_DYNAMIC_SHARED_BYTES, shared)
    values = [parameter(argument, buffers) for argument in facts["arguments"]]
    pointers = (c_void_p * len(values))(*map(ctypes.addressof, values))
    grid, block = (facts["blocks"], 1, 1), (facts["threads"], 1, 1)
    call("cuLaunchKernel", kernel, *grid, *block, shared, None, pointers, None)


def main(target: str) -> None:
    command = ["attn-compile", "-", "--target", target, "--emit=ptx"]
    ptx = subprocess.check_output(command, input=SOURCE, text=True)
    facts = json.loads(ptx.rpartition("// attn.launches ")[2])

    context, module = c_void_p(), c_void_p()
    call("cuInit", 0)
    call("cuDevicePrimaryCtxRetain", byref(context), 0)
    call("cuCtxSetCurrent", context)
    call("cuModuleLoadData", byref(module), ptx.encode())

    tokens = np.random.default_rng(0).standard_normal((3, *SHAPE)).astype(np.float16)
    out = np.empty(SHAPE, np.float16)
    size = c_size_t(out.nbytes)
    buffers = {("input", n): allocate(out.nbytes) for n in range(3)}
    buffers["output", 0] = allocate(out.nbytes)
    buffers["workspace", 0] = allocate(facts["workspace_bytes"])
    for n, array in enumerate(tokens):
        call("cuMemcpyHtoD_v2", c_uint64(buffers["input", n]), array.ctypes, size)
    for each in facts["launches"]:
        launch(module, each, buffers)
    call("cuMemcpyDtoH_v2", out.ctypes, c_uint64(buffers["output", 0]), size)

    q, k, v = tokens.astype(np.float64)
    weights = np.exp(q @ k.swapaxes(2, 3) / np.sqrt(SHAPE[3]))
    expected = weights / weights.sum(3, keepdims=True) @ v
    print(f"relative error {np.linalg.norm(out - expected) / np.linalg.norm(expected):.1e}")


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else "sm_89")
