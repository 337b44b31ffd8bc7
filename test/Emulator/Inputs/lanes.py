"""Runs single instructions in the kernel of lanes.mlir, and compares with NumPy."""

import re
import sys
from pathlib import Path

import numpy as np
from inject import Kernel, build_step

random = np.random.default_rng(0)
LANE = np.arange(32)

# A row for each warp. They reach from below f16's subnormals to past its range,
# and with 13 bits many are ties. One warp is all positive, and one all negative.
FLOATS = np.ldexp(random.integers(-4096, 4096, (128, 32)), random.integers(-40, 8, (128, 32)))
FLOATS[0, :5] = [np.inf, -np.inf, -0.0, 65519, 65520]
FLOATS[1:3] = [[1], [-1]]
FLOATS = FLOATS.astype(np.float32)
BITS = FLOATS.view(np.int32)

PROLOGUE = """
%all = arith.constant -1 : i32
%zero = arith.constant 0 : i32
%three = arith.constant 3 : i32
%last = arith.constant 31 : i32
%eights = arith.constant 0x181F : i32
%one = arith.constant 1.0 : f32
%float = arith.bitcast $x : i32 to f32
%positive = arith.cmpi sgt, $x, %zero : i32
"""


def shuffle(mode, segments, sources):
    return f"$y = nvvm.shfl.sync {mode} %all, $x, %three, {segments} : i32 -> i32", BITS[:, sources]


def vote(mode, outcomes):
    code = f"%vote = nvvm.vote.sync {mode} %all, %positive -> i1\n"
    return code + "$y = arith.extui %vote : i1 to i32", outcomes[:, None]


def round_pair(element, low, one):
    code = f"""%pair = nvvm.convert.f32x2.to.{element}x2 %one, %float
        {{rnd = #nvvm.fp_rnd_mode<rn>}} : vector<2x{element}>
        $y = llvm.bitcast %pair : vector<2x{element}> to i32"""
    return code, low.astype(np.int32) | one << 16


def cases():
    yield shuffle("up", "%zero", np.where(LANE >= 3, LANE - 3, LANE))
    yield shuffle("down", "%eights", np.where(LANE % 8 < 5, LANE + 3, LANE))
    yield shuffle("bfly", "%last", LANE ^ 3)
    yield shuffle("idx", "%eights", LANE // 8 * 8 + 3)

    positive = BITS > 0
    yield vote("any", positive.any(1))
    yield vote("all", positive.all(1))
    yield vote("uni", positive.all(1) | ~positive.any(1))
    ballots = np.packbits(positive, axis=1, bitorder="little").view(np.int32)
    yield "$y = nvvm.vote.sync ballot %all, %positive -> i32", ballots

    with np.errstate(over="ignore"):
        yield round_pair("f16", FLOATS.astype(np.float16).view(np.uint16), 0x3C00)
    fraction, exponent = np.frexp(FLOATS)
    bf16 = np.ldexp(np.rint(fraction * 256), exponent - 8).view(np.uint32) >> 16
    yield round_pair("bf16", bf16, 0x3F80)


def main(source, folder):
    folder.mkdir(parents=True, exist_ok=True)
    np.save(folder / "in.npy", BITS.ravel())
    kernel = Kernel(source, "sm_90a", folder)
    site = re.search(r"(%\w+) = math\.ctpop (%\w+) : i32", kernel.text)
    for code, expected in cases():
        named = (PROLOGUE + code).replace("$y", site[1]).replace("$x", site[2])
        library = kernel.build("case", kernel.text.replace(site[0], named))
        build_step(
            "attn-run", library, "--input", folder / "in.npy", "--output", folder / "out.npy"
        )
        found = np.load(folder / "out.npy").reshape(BITS.shape)
        np.testing.assert_array_equal(found, np.broadcast_to(expected, BITS.shape), err_msg=code)


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
