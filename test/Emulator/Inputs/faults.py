"""Faults to inject, as edits of the IR that convert-tile-to-nvvm leaves."""

import re
from dataclasses import dataclass


@dataclass(frozen=True)
class Fault:
    """Replaces each match of `pattern` between the first matches of `after` and `before`."""

    pattern: str
    replacement: str = ""
    after: str = r"gpu\.func @\w+_online"
    before: str = r"gpu\.return"

    def sites(self, text):
        start = re.search(self.after, text).end()
        end = re.compile(self.before).search(text, start).start()
        return list(re.compile(self.pattern).finditer(text, start, end))

    def inject(self, text, sites):
        for site in reversed(sites):
            text = text[: site.start()] + site.expand(self.replacement) + text[site.end() :]
        return text


# On Hopper and Blackwell, the producer's code comes first, and then the consumers'.
CONSUMERS = r"nvvm\.setmaxregister +increase"
MBARRIER_WAIT = r"nvvm\.mbarrier\.try_wait\.parity.*"

BACKWARD = r"gpu\.func @\w+_backward\("
BACKWARD_CONSUMERS = rf"(?s){BACKWARD}.*?{CONSUMERS}"
STEP = rf"(?s){BACKWARD}.*?scf\.for"
SHARE = STEP + r".*?llvm\.store [^\n]*ptr<3>"
# On Hopper, a step waits for the statistics just before it waits for the scores.
STATISTICS_WAIT = rf"{MBARRIER_WAIT}(?=(\n(?!.*wgmma|.*mbarrier).*)*\n.*wgmma_wait)"

FAULTS = {
    "no-full-wait": Fault(MBARRIER_WAIT, after=CONSUMERS),
    "no-empty-wait": Fault(MBARRIER_WAIT, before=CONSUMERS),
    "no-release": Fault(r"ptx\.arrive_if.*", after=CONSUMERS),
    "wrong-phase": Fault(
        r"(nvvm\.mbarrier\.try_wait\.parity %(\w+)), (%\w+),",
        r"%one\2 = arith.constant 1 : i32\n %flipped\2 = arith.xori \3, %one\2 : i32\n"
        r"\1, %flipped\2,",
        after=CONSUMERS,
    ),
    "half-the-bytes": Fault(
        r"(nvvm\.mbarrier\.arrive\.expect_tx %(\w+)), (%\w+)",
        r"%two\2 = arith.constant 2 : i32\n %half\2 = arith.divui \3, %two\2 : i32\n\1, %half\2",
    ),
    "no-product-wait": Fault(r"ptx\.wgmma_wait \d+,", "ptx.pin"),
    "lax-product-wait": Fault(r"ptx\.wgmma_wait \d+,", "ptx.wgmma_wait 2,"),
    "no-product-fence": Fault(r"ptx\.wgmma_fence\((.*)\)", r"ptx.pin \1"),
    "no-store-wait": Fault(r"nvvm\.cp\.async\.bulk\.wait_group.*"),
    "no-proxy-fence": Fault(r"nvvm\.fence\.proxy.*"),
    # Mode 2 in a descriptor's top bits is the swizzle of 64 bytes.
    "wrong-descriptor-swizzle": Fault(
        r"%(\w+)(:\d+) = ptx\.wgmma (\w+\[[^]]*\]), (%\w+)",
        r"%mode\1 = arith.constant 0xC000000000000000 : i64\n"
        r"%other\1 = arith.xori \4, %mode\1 : i64\n %\1\2 = ptx.wgmma \3, %other\1",
    ),
    "wrong-store-swizzle": Fault(r"arith\.xori", "arith.ori", after=CONSUMERS),
    "wrong-copy-swizzle": Fault(r"arith\.xori", "arith.ori"),
    "past-shared-memory": Fault(
        r"(%\w+) = (llvm\.ptrtoint %\w+ : !llvm\.ptr<3> to i32)",
        r"%base = \2\n %excess = arith.constant 1024 : i32\n \1 = arith.addi %base, %excess : i32",
    ),
    "past-a-tensor": Fault(
        r"(memref\.store %(\w+), %\w+\[.*)(%\w+)\]",
        r"%step\2 = arith.constant 1 : index\n %next\2 = arith.addi \3, %step\2 : index\n"
        r"\1%next\2]",
    ),
    "no-commit-wait": Fault(MBARRIER_WAIT, after=CONSUMERS, before=r"nvvm\.tcgen05\.ld"),
    "no-load-wait": Fault(r"nvvm\.tcgen05\.wait <load>"),
    "no-tmem-store-wait": Fault(r"nvvm\.tcgen05\.wait <store>"),
    "no-rescale-wait": Fault(
        r"nvvm\.tcgen05\.wait <load>", after=r"nvvm\.vote\.sync", before=r"nvvm\.tcgen05\.st"
    ),
    "no-commit": Fault(r"nvvm\.tcgen05\.commit.*"),
    "no-fence-before": Fault(r"nvvm\.tcgen05\.fence <before>"),
    "no-fence-after": Fault(r"nvvm\.tcgen05\.fence <after>"),
    # A lane is in the upper half of an address, and a warp has 32.
    "other-lanes": Fault(
        r"%(\w+) = nvvm\.tcgen05\.ld (%\w+)",
        rf"%next\1 = llvm.getelementptr \2[{32 << 16}] : (!llvm.ptr<6>) -> !llvm.ptr<6>, i8\n"
        r"%\1 = nvvm.tcgen05.ld %next\1",
    ),
    "no-dealloc": Fault(r"nvvm\.tcgen05\.dealloc.*"),
    "half-the-columns": Fault(
        r"(nvvm\.tcgen05\.alloc %\w+), %\w+", r"%half = arith.constant 256 : i32\n \1, %half"
    ),
    # Bit 16 of an instruction descriptor transposes B.
    "untransposed-b": Fault(
        r"(nvvm\.tcgen05\.mma %\w+, %\w+, %(\w+)), (%\w+)",
        rf"%keep\2 = arith.constant {~(1 << 16)} : i32\n"
        r"%plain\2 = arith.andi \3, %keep\2 : i32\n \1, %plain\2",
    ),
    "no-copy-wait": Fault(r"nvvm\.cp\.async\.wait\.group.*"),
    "no-block-barrier": Fault(r"nvvm\.barrier0"),
    "no-share-barrier": Fault(r"nvvm\.barrier id.*", after=BACKWARD),
    "no-share-fence": Fault(r"nvvm\.fence\.proxy.*", after=BACKWARD, before=r"nvvm\.barrier id"),
    "no-sums-fence": Fault(r"nvvm\.fence\.proxy.*", after=r"nvvm\.barrier id = %c5"),
    "no-sums-wait": Fault(
        r"nvvm\.cp\.async\.bulk\.wait_group.*", after=BACKWARD, before=r"ptx\.bulk_add"
    ),
    "no-statistics-wait": Fault(
        STATISTICS_WAIT, after=BACKWARD_CONSUMERS, before=r"llvm\.load.*ptr<3>"
    ),
    "untransposed-a": Fault(r"(: i64\]) transposed", r"\1", after=BACKWARD),
    "no-share-block-barrier": Fault(r"nvvm\.barrier0", after=SHARE),
    "no-step-barrier": Fault(r"nvvm\.barrier0", after=STEP, before=r"nvvm\.ldmatrix"),
    "lax-statistics-wait": Fault(
        r"(nvvm\.cp\.async\.wait\.group) 0", r"\1 1", after=STEP, before=r"nvvm\.ldmatrix"
    ),
}
