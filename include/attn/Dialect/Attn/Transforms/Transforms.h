//===- Transforms.h - Rewrites that passes share ----------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_TRANSFORMS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_TRANSFORMS_H

#include "attn/Dialect/Attn/IR/Sizes.h"

namespace mlir::attn {

/// Rewrites every variant under `root` as attn.online and linalg.
LogicalResult generalizeVariants(Operation *root);

/// As --attn-split-keys.
LogicalResult splitKeys(Operation *root, int64_t multiprocessors);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_TRANSFORMS_H
