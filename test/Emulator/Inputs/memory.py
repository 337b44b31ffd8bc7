"""Runs short kernels in the frame of memory.mlir, and compares with NumPy."""

import itertools
import re
import sys
from pathlib import Path

import numpy as np
from inject import Kernel, build_step, run

random = np.random.default_rng(0)
# Small whole numbers, whose sums are exact in any order.
WHOLE = random.integers(-999, 999, 4096).astype(np.float32)
TYPES = {"float32": "f32", "int32": "i32", "int64": "i64"}

# In a case, `{type: expression}` stands for a value of that type. The expression is affine in
# the block b, the thread t, and the addresses of the input, the output and shared memory.
SYMBOLS = "(b, t, input, output, shared)"
OPERANDS = "(%block, %thread, %from, %to, %shared)"
POINTERS = {"shared": ("i32", 3), "global": ("i64", 1)}


def expand(code):
    numbers = itertools.count()
    lines = []

    def define(match):
        kind, name = match[1], f"%v{next(numbers)}"
        lines.append(f"{name} = affine.apply affine_map<{SYMBOLS} -> ({match[2]})>{OPERANDS}")
        integer, space = POINTERS.get(kind, (kind, None))
        lines.append(f"{name}i = arith.index_cast {name} : index to {integer}")
        if space is None:
            return f"{name}i"
        lines.append(f"{name}p = llvm.inttoptr {name}i : {integer} to !llvm.ptr<{space}>")
        return f"{name}p"

    body = re.sub(r"\{(i32|i64|shared|global): ([^}]*)\}", define, code)
    return "\n".join([*lines, body])


# Each block copies a quarter of the input to the start of its shared memory.
FETCH = """
%first = arith.cmpi eq, {i32: t}, {i32: 0} : i32
%third = arith.cmpi eq, {i32: t}, {i32: 64} : i32
scf.if %first { nvvm.mbarrier.init {shared: shared + 8184}, {i32: 1} : !llvm.ptr<3>, i32 }
nvvm.barrier0
scf.if %first {
  nvvm.mbarrier.arrive.expect_tx {shared: shared + 8184}, {i32: 4096} : !llvm.ptr<3>, i32
  ptx.bulk_copy {i32: shared}, {i64: input + b mod 4 * 4096}, {i32: shared + 8184} bytes 4096
}
nvvm.mbarrier.try_wait.parity {shared: shared + 8184}, {i32: 0}, {i32: 999} : !llvm.ptr<3>, i32, i32
"""

# Each thread swaps the pairs of its 16 bytes, and all blocks add them to the same place.
BULK = (
    FETCH
    + """
%four = llvm.load {shared: shared + 16 * t} : !llvm.ptr<3> -> vector<4xf32>
%low = llvm.shufflevector %four, %four [0, 1] : vector<4xf32>
%high = llvm.load {shared: shared + 16 * t + 8} : !llvm.ptr<3> -> vector<2xf32>
llvm.store %high, {shared: shared + 16 * t} : vector<2xf32>, !llvm.ptr<3>
llvm.store %low, {shared: shared + 16 * t + 8} : vector<2xf32>, !llvm.ptr<3>
nvvm.fence.proxy {kind = #nvvm.proxy_kind<async.shared>, space = #nvvm.shared_space<cta>}
nvvm.barrier id = {i32: 4} number_of_threads = {i32: 256}
scf.if %first {
  ptx.bulk_add {i64: output}, {i32: shared} bytes 4096
  nvvm.cp.async.bulk.commit.group
  nvvm.cp.async.bulk.wait_group 0 {read}
  llvm.store %four, {shared: shared} : vector<4xf32>, !llvm.ptr<3>
}
"""
)

RED_ONE = "ptx.red_add {i64: output + 4 * t}, [%x]"
RED_FOUR = (
    "%four = llvm.load {global: input + b mod 4 * 4096 + 16 * t} : !llvm.ptr<1> -> vector<4xf32>\n"
    + "".join(
        f"%x{n} = llvm.extractelement %four[{{i32: {n}}} : i32] : vector<4xf32>\n" for n in range(4)
    )
    + "ptx.red_add {i64: output + 16 * t}, [%x0, %x1, %x2, %x3]"
)

# A has 16 rows along M, of 128 bytes, and B follows with 8 rows along K.
SWIZZLED = 1 << 62 | 1024 // 16 << 32
PRODUCT = (
    FETCH
    + f"""
%layout = arith.constant {SWIZZLED} : i64
%a = arith.ori %layout, {{i64: shared floordiv 16}} : i64
%b = arith.ori %layout, {{i64: (shared + 2048) floordiv 16}} : i64
ptx.wgmma_fence
%pending:4 = ptx.wgmma f16 [%a : i64] transposed, %b, [] -> f32, f32, f32, f32
nvvm.wgmma.commit.group.sync.aligned
%d:4 = ptx.wgmma_wait 0, %pending#0, %pending#1, %pending#2, %pending#3 : f32, f32, f32, f32
ptx.red_add {{i64: output + 16 * t}}, [%d#0, %d#1, %d#2, %d#3]
"""
)

WIDE_PRODUCT = """
%low, %high = arith.mului_extended %x, %x : i32
%mixed = arith.xori %low, %high : i32
%float = arith.uitofp %mixed : i32 to f32
%bits = arith.bitcast %float : f32 to i32
llvm.store %bits, {shared: shared + 4 * t} : i32, !llvm.ptr<3>
%y = llvm.load {shared: shared + 4 * t} : !llvm.ptr<3> -> i32
memref.store %y, %out[%at] : !array
"""

# All warps add to the same 32 counters.
COUNT = """
llvm.store {i32: 0}, {shared: shared + 4 * t} : i32, !llvm.ptr<3>
nvvm.barrier0 // cleared
%old = llvm.atomicrmw add {shared: shared + t mod 32 * 4}, {i32: t} monotonic : !llvm.ptr<3>, i32
nvvm.barrier0 // counted
%y = llvm.load {shared: shared + t mod 32 * 4} : !llvm.ptr<3> -> !element
memref.store %y, %out[%at] : !array
"""

LOG2 = "%y = math.log2 %x fastmath<afn> : f32\n memref.store %y, %out[%at] : !array"

# What rounding took from the square, once each way round.
FUSED = """
%square = arith.mulf %x, %x : f32
%rounded = arith.maximumf %square, %x : f32
%lost = arith.subf %square, %rounded : f32
%gained = arith.subf %rounded, %square : f32
%y = arith.subf %lost, %gained : f32
memref.store %y, %out[%at] : !array
"""


def atomic(kind):
    return f"%old = memref.atomic_rmw {kind} %x, %out[%thread] : (!element, !array) -> !element"


class Frame:
    def __init__(self, frame, source, folder, target="sm_90a"):
        folder.mkdir(parents=True, exist_ok=True)
        self.frame = frame.read_text()
        self.kernel = Kernel(source, target, folder)
        self.folder = folder
        lower = ["attn-opt", source, f"--attn-lower=target={target}", "--dump-pass-pipeline"]
        pipeline = build_step(*lower).stderr
        self.for_gpu = "builtin.module(" + pipeline[pipeline.index("expand-strided") :].strip()

    def launch(self, code, values, initial):
        text = self.frame.replace("!element = f32", f"!element = {TYPES[values.dtype.name]}")
        library = self.kernel.build("case", text.replace("BODY\n", expand(code) + "\n"))
        np.save(self.folder / "in.npy", values)
        np.save(self.folder / "initial.npy", np.full_like(values, initial))
        files = ["--input", "in.npy", "--input", "initial.npy", "--output", "out.npy"]
        return run("attn-run", library, *files, cwd=self.folder)

    def result(self, code, values, initial=0):
        outcome = self.launch(code, values, initial)
        assert outcome.returncode == 0, outcome.stderr
        build_step("attn-opt", self.folder / "case.mlir", f"--pass-pipeline={self.for_gpu}")
        return np.load(self.folder / "out.npy")

    def check(self, code, values, start, initial=0):
        """The output begins with `start`, and the rest is untouched."""
        expected = np.full_like(values, initial)
        expected[: start.size] = start.ravel()
        np.testing.assert_array_equal(self.result(code, values, initial), expected, err_msg=code)

    def check_fault(self, code, pattern, replacement, message):
        outcome = self.launch(re.sub(pattern, replacement, code), WHOLE, 0)
        assert re.search(message, outcome.stderr), (message, outcome)


def check_sums(frame):
    by_block = WHOLE.reshape(16, 256)
    quarters = 4 * WHOLE.reshape(4, 256, 2, 2).sum(0)
    frame.check(BULK, WHOLE, quarters[:, ::-1] + 7, initial=7)
    frame.check(RED_FOUR, WHOLE, quarters + 7, initial=7)
    frame.check(RED_ONE, WHOLE, by_block.sum(0) + 7, initial=7)
    frame.check(RED_ONE, np.full_like(WHOLE, 2.0**-127), np.zeros(256))

    counts = np.arange(256).reshape(8, 32).sum(0)
    frame.check(COUNT, WHOLE.astype(np.int32), np.tile(counts, 128))

    frame.check(atomic("addf"), WHOLE, by_block.sum(0))
    frame.check(atomic("maxs"), WHOLE.astype(np.int32), by_block.max(0), initial=-1000)
    frame.check(atomic("addi"), WHOLE.astype(np.int64) << 28, by_block.sum(0) * 2.0**28)


def check_transposed_product(frame):
    rows = random.integers(-8, 8, (32, 64)).astype(np.float16)
    row, chunk = np.ogrid[:32, :8]
    image = rows.reshape(32, 8, 8)[row, chunk ^ row % 8]
    product = rows[:16].T.astype(np.float32) @ rows[16:24, :16].T

    thread, n = np.ogrid[:256, :4]
    held = product[thread % 128 // 32 * 16 + thread % 32 // 4 + n // 2 * 8, thread % 4 * 2 + n % 2]
    frame.check(PRODUCT, np.tile(image.ravel().view(np.float32), 4), 16 * held)


def check_arithmetic(frame):
    bits = random.integers(0, 2**32, 4096, dtype=np.uint64)
    mixed = (bits * bits >> 32 ^ bits * bits).astype(np.uint32)
    frame.check(WIDE_PRODUCT, bits.astype(np.int32), mixed.astype(np.float32).view(np.int32))

    values = random.uniform(1, 2, 4096).astype(np.float32)
    frame.check(FUSED, values, 2 * (values.astype(np.float64) ** 2 - values * values))

    near_one = 1 + np.arange(-1024, 1024) * 2.0**-20
    edges = [0, 2.0**-127, np.inf, -1]
    values = np.concatenate([edges, near_one, 2 ** random.uniform(-126, 127, 2044)])
    values = values.astype(np.float32)
    found = frame.result(LOG2, values)
    np.testing.assert_array_equal(found[:4], [-np.inf, -np.inf, np.inf, np.nan])
    exact = np.log2(values[4:].astype(np.float64))
    errors = abs(found[4:] - exact) / np.maximum(abs(exact), 1)
    assert 2.0**-23 < errors[: near_one.size].max() <= errors.max() <= 2.0**-22


def check_faults(frame):
    for case in [
        (BULK, "nvvm.mbarrier.try_wait.*", "nvvm.barrier0", "llvm.load .* a copy has yet to land"),
        (BULK, "nvvm.fence.*", "", "ptx.bulk_add .* missing proxy fence"),
        (BULK, "nvvm.barrier id.*", "", "race: .* with no barrier between"),
        (BULK, "(nvvm.fence.*)\n(.*)", r"\2 scf.if %third { \1 }", "ptx.bulk_add .* proxy fence"),
        (BULK, "nvvm.cp.async.bulk.wait.*", "", "llvm.store .* has yet to read"),
        (BULK, "nvvm.cp.async.bulk.commit.*", "", "llvm.store .* has yet to read"),
        (BULK, "b mod 4", "b mod 5", "ptx.bulk_copy .* out of bounds"),
        (BULK, r"b mod 4 \* 4096", "8", "ptx.bulk_copy .* misaligned"),
        (BULK, "i64: output", "i64: input", "ptx.bulk_add .* read-only"),
        (BULK, "shared} bytes", "shared + 8} bytes", "ptx.bulk_add .* misaligned"),
        (BULK, r"16 \* t \+ 8} : !", "4080 - 16 * t} : !", "race: .* with no barrier between"),
        (RED_FOUR, r"output \+ 16", "output + 8", "ptx.red_add .* misaligned"),
        (RED_ONE, r"output \+ 4", "output + 128", "ptx.red_add .* out of bounds: .* of output 0"),
        (
            PRODUCT,
            "ptx.wgmma_fence",
            r"llvm.store %x, {shared: shared + 4 * t} : f32, !llvm.ptr<3> nvvm.barrier0 \g<0>",
            "ptx.wgmma .* missing proxy fence",
        ),
        (COUNT, ".* // cleared", "", "race: it (updates .* wrote|writes .* updated) with no"),
        (COUNT, ".* // counted", "", "race: it (updates .* read|reads .* updated) with no"),
        (atomic("addf"), "%out", "%in", "memref.atomic_rmw .* read-only"),
    ]:
        frame.check_fault(*case)


def main(*paths):
    frame = Frame(*paths)
    check_sums(frame)
    check_transposed_product(frame)
    check_arithmetic(frame)
    check_faults(frame)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
