//===- Instructions.h - What an emulated kernel calls -----------*- C++ -*-===//
//
// One function for each PTX instruction, with the meaning that the PTX manual
// gives it. convert-nvvm-to-emulator writes the calls.
//
// Each takes the thread that executes it, and a text that names its place in
// the program. One that faults does not return. An address in shared memory is
// a 32-bit number, as on the GPU, and a `mask` must name the whole warp.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_EMULATOR_INSTRUCTIONS_H
#define ATTN_RUNTIME_EMULATOR_INSTRUCTIONS_H

#include "attn-c/Runtime.h"

namespace attn::emulator {

struct Thread;
using Place = const char *;

/// Where a block's shared memory starts. The GPU keeps what is below.
inline constexpr uint32_t kSharedBase = 1024;

/// An update is atomic, and is for shared memory.
enum class Access : int32_t { Read, Write, Update };
enum class Element : int32_t { F16, BF16 };
enum class Shuffle : int32_t { Butterfly, Up, Down, Index };
enum class Vote : int32_t { Any, All, Ballot, Uniform };

/// The axis along which a matrix in shared memory is contiguous.
enum class Major : int32_t { K, MN };

/// The shape of a `tcgen05.ld` or `tcgen05.st`, as lanes by bits.
enum class Shape : int32_t { S32x32, S16x64, S16x128, S16x256, S16x32Twice };

/// One of a run of instructions that a warp's lanes make together. They work on
/// numbered registers, and results take consecutive ones.
struct MatrixStep {
  enum Kind : int32_t {
    /// From one of each lane's slots to a register, and back.
    Get,
    Put,
    /// `ldmatrix` of `count` m8n8 matrices. Its operand is the address.
    Load,
    /// `stmatrix`, whose sources follow the address.
    Store,
    /// `mma.sync` of shape m16n8k16, on A's four registers, B's two and C's
    /// four.
    Multiply,
  };

  Kind kind;
  Element element = {};
  uint32_t count = 0, transposed = 0;
  uint32_t operands[10] = {};
  uint32_t result = 0;
};

/// Addresses that an instruction need not check again.
struct Window {
  uintptr_t begin, size;
};

extern "C" {

ATTN_EXPORT int32_t attnEmuThreadIndex(Thread *self, Place place);
ATTN_EXPORT int32_t attnEmuBlockIndex(Thread *self, Place place);

// Memory.

/// Checks an access, and sets `window`, if that is not null, to where others
/// like it may start.
ATTN_EXPORT void attnEmuGlobal(Thread *self, Place place, uintptr_t address,
                               int32_t bytes, Access access, Window *window);
/// The address of `ptx.zeros`.
ATTN_EXPORT uintptr_t attnEmuZeros(Thread *self, Place place);
/// Faults, for a write whose index is outside its axis.
ATTN_EXPORT void attnEmuRefuseIndex(Thread *self, Place place, int32_t axis,
                                    int64_t index, int64_t size);
/// Checks an access, and returns the host's address for it.
ATTN_EXPORT void *attnEmuShared(Thread *self, Place place, uint32_t address,
                                int32_t bytes, Access access);
/// `red.global.add.f32` of `count` neighbours.
ATTN_EXPORT void attnEmuAdd(Thread *self, Place place, uintptr_t to,
                            const float *values, int32_t count);
ATTN_EXPORT void attnEmuProxyFence(Thread *self, Place place);

// The lanes of a warp.

ATTN_EXPORT void attnEmuSyncWarp(Thread *self, Place place, uint32_t mask);
ATTN_EXPORT int32_t attnEmuElect(Thread *self, Place place, uint32_t mask);
ATTN_EXPORT uint32_t attnEmuShuffle(Thread *self, Place place, uint32_t mask,
                                    Shuffle mode, uint32_t value, int32_t b,
                                    int32_t c);
ATTN_EXPORT uint32_t attnEmuVote(Thread *self, Place place, uint32_t mask,
                                 Vote mode, int32_t predicate);

// Barriers. At a named barrier, 0 `threads` means the whole block.

ATTN_EXPORT void attnEmuBarrierSync(Thread *self, Place place, uint32_t id,
                                    uint32_t threads);
ATTN_EXPORT void attnEmuBarrierArrive(Thread *self, Place place, uint32_t id,
                                      uint32_t threads);
ATTN_EXPORT void attnEmuMbarrierInit(Thread *self, Place place,
                                     uint32_t address, int32_t count);
/// Expects `bytes` more in this phase, then arrives.
ATTN_EXPORT void attnEmuMbarrierArrive(Thread *self, Place place,
                                       uint32_t address, int32_t bytes);
ATTN_EXPORT void attnEmuMbarrierWait(Thread *self, Place place,
                                     uint32_t address, uint32_t parity);

// Copies. A box's `corner` has its innermost coordinate first.

/// `cp.async` of 16 bytes, of which the first `bytes` are read.
ATTN_EXPORT void attnEmuCopy(Thread *self, Place place, uint32_t to, void *from,
                             uint32_t bytes);
ATTN_EXPORT void attnEmuCopyCommit(Thread *self, Place place);
ATTN_EXPORT void attnEmuCopyWait(Thread *self, Place place, uint32_t pending);
ATTN_EXPORT void attnEmuLoadBox(Thread *self, Place place, uint32_t to,
                                const void *map, int32_t rank,
                                const int32_t *corner, uint32_t mbarrier);
ATTN_EXPORT void attnEmuStoreBox(Thread *self, Place place, uint32_t from,
                                 const void *map, int32_t rank,
                                 const int32_t *corner);
ATTN_EXPORT void attnEmuBulkCopy(Thread *self, Place place, uint32_t to,
                                 uintptr_t from, uint32_t bytes,
                                 uint32_t mbarrier);
/// `cp.reduce.async.bulk`, which adds f32s.
ATTN_EXPORT void attnEmuBulkAdd(Thread *self, Place place, uintptr_t to,
                                uint32_t from, uint32_t bytes);
ATTN_EXPORT void attnEmuBulkCommit(Thread *self, Place place);
ATTN_EXPORT void attnEmuBulkWait(Thread *self, Place place, uint32_t pending);

// Arithmetic.

/// `lg2.approx.ftz.f32`, about as far off as it may be.
ATTN_EXPORT float attnEmuLog2(Thread *self, Place place, float x);

/// `cvt.rn` to a pair of 16-bit floats.
ATTN_EXPORT uint32_t attnEmuRoundPair(Thread *self, Place place,
                                      Element element, float high, float low);

/// Runs `count` steps, with that many `registers`, once for the warp.
ATTN_EXPORT void attnEmuMatrixSteps(Thread *self, Place place,
                                    const MatrixStep *steps, int32_t count,
                                    int32_t registers, uint32_t *slots);

/// `wgmma.mma_async` of shape m64nNk16, on `columns / 2` registers that stay at
/// `accumulator`. A is in the four `aRegisters` or, if that is null, at `a`.
ATTN_EXPORT void attnEmuWgmma(Thread *self, Place place, Element element,
                              int32_t columns, float *accumulator,
                              int32_t accumulates, const uint32_t *aRegisters,
                              uint64_t a, uint64_t b, Major aMajor,
                              Major bMajor);
ATTN_EXPORT void attnEmuWgmmaFence(Thread *self, Place place);
ATTN_EXPORT void attnEmuWgmmaCommit(Thread *self, Place place);
ATTN_EXPORT void attnEmuWgmmaWait(Thread *self, Place place, uint32_t pending);
/// Checks that the thread may touch the registers at `accumulator`.
ATTN_EXPORT void attnEmuUseAccumulator(Thread *self, Place place,
                                       const float *accumulator);

// tcgen05, for one block. An address in TMEM has its lane in the upper half,
// and its column in the lower.

/// Writes the address of the `columns` to shared memory at `to`.
ATTN_EXPORT void attnEmuTmemAllocate(Thread *self, Place place, uint32_t to,
                                     uint32_t columns);
ATTN_EXPORT void attnEmuTmemFree(Thread *self, Place place, uint32_t address,
                                 uint32_t columns);
ATTN_EXPORT void attnEmuTmemRelinquish(Thread *self, Place place);
/// `tcgen05.ld` or `tcgen05.st` of `count` registers. The second half of an
/// S16x32Twice is `offset` columns after the first.
ATTN_EXPORT void attnEmuTmemMove(Thread *self, Place place, Access access,
                                 Shape shape, uint32_t address, uint32_t offset,
                                 uint32_t *registers, uint32_t count);
ATTN_EXPORT void attnEmuTmemWait(Thread *self, Place place, Access access);
ATTN_EXPORT void attnEmuTmemFenceBefore(Thread *self, Place place);
ATTN_EXPORT void attnEmuTmemFenceAfter(Thread *self, Place place);
/// `tcgen05.mma.kind::f16`. `a` is a descriptor or an address in TMEM.
ATTN_EXPORT void attnEmuTmemProduct(Thread *self, Place place,
                                    uint32_t accumulator, uint64_t a,
                                    int32_t aIsShared, uint64_t b,
                                    uint32_t instruction, int32_t accumulates);
ATTN_EXPORT void attnEmuTmemCommit(Thread *self, Place place,
                                   uint32_t mbarrier);
}

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_INSTRUCTIONS_H
