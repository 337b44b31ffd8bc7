//===- Epilogue.cpp - An elementwise op as the output region --------------===//

#include "attn/Dialect/Attn/Transforms/Elementwise.h"
#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

#include "mlir/IR/Dominance.h"

namespace mlir::attn {

/// Whether `op` stores one array, an element at a time, or could.
static bool takesEpilogue(OnlineOp op) {
  return op.hasPureTensorSemantics() && !op.getArgmax() &&
         op.getOrigin().empty() &&
         (op.getAddress().empty() || op.getSplits()) &&
         op.getStoredArrays().size() == 1 &&
         (op.getOutput().empty() || getOutputWidth(op.getOutput()) == 1);
}

/// Whether each result of `consumer` is laid out like its input `out`, and has
/// a type that `output` may store.
static bool fitsRegion(linalg::LinalgOp consumer, OpOperand &out) {
  AffineMap map = consumer.getMatchingIndexingMap(&out);
  auto fits = [&](OpOperand &result) {
    return consumer.getMatchingIndexingMap(&result) == map &&
           !consumer.payloadUsesValueFromOperand(&result) &&
           isTokenElement(getElementTypeOrSelf(result.get()));
  };
  return consumer.isDpsInput(&out) && consumer.hasPureTensorSemantics() &&
         llvm::all_of(consumer.getDpsInitsMutable(), fits) &&
         llvm::all_of(*consumer.getBlock(),
                      [](Operation &op) { return isMemoryEffectFree(&op); });
}

/// Whether the results after out can wait until `consumer` would have run.
static bool canMoveTo(OnlineOp op, Operation *consumer) {
  DominanceInfo dominance;
  return op->getBlock() == consumer->getBlock() &&
         llvm::all_of(op.getResults().drop_front().getUsers(),
                      [&](Operation *user) {
                        return dominance.properlyDominates(
                            consumer, user, /*enclosingOpOk=*/false);
                      });
}

static Exprs emitEpilogue(Emitter &e, OnlineOp op, OpOperand &out,
                          ArrayRef<Expr> arguments) {
  auto consumer = cast<linalg::LinalgOp>(out.getOwner());
  AffineMap map = consumer.getMatchingIndexingMap(&out);
  ArrayRef<Expr> place = arguments.drop_back();
  Exprs at(place.size()), elements;
  for (auto [axis, index] : llvm::enumerate(place))
    at[map.getDimPosition(axis)] = index.toIndex();
  for (OpOperand *input : consumer.getDpsInputOperands()) {
    Value array = input->get();
    if (input == &out)
      elements.push_back(finishElement(op, place, arguments.back())[0].to(
          getElementTypeOrSelf(array)));
    else
      elements.push_back(isa<ShapedType>(array.getType())
                             ? e.read(array, getIndices(*input, at))
                             : e(array));
  }
  return emitResults(e, consumer, at, elements);
}

LogicalResult foldEpilogue(OnlineOp op, PatternRewriter &rewriter) {
  if (!takesEpilogue(op) || !op.getResult(0).hasOneUse())
    return failure();
  OpOperand &out = *op.getResult(0).use_begin();
  auto consumer = dyn_cast<linalg::LinalgOp>(out.getOwner());
  if (!isElementwise(consumer) || !fitsRegion(consumer, out) ||
      !canMoveTo(op, consumer))
    return failure();

  Emitter e(consumer);
  e.setListener(rewriter.getListener());
  SmallVector<Type> arguments(4, e.getI32Type());
  arguments.push_back(e.getF32Type());
  SmallVector<Value> stored = consumer.getDpsInits();
  SmallVector<Type> types(consumer->getResultTypes());
  llvm::append_range(types, llvm::drop_begin(op.getResultTypes()));

  auto joined = OnlineOp::create(e, types, op->getOperands(),
                                 op.getProperties(), /*discardable=*/{});
  joined->setDiscardableAttrs(op->getDiscardableAttrDictionary());
  joined.getOutputsMutable().slice(0, 1).assign(stored);
  joined.setStores(SmallVector<int64_t>(stored.size(), 1));
  fillRegion(e, joined.getOutput(), arguments,
             [&](ArrayRef<Expr> x) { return emitEpilogue(e, op, out, x); });
  for (auto [to, from] : llvm::zip(joined->getRegions(), op->getRegions()))
    if (&to != &joined.getOutput())
      rewriter.inlineRegionBefore(from, to, to.end());

  ValueRange results = joined.getResults();
  rewriter.replaceOp(consumer, results.take_front(stored.size()));
  rewriter.replaceAllUsesWith(op.getResults().drop_front(),
                              results.drop_front(stored.size()));
  rewriter.eraseOp(op);
  return success();
}

} // namespace mlir::attn
