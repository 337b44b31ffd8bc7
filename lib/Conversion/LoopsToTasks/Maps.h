//===- Maps.h - Elementwise ops, a run of elements at a time ----*- C++ -*-===//

#ifndef ATTN_CONVERSION_LOOPSTOTASKS_MAPS_H
#define ATTN_CONVERSION_LOOPSTOTASKS_MAPS_H

#include "attn/Target/Target.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::attn {

/// Whether `op` is elementwise, and can be taken in runs.
bool isMap(Operation *op);

/// Replaces such an op by a kernel, or by a function that threads share.
void outlineMap(linalg::LinalgOp op, const Target &target);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_LOOPSTOTASKS_MAPS_H
