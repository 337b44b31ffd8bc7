//===- Outline.h - Moving code into functions and kernels -------*- C++ -*-===//

#ifndef ATTN_SUPPORT_OUTLINE_H
#define ATTN_SUPPORT_OUTLINE_H

#include "attn/Support/Expr.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::attn {

/// Builds `body` as a kernel of the module's one gpu.module, and launches it at
/// the insertion point. What it uses from outside becomes its arguments. It is
/// named after the enclosing function and `purpose`.
gpu::LaunchFuncOp outlineKernel(Emitter &e, StringRef purpose, Expr blocks,
                                int64_t threads, function_ref<void()> body);

/// Likewise as a private function, which runs `body` on each index of a range.
/// The call covers [0, count), and is marked as one that threads may share.
void outlineParallelLoop(Emitter &e, Expr count, function_ref<void(Expr)> body);

} // namespace mlir::attn

#endif // ATTN_SUPPORT_OUTLINE_H
