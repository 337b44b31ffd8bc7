//===- Abi.h - What compiled code and the runtime agree on ------*- C++ -*-===//
//
// A compiled module exports one symbol, a table of pointers. The first points
// to the record, zero-terminated JSON, which names the others by position:
//
//   {"format": 1, "target": "sm_90a", "cpu": "x86-64",
//    "entries": [{"name": "attend",
//                 "inputs": [{"type": "bf16", "shape": [-1, -1, -1, 128]},
//                            {"type": "f32"}],
//                 "outputs": [{"type": "bf16", "shape": [-1, -1, -1, 128]}],
//                 "shapes": 1, "workspace": 2, "launch": 3}],
//    "images": [{"format": "cubin", "at": 4, "size": 31000},
//               {"format": "ptx", "at": 5, "size": 98000}],
//    "kernels": [{"name": "attend_online", "threads": 384,
//                 "shared_bytes": 230000}]}
//
// A type is one of i1, i8, i16, i32, i64, f16, bf16, f32 and f64; a scalar has
// no "shape", and is i1, i32, i64, f32 or f64. "cpu" is the level that the host
// code needs: "x86-64", "x86-64-v3", "x86-64-v4" or, elsewhere, "generic". Each
// image holds all the kernels, and PTX is zero-terminated. There is no cubin if
// ptxas was not found, and no image if there is no kernel. A kernel with
// "overlaps": true waits for the one before it, and may be launched early.
//
// With "emulated": true, the kernels are host code, which calls the functions
// of emulator/Instructions.h. The record then lists no kernel and no image.
//
// A module with several targets has a table like this for each, with the same
// entries. It exports a table whose record is {"format": 1, "parts": n}, and
// whose other n pointers are those tables.
//
// An entry's three functions take their arguments from 8-byte slots. A scalar
// fills the low bytes of one. A tensor of rank r fills 3 + 2r, as a memref:
// its address twice, 0, its sizes, and its strides in elements.
//
//   shapes     reads the inputs; checks them with attnRtCheck, and writes all
//              the sizes of each output in turn to `results`.
//   workspace  reads the inputs, then the outputs; writes the bytes it needs.
//   launch     reads the inputs, the outputs, then the workspace as a tensor of
//              bytes. It runs only after `shapes` has found no fault.
//
// The runtime gives an axis of size 1 the stride 0. Reads in compiled code are
// clamped rather than skipped, so the runtime also gives an empty tensor all
// strides 0 and an aligned, readable address, in workspace that it adds for the
// purpose.
//
// The functions below act on the call that the calling thread is making. None
// returns a status: the first failure is kept for the caller of the entry, and
// makes the later ones do nothing.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_ABI_H
#define ATTN_RUNTIME_ABI_H

#include "attn-c/Runtime.h"

namespace attn::emulator {
struct Thread;
} // namespace attn::emulator

namespace attn::abi {

inline constexpr int64_t kFormat = 1;
inline constexpr const char *kDefaultSymbol = "attn_module";

using EntryFunction = void (*)(const int64_t *slots, int64_t *results);
using LoopBody = void (*)(int64_t begin, int64_t end, const int64_t *slots);
using ThreadBody = void (*)(emulator::Thread *self, int64_t blocks,
                            const int64_t *slots);

} // namespace attn::abi

extern "C" {

/// Fails the call with AttnErrorValue and `rule`, unless `holds`.
ATTN_EXPORT void attnRtCheck(int32_t holds, const char *rule);

/// Runs `body` on disjoint ranges that cover [0, count), on several threads.
/// A body may use 1 MiB of stack.
ATTN_EXPORT void attnRtParallel(int64_t count, attn::abi::LoopBody body,
                                const int64_t *slots);

/// The number of multiprocessors of the call's device.
ATTN_EXPORT int64_t attnRtMultiprocessors();

/// Writes a CUtensorMap of 16-bit elements, with the 128-byte swizzle and zeros
/// past the edges, to the 64-byte-aligned `map`. The arrays hold `rank` values,
/// outermost axis first; strides count elements, and the last is not read. An
/// axis of size 0 is described as one of size 1.
ATTN_EXPORT void attnRtTensorMap(void *map, void *data, int64_t rank,
                                 const int64_t *sizes, const int64_t *strides,
                                 const int64_t *box);

/// Queues the record's kernel number `kernel` on a grid of `blocks`, which may
/// be 0. `parameters` points to each of its arguments.
ATTN_EXPORT void attnRtLaunch(int64_t kernel, int64_t blocks,
                              void **parameters);

/// Runs `body` as each thread of a grid in the emulator, to the end.
ATTN_EXPORT void attnRtEmulate(const char *kernel, int64_t blocks,
                               int64_t threads, int64_t sharedBytes,
                               attn::abi::ThreadBody body,
                               const int64_t *slots);
}

#endif // ATTN_RUNTIME_ABI_H
