//===- Occupancy.h - How many threads ptxas leaves room for -----*- C++ -*-===//

#ifndef ATTN_CONVERSION_GPUCOMMON_OCCUPANCY_H
#define ATTN_CONVERSION_GPUCOMMON_OCCUPANCY_H

#include "attn/Support/Expr.h"

namespace mlir::attn {

/// Tells ptxas that a block of `kernel` has `threads` threads, and that a
/// multiprocessor must hold `blocks` of them. That is its budget of registers.
void setLaunchBounds(Operation *kernel, int64_t threads, int64_t blocks);

/// Likewise for the kernel that `e` is writing, with room for `resident`
/// threads on a multiprocessor.
inline void keepResident(Emitter &e, int64_t threads, int64_t resident) {
  setLaunchBounds(e.getBlock()->getParentOp(), threads, resident / threads);
}

} // namespace mlir::attn

#endif // ATTN_CONVERSION_GPUCOMMON_OCCUPANCY_H
