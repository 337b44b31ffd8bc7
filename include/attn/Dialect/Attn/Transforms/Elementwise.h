//===- Elementwise.h - Elementwise linalg ops -------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_ELEMENTWISE_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_ELEMENTWISE_H

#include "attn/Support/Expr.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::attn {

class OnlineOp;

/// Whether `op` is a linalg op that writes each element of its outputs once.
/// Its inputs may be transposed, or broadcast by leaving out loops.
bool isElementwise(Operation *op);

/// How many steps each loop takes, where each axis is indexed by one loop.
Exprs getLoopSizes(Emitter &e, linalg::LinalgOp op);

/// Where `operand` is read or written when the loops' counters are `at`.
Exprs getIndices(OpOperand &operand, ArrayRef<Expr> at);

/// Copies the body of `op` for one step. `elements` stand for its first
/// arguments, and any later ones must be unused.
IRMapping emitBody(Emitter &e, linalg::LinalgOp op, ArrayRef<Expr> at,
                   ArrayRef<Expr> elements);

/// Likewise, and returns what the body yields.
Exprs emitResults(Emitter &e, linalg::LinalgOp op, ArrayRef<Expr> at,
                  ArrayRef<Expr> elements);

/// A pattern that moves the only user of out, if it is elementwise, into the
/// `output` region.
LogicalResult foldEpilogue(OnlineOp op, PatternRewriter &rewriter);

/// For an elementwise op on tensors: the gradient of each input that is
/// `wanted`, and null for the others. `seeds` has the gradient of each result,
/// or null for zero. The op's results are not used, and what its body reads by
/// itself gets no gradient. A broadcast input's is summed in f32, in an order
/// that depends on the sizes alone.
SmallVector<Value> emitGradients(Emitter &e, linalg::LinalgOp op,
                                 ValueRange seeds, ArrayRef<bool> wanted);

/// Turns a function of elementwise ops into its backward, which returns the
/// gradients of the arguments `learned`.
LogicalResult reverseElementwise(func::FuncOp function,
                                 ArrayRef<Value> learned);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_ELEMENTWISE_H
