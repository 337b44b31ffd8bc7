//===- Math.h - Math ops that upstream does not lower -----------*- C++ -*-===//

#ifndef ATTN_SUPPORT_MATH_H
#define ATTN_SUPPORT_MATH_H

#include "mlir/IR/Operation.h"

namespace mlir::attn {

/// Rewrites the scalar math ops that upstream's conversions lack, for the host
/// or for a GPU, as ops that both have.
void expandMissingMath(Operation *root);

} // namespace mlir::attn

#endif // ATTN_SUPPORT_MATH_H
