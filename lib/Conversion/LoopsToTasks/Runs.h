//===- Runs.h - Elementwise ops, a run of elements at a time ----*- C++ -*-===//

#ifndef ATTN_CONVERSION_LOOPSTOTASKS_RUNS_H
#define ATTN_CONVERSION_LOOPSTOTASKS_RUNS_H

#include "attn/Target/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::attn {

/// Whether `op` is elementwise, computes from its inputs, and has a body that
/// may be repeated for each element of a run.
bool takesRuns(Operation *op);

/// Replaces such an op by a kernel, or by a function that threads share.
void outlineRuns(linalg::LinalgOp op, const Target &target);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_LOOPSTOTASKS_RUNS_H
