//===- Reductions.h - Sums along rows, by teams of lanes --------*- C++ -*-===//

#ifndef ATTN_CONVERSION_LOOPSTOTASKS_REDUCTIONS_H
#define ATTN_CONVERSION_LOOPSTOTASKS_REDUCTIONS_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::attn {

/// Whether `op` reduces its last loop alone, into one f32 or i32, by an
/// operation that may be applied in any order, and can be taken in runs.
bool reducesRows(Operation *op);

/// Replaces such an op by a kernel, and with it a fill of its output that comes
/// just before.
void outlineReduction(linalg::LinalgOp op);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_LOOPSTOTASKS_REDUCTIONS_H
