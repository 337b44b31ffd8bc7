"""Runs short tcgen05 kernels in the frame of memory.mlir, and compares with NumPy.

The descriptors and register layouts are observed: Triton 3.9 gives them for sm_100a.
"""

import re
import sys
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from memory import Frame

random = np.random.default_rng(0)
WORDS = 16384
# One block, with room for two 128 x 128 operands, two mbarriers and the address of TMEM.
LARGER_FRAME = {
    "4096": str(WORDS),
    "constant 16 ": "constant 64 ",
    "@case blocks in (%blocks": "@case blocks in (%one",
    "8192": "65560",
}
FULL, DONE, SLOT = (f"{{shared: shared + {65536 + 8 * n}}}" for n in range(3))
OWN_LANES = "t mod 128 floordiv 32 * 32 * 65536"


def wait(mbarrier):
    operands = f"{mbarrier}, {{i32: 0}}, {{i32: 999}}"
    return f"nvvm.mbarrier.try_wait.parity {operands} : !llvm.ptr<3>, i32, i32"


def kernel(store, multiply, load):
    """The first warpgroup stores to TMEM, a thread of the second multiplies, and that one loads."""
    return f"""
%first = arith.cmpi eq, {{i32: t}}, {{i32: 0}} : i32
%owner = arith.cmpi ult, {{i32: t}}, {{i32: 32}} : i32
%stores = arith.cmpi ult, {{i32: t}}, {{i32: 128}} : i32
%loads = arith.cmpi uge, {{i32: t}}, {{i32: 128}} : i32
%issues = arith.cmpi eq, {{i32: t}}, {{i32: 128}} : i32
%neighbour = arith.cmpi eq, {{i32: t}}, {{i32: 129}} : i32
%false = arith.constant false
%true = arith.constant true
scf.if %owner {{
  nvvm.tcgen05.alloc {SLOT}, {{i32: 256}} : !llvm.ptr<3>, i32
  nvvm.tcgen05.relinquish_alloc_permit
}}
scf.if %first {{
  nvvm.mbarrier.init {FULL}, {{i32: 1}} : !llvm.ptr<3>, i32
  nvvm.mbarrier.init {DONE}, {{i32: 1}} : !llvm.ptr<3>, i32
  nvvm.mbarrier.arrive.expect_tx {FULL}, {{i32: 65536}} : !llvm.ptr<3>, i32
  ptx.bulk_copy {{i32: shared}}, {{i64: input}}, {{i32: shared + 65536}} bytes 65536
}}
nvvm.barrier0 // allocated
%address = llvm.load {SLOT} : !llvm.ptr<3> -> i32
%tmem = llvm.inttoptr %address : i32 to !llvm.ptr<6>
{wait(FULL)} // full
scf.if %stores {{
  {store}
  nvvm.tcgen05.wait #nvvm.tcgen05_wait<store>
  nvvm.tcgen05.fence #nvvm.tcgen05_fence<before>
}}
nvvm.barrier0 // stored
nvvm.tcgen05.fence #nvvm.tcgen05_fence<after> // taken
scf.if %issues {{
  {multiply}
  nvvm.tcgen05.commit {DONE} : !llvm.ptr<3>
}}
scf.if %loads {{
  {wait(DONE)} // done
  nvvm.tcgen05.fence #nvvm.tcgen05_fence<after> // landed
  {load}
  nvvm.tcgen05.wait #nvvm.tcgen05_wait<load>
}}
nvvm.barrier0 // loaded
scf.if %owner {{
  nvvm.tcgen05.dealloc %tmem, {{i32: 256}} : !llvm.ptr<6>, i32
}}
"""


def expand(code):
    """`{tmem: expression}` is an address in the allocation, and `{bits: n}` an i64 constant."""
    lines = []

    def define(match):
        name = f"%w{len(lines)}"
        if match[1] == "bits":
            lines.append(f"{name} = arith.constant {match[2]} : i64")
        else:
            types = "(!llvm.ptr<6>, i32) -> !llvm.ptr<6>, i8"
            lines.append(f"{name} = llvm.getelementptr %tmem[{{i32: {match[2]}}}] : {types}")
        return name

    for line in code.splitlines():
        rest = re.sub(r"\{(tmem|bits): ([^}]*)\}", define, line)
        lines.append(rest)
    return "\n".join(lines)


def operands(shape, offset):
    second_half = f", {{bits: {offset}}}" if shape == "16x32bx2" else ""
    return f"{second_half} {{shape = #nvvm.tcgen05_ldst_shape<shape_{shape}>}} : vector<4xi32>"


def store(column, word, shape="32x32b", offset=4):
    """Stores four registers, which are the input's from `word` on."""
    return (
        f"%s{column} = llvm.load {{global: input + 4 * ({word})}} : !llvm.ptr<1> -> vector<4xi32>\n"
        f"nvvm.tcgen05.st {{tmem: {OWN_LANES} + {column}}}, %s{column}{operands(shape, offset)}\n"
    )


def load(column, word, shape="32x32b", offset=4):
    """Loads four registers, which become the output's from `word` on."""
    return (
        f"%l{column} = nvvm.tcgen05.ld {{tmem: {OWN_LANES} + {column}}}{operands(shape, offset)}\n"
        f"llvm.store %l{column}, {{global: output + 4 * ({word})}} : vector<4xi32>, !llvm.ptr<1>\n"
    )


# The lane and column that each bit adds, of a thread's number and of a register's.
LAYOUTS = {
    "32x32b": ([(1, 0), (2, 0), (4, 0), (8, 0), (16, 0)], [(0, 1), (0, 2)]),
    "16x64b": ([(8, 0), (0, 1), (1, 0), (2, 0), (4, 0)], [(0, 2), (0, 4)]),
    "16x128b": ([(0, 1), (0, 2), (1, 0), (2, 0), (4, 0)], [(8, 0), (0, 4)]),
    "16x256b": ([(0, 2), (0, 4), (1, 0), (2, 0), (4, 0)], [(0, 1), (8, 0)]),
    "16x32bx2": ([(1, 0), (2, 0), (4, 0), (8, 0), (0, 4)], [(0, 1), (0, 2)]),
}


def check_shapes(frame):
    words = random.integers(0, 2**31, WORDS, dtype=np.int32)
    thread, n = np.ogrid[:128, :4]
    rows = "".join(store(column, f"8 * t + {column}") for column in (0, 4))
    read_rows = "".join(load(column, f"8 * (t - 128) + {column}") for column in (0, 4))
    for shape, (of_thread, of_register) in LAYOUTS.items():
        bits = [thread >> bit & 1 for bit in range(5)] + [n & 1, n >> 1]
        steps = list(zip(bits, of_thread + of_register, strict=True))
        lane = thread // 32 * 32 + sum(bit * step[0] for bit, step in steps)
        column = sum(bit * step[1] for bit, step in steps)
        code = kernel(rows, "", load(0, "4 * (t - 128)", shape))
        frame.check(expand(code), words, words[8 * lane + column])

        # A shape of 16 lanes now takes each warp's second half. The rest stays poisoned.
        half = 0 if shape == "32x32b" else 16
        cells = np.full((128, 8), -1, np.int32)
        cells[lane + half, column] = words[4 * thread + n]
        frame.check(expand(kernel(store(half << 16, "4 * t", shape), "", read_rows)), words, cells)


HIGH_WORD = 0x40004040 << 32
ALONG_K = [0, 2, 4, 6, 0x400, 0x402, 0x404, 0x406]
ACROSS_K = [0x80 * step for step in range(8)]


def swizzled(matrix):
    """As TMA leaves it: panels of 64 columns, with the 128-byte swizzle."""
    row, chunk = np.ogrid[: len(matrix), :8]
    panels = matrix.reshape(len(matrix), -1, 8, 8).transpose(1, 0, 2, 3)
    return panels[:, row, chunk ^ row % 8].ravel()


@dataclass
class Product:
    """`a` and `b` are a descriptor's low word, and what each step along K adds to it."""

    element: str
    shape: tuple
    instruction: int
    a: tuple | None
    b: tuple

    def descriptor(self, operand, step):
        low, steps = operand
        return f"{{i64: {HIGH_WORD + low + steps[step]} + shared floordiv 16}}"

    def code(self):
        m, n, k = self.shape
        multiply = ""
        for step in range(k // 16):
            a = self.descriptor(self.a, step) if self.a else f"{{tmem: {128 + 8 * step}}}"
            multiply += (
                f"nvvm.tcgen05.mma {{tmem: 0}}, {a}, {self.descriptor(self.b, step)}, "
                f"{{i32: {self.instruction}}}, {'%true' if step else '%false'} "
                "{kind = #nvvm.tcgen05_mma_kind<f16>, ctaGroup = #nvvm.cta_group<cta_1>} : "
                f"(!llvm.ptr<6>, {'i64' if self.a else '!llvm.ptr<6>'}, i64, i32, i1)\n"
            )
        stores = [] if self.a else [store(128 + c, f"64 * t + {c}") for c in range(0, 64, 4)]
        if m == 128:
            loads = [load(c, f"{n} * (t - 128) + {c}") for c in range(0, n, 4)]
        else:
            word = "(t mod 128 floordiv 32 * 16 + t mod 16) * 256 + t mod 32 floordiv 16 * 128"
            loads = [load(c, f"{word} + {c}", "16x32bx2", 128) for c in range(0, 128, 4)]
        return kernel("".join(stores), multiply, "".join(loads))

    def check(self, frame):
        m, n, k = self.shape
        a, b = (random.integers(-8, 8, (rows, k)).astype(np.float32) for rows in (m, n))
        image = np.zeros(2 * WORDS, np.uint16)
        for matrix, operand in (a, self.a), (b, self.b):
            if self.element == "f16":
                bits = matrix.astype(np.float16).view(np.uint16)
            else:
                bits = matrix.view(np.uint32) >> 16
            start = 8 * (operand[0] & 0x3FFF) if operand else 0
            if operand:
                bits = swizzled(bits if operand[1] is ALONG_K else bits.T)
            image[start : start + bits.size] = bits.ravel()
        frame.check(expand(self.code()), image.view(np.float32), a @ b.T)


SCORES = Product("bf16", (128, 128, 128), 0x08200490, (0, ALONG_K), (0x800, ALONG_K))
VALUES = Product("bf16", (128, 128, 128), 0x08210490, None, (0x4000800, ACROSS_K))
PRODUCTS = [
    SCORES,
    VALUES,
    Product("bf16", (128, 128, 128), 0x08210490, (0, ALONG_K), (0x4000800, ACROSS_K)),
    Product("f16", (128, 64, 64), 0x08118010, (0x2000000, ACROSS_K), (0x400, ACROSS_K)),
    Product("f16", (64, 256, 64), 0x04400010, (0x800, ALONG_K), (0, ALONG_K)),
]

# The first match of a pattern in a short kernel, its replacement, and the fault.
ALLOCATE = r"(nvvm.tcgen05.alloc .*)256(.*)"
MULTIPLY = r"(nvvm.tcgen05.mma \{tmem: )0(.*)"
COMMIT = "nvvm.tcgen05.commit.*"
OVERWRITE = "llvm.store %address, {shared: shared + 32768} : i32, !llvm.ptr<3>"
GROUP_BARRIER = "nvvm.barrier id = {i32: 1} number_of_threads = {i32: 128}"
INSTRUCTION = str(VALUES.instruction)
FAULTS = [
    (".*wait<store>", "", r"mma .* missing tcgen05 wait: .* nvvm.tcgen05.st \(.*wait::st"),
    (".*wait<load>", "", r"dealloc .* missing tcgen05 wait: .* nvvm.tcgen05.ld \(.*wait::ld"),
    (".*// done", GROUP_BARRIER, r"ld .* missing tcgen05 wait: .* nvvm.tcgen05.mma \(.* a commit"),
    (".*wait<store>", load(128, "0"), "ld .* missing tcgen05 wait: .*wait::st"),
    (".*wait<load>", store(0, "0"), "st .* missing tcgen05 wait: .*wait::ld"),
    (MULTIPLY, r"\g<0>\n\g<1>16\2", "mma .* missing tcgen05 wait: it writes column 272"),
    (MULTIPLY, r"\g<1>16\2", "mma .* missing tcgen05 wait: it reads column 384"),
    (COMMIT, "", "deadlock:\n.*\n.* lacks 1 of 1 arrivals"),
    (COMMIT, r"\g<0>\n\g<0>", "commit .* race: one arrival too many"),
    (COMMIT, r"}\nscf.if %neighbour {\n\g<0>", "commit .* race: .* its own thread's products"),
    (COMMIT, rf"\g<0>\nnvvm.tcgen05.commit {FULL} : !llvm.ptr<3>", "exits while a commit"),
    (".*fence<before>", "", "mma .* missing tcgen05.fence: .* no before_thread_sync"),
    ("(.*wait<store>)\n(.*)", r"\2\n\1", "mma .* missing tcgen05.fence: .* no before_thread_sync"),
    (".*// taken", "", "mma .* missing tcgen05.fence: .* no after_thread_sync"),
    (".*// landed", "", "ld .* missing tcgen05.fence: .* no after_thread_sync"),
    ("(.*// done)\n(.*)", r"\2\n\1", "ld .* missing tcgen05.fence: .* no after_thread_sync"),
    (".*// stored", "", "(mma|st) .* (race|missing tcgen05 wait): .* of TMEM"),
    (".*// loaded", "", "(dealloc|mma|ld) .* (missing tcgen05 wait|out of bounds)"),
    (".*// allocated", "", "race: .* of shared memory|no mbarrier"),
    (".*// full", "", "mma .* race: .* a copy has yet to land"),
    (COMMIT, rf"\g<0>\n{OVERWRITE}", "llvm.store .* race: .* has yet to read"),
    # A barrier also opens when the other warps exit, and that orders nothing.
    (
        "nvvm.barrier0 // loaded",
        rf"scf.if %stores {{ nvvm.barrier0 {OVERWRITE} }}",
        "llvm.store .* race: .* a product read that its warp has not waited for",
    ),
    (
        "(?s)nvvm.barrier0 // stored.*",
        rf"scf.if %loads {{ nvvm.barrier0\n{load(128, '0')} }}",
        "ld .* race: .* no barrier lies between",
    ),
    (r"(ld \{tmem: )(.*)32x32b", r"\g<1>8 * 65536 + \g<2>16x64b", "ld .* misaligned address"),
    (".*// stored", rf"scf.if %first {{ {OVERWRITE} }}\n\g<0>", "mma .* missing proxy fence"),
    (r"(ld \{tmem: )t mod 128", r"\1(t + 32) mod 128", "ld .* another warp's lanes"),
    (r"(st \{tmem: )", r"\g<1>16 * 65536 + ", "st .* another warp's lanes"),
    (r"(ld \{tmem: )", r"\1t mod 2 + ", "ld .* divergent warp"),
    (r"(ld \{tmem: )", r"\g<1>253 + ", "ld .* out of bounds: it reads columns 509 to 512"),
    (r"(%tmem = llvm.inttoptr) %address", r"\1 {i32: 0}", "st .* out of bounds"),
    (MULTIPLY, r"\g<1>144\2", "mma .* out of bounds: it writes columns 400 to 527"),
    (MULTIPLY, r"\g<1>16 * 65536\2", "mma .* misaligned address"),
    (".*dealloc.*", "", r"TMEM is not freed: .* nvvm.tcgen05.alloc \(.*case.mlir:\d+"),
    ("(dealloc .*)256", r"\g<1>128", "dealloc .* are not an allocation"),
    (ALLOCATE, r"\g<1>192\2", "alloc .* a power of two"),
    (ALLOCATE, r"\g<1>128\2\n\g<0>", "alloc .* no larger than the one before"),
    (ALLOCATE, r"\g<1>512\2\n\g<0>", "alloc .* deadlock"),
    (f"({ALLOCATE})\n(.*)", r"\4\n\1", "alloc .* relinquished"),
    (r"\{i64: (\d+) \+", r"{i64: \1 - 70368744177664 +", "mma .* shared descriptor .* bit 46 diff"),
    (r"\{i64: (\d+) \+", r"{i64: \1 + 562949953421312 +", "mma .* shared descriptor .* bit 49"),
    (INSTRUCTION, str(VALUES.instruction ^ 1 << 4), "mma .* instruction descriptor .* bit 4 "),
    (INSTRUCTION, str(VALUES.instruction ^ 1 << 10), "mma .* instruction descriptor .* bit 10"),
    (INSTRUCTION, str(VALUES.instruction ^ 1 << 17), "mma .* not 128 and 136"),
    (INSTRUCTION, str(VALUES.instruction ^ 1 << 15), "mma .* A in TMEM is not transposed"),
]


def check_faults(frame):
    multiply = re.search(MULTIPLY, VALUES.code())[0]
    code = kernel(store(128, "0") + store(132, "0"), multiply, load(0, "4 * t"))
    zeros = np.zeros(WORDS, np.float32)
    frame.check(expand(code), zeros, zeros)
    # A product may overwrite the A of one before it with no wait.
    shared_a = re.search(MULTIPLY, SCORES.code())[0].replace("{tmem: 0}", "{tmem: 128}")
    frame.check(expand(code.replace(multiply, f"{multiply}\n{shared_a}")), zeros, zeros)
    for pattern, replacement, message in FAULTS:
        outcome = frame.launch(expand(re.sub(pattern, replacement, code, count=1)), zeros, 0)
        assert re.search(message, outcome.stderr), (message, outcome)


def main(*paths):
    frame = Frame(*paths, target="sm_100a")
    for old, new in LARGER_FRAME.items():
        frame.frame = frame.frame.replace(old, new)
    check_shapes(frame)
    for product in PRODUCTS:
        product.check(frame)
    check_faults(frame)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
