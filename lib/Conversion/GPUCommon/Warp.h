//===- Warp.h - The lanes of a warp, and their registers --------*- C++ -*-===//

#ifndef ATTN_CONVERSION_GPUCOMMON_WARP_H
#define ATTN_CONVERSION_GPUCOMMON_WARP_H

#include "attn/Support/Expr.h"

namespace mlir::attn {

inline constexpr int64_t kWarpThreads = 32;

/// Exchanges `value` with the lane whose number differs by `bits`.
Expr exchange(Expr value, int64_t bits);

/// Combines `value` over each aligned run of `lanes` lanes, a power of two. All
/// of them get the result.
Expr combineLanes(Expr value, int64_t lanes,
                  function_ref<Expr(Expr, Expr)> combine);

Expr fromLane(Expr value, Expr lane);

/// Lane 0's `value`. It also tells ptxas that the warp agrees on it.
Expr uniform(Expr value);

/// Whether `condition` holds in some lane of the warp.
Expr inAnyLane(Expr condition);

/// Ends code in which the lanes of a warp branch apart. If they might reach the
/// head of a loop that way, ptxas uses no uniform register in all of the loop.
void reconverge(Emitter &e);

/// The same registers, which LLVM computes above here and uses below.
SmallVector<Value> pin(Emitter &e, ValueRange registers);
Expr pin(Expr value);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_GPUCOMMON_WARP_H
