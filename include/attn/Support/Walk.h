//===- Walk.h - Questions about nested ops ----------------------*- C++ -*-===//

#ifndef ATTN_SUPPORT_WALK_H
#define ATTN_SUPPORT_WALK_H

#include "mlir/IR/Operation.h"

namespace mlir::attn {

/// Each `Op` in or at `root`, innermost first, for a caller that will change
/// them.
template <typename Op>
SmallVector<Op> collect(Operation *root) {
  SmallVector<Op> ops;
  root->walk([&](Op op) { ops.push_back(op); });
  return ops;
}

/// Whether some op of `region`, at any depth, passes `test`.
inline bool containsOp(Region &region, function_ref<bool(Operation *)> test) {
  auto stopAtOne = [&](Operation *op) {
    return test(op) ? WalkResult::interrupt() : WalkResult::advance();
  };
  return region.walk(stopAtOne).wasInterrupted();
}

} // namespace mlir::attn

#endif // ATTN_SUPPORT_WALK_H
