//===- Adjoint.h - Reverse mode over scalar ops -----------------*- C++ -*-===//
//
// `inputs` are float arguments of the block, or results of ops directly in it.
// A gradient follows float values only, so it stops at a comparison or at a
// conversion to an integer. Where there is no derivative, as at a tie of a
// maximum, the choice is PyTorch's.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_SUPPORT_ADJOINT_H
#define ATTN_SUPPORT_ADJOINT_H

#include "attn/Support/Expr.h"

#include "mlir/IR/IRMapping.h"

namespace mlir::attn {

/// Fails, with an error on the op, unless every op of `block` on a path from
/// `inputs` to the terminator's float operands has a derivative.
LogicalResult verifyDifferentiable(Block &block, ValueRange inputs);

/// `input`, or what it is widened to if that is its only use. The terms of a
/// gradient taken there are summed before they are rounded to `input`'s type.
Value afterWidening(Value input);

/// `primal` maps the arguments and op results of `block` to a copy that is
/// already emitted and dominates the insertion point (values from outside the
/// block map to themselves). `seeds` has one adjoint for each operand of the
/// terminator (one that does not exist() is zero). Returns the adjoint of each
/// of `inputs`, of that input's type; a constant zero if there is no path.
Exprs emitAdjoints(Emitter &e, Block &block, const IRMapping &primal,
                   ArrayRef<Expr> seeds, ValueRange inputs);

} // namespace mlir::attn

#endif // ATTN_SUPPORT_ADJOINT_H
