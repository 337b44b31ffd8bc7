//===- Simplify.h - Clean-ups from inside a pass ----------------*- C++ -*-===//

#ifndef ATTN_SUPPORT_SIMPLIFY_H
#define ATTN_SUPPORT_SIMPLIFY_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::attn {

/// What --canonicalize does, with any `extra` patterns.
void canonicalize(Operation *root, RewritePatternSet extra);
void canonicalize(Operation *root);

/// What --cse does.
void eliminateCommonSubexpressions(Operation *root);

/// Erases the dead ops of a block, from `last` back to its start.
void eraseDeadUpTo(Operation *last);

} // namespace mlir::attn

#endif // ATTN_SUPPORT_SIMPLIFY_H
