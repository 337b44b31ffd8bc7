//===- Body.cpp - One step of an elementwise op ---------------------------===//

#include "attn/Dialect/Attn/Transforms/Elementwise.h"
#include "attn/Support/Walk.h"

namespace mlir::attn {

bool isElementwise(Operation *op) {
  auto structured = dyn_cast_or_null<linalg::LinalgOp>(op);
  return structured && structured.getNumReductionLoops() == 0 &&
         structured.getNumDpsInits() > 0 &&
         llvm::all_of(op->getOpOperands(), [&](OpOperand &operand) {
           AffineMap map = structured.getMatchingIndexingMap(&operand);
           return structured.isDpsInit(&operand) ? map.isPermutation()
                                                 : map.isProjectedPermutation();
         });
}

Exprs getLoopSizes(Emitter &e, linalg::LinalgOp op) {
  Exprs sizes(op.getNumLoops());
  for (OpOperand &operand : llvm::reverse(op->getOpOperands())) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    for (unsigned axis : llvm::seq(map.getNumResults()))
      if (Expr &size = sizes[map.getDimPosition(axis)]; !size.exists())
        size = e.dim(operand.get(), axis);
  }
  return sizes;
}

Exprs getIndices(OpOperand &operand, ArrayRef<Expr> at) {
  AffineMap map = cast<linalg::LinalgOp>(operand.getOwner())
                      .getMatchingIndexingMap(&operand);
  return llvm::map_to_vector(
      llvm::seq(map.getNumResults()),
      [&](unsigned axis) { return at[map.getDimPosition(axis)]; });
}

IRMapping emitBody(Emitter &e, linalg::LinalgOp op, ArrayRef<Expr> at,
                   ArrayRef<Expr> elements) {
  IRMapping mapping;
  mapping.map(op.getBlock()->getArguments(), toValues(elements));
  for (Operation &original : op.getBlock()->without_terminator()) {
    if (auto index = dyn_cast<linalg::IndexOp>(original)) {
      mapping.map(index.getResult(), Value(at[index.getDim()]));
      continue;
    }
    for (auto index : collect<linalg::IndexOp>(e.clone(original, mapping)))
      IRRewriter(e).replaceOp(index, Value(at[index.getDim()]));
  }
  return mapping;
}

Exprs emitResults(Emitter &e, linalg::LinalgOp op, ArrayRef<Expr> at,
                  ArrayRef<Expr> elements) {
  IRMapping body = emitBody(e, op, at, elements);
  return llvm::map_to_vector(
      op.getBlock()->getTerminator()->getOperands(),
      [&](Value result) { return e(body.lookupOrDefault(result)); });
}

} // namespace mlir::attn
