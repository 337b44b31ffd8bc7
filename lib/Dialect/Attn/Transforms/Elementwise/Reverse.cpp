//===- Reverse.cpp - The backward of a function of elementwise ops --------===//

#include "attn/Dialect/Attn/Transforms/Elementwise.h"
#include "attn/Support/Adjoint.h"
#include "attn/Support/Generic.h"
#include "attn/Support/Simplify.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

static bool holdsFloats(Value value) {
  return isa<FloatType>(getElementTypeOrSelf(value));
}

/// Whether a gradient can follow `use`, or the use needs no element.
static bool isFollowed(OpOperand &use) {
  Operation *user = use.getOwner();
  if (isa<tensor::DimOp, func::ReturnOp>(user))
    return true;
  if (!isElementwise(user) || user->getBlock() != use.get().getParentBlock())
    return false;
  auto op = cast<linalg::LinalgOp>(user);
  return llvm::none_of(op.getDpsInitsMutable(), [&](OpOperand &output) {
    return op.payloadUsesValueFromOperand(&output);
  });
}

/// The float tensors that depend on `learned`.
static FailureOr<SetVector<Value>> findActive(ArrayRef<Value> learned) {
  SetVector<Value> active(learned.begin(), learned.end());
  for (size_t n = 0; n < active.size(); ++n) {
    for (OpOperand &use : active[n].getUses()) {
      if (!isFollowed(use))
        return use.getOwner()->emitOpError(
            "uses a tensor that needs a gradient, but in a function that "
            "returns an elementwise result, that passes only through the "
            "inputs of elementwise linalg ops which do not read their outputs");
      auto op = dyn_cast<linalg::LinalgOp>(use.getOwner());
      if (!op || !op.isDpsInput(&use))
        continue;
      if (failed(verifyDifferentiable(*op.getBlock(),
                                      op.getMatchingBlockArgument(&use))))
        return failure();
      active.insert_range(
          llvm::make_filter_range(op->getResults(), holdsFloats));
    }
  }
  return active;
}

/// A sum reads a gradient by index, so nothing else would check its sizes.
static void assertSameSizes(Emitter &e, Value gradient, Value result) {
  // No elementwise op gives or takes a tensor of unknown rank.
  auto type = dyn_cast<RankedTensorType>(result.getType());
  if (!type)
    return;
  for (int64_t axis : llvm::seq(type.getRank()))
    if (type.isDynamicDim(axis))
      cf::AssertOp::create(e, e.dim(gradient, axis) == e.dim(result, axis),
                           "a gradient must have the sizes of its result");
}

LogicalResult reverseElementwise(func::FuncOp function,
                                 ArrayRef<Value> learned) {
  if (learned.empty())
    return function.emitError("no input takes a gradient");
  FailureOr<SetVector<Value>> active = findActive(learned);
  if (failed(active))
    return failure();
  Block &body = function.front();
  Operation *ret = body.getTerminator();
  Emitter e(ret);
  auto forward = llvm::to_vector(body.getOps<linalg::LinalgOp>());

  // The results are taken as for attention, but computing them again costs less
  // than reading them.
  for (Value result : ret->getOperands())
    body.addArgument(result.getType(), result.getLoc());
  DenseMap<Value, SmallVector<Value>> terms;
  for (Value result : ret->getOperands()) {
    if (!isa<TensorType>(result.getType()) || !holdsFloats(result))
      continue;
    terms[result].push_back(
        body.addArgument(result.getType(), result.getLoc()));
    assertSameSizes(e, terms[result].back(), result);
  }
  auto gradientOf = [&](Value x) {
    ArrayRef<Value> own = terms[x];
    if (own.empty())
      return Value();
    return own.size() == 1 ? own.front() : addUp(e, own, emptyLike(e, x));
  };

  for (linalg::LinalgOp op : llvm::reverse(forward)) {
    SmallVector<Value> inputs = op.getDpsInputs();
    auto wanted = llvm::map_to_vector(
        inputs, [&](Value x) { return active->contains(x); });
    auto seeds = llvm::map_to_vector(op->getResults(), gradientOf);
    if (!llvm::is_contained(wanted, true) ||
        llvm::all_of(seeds, [](Value seed) { return !seed; }))
      continue;
    for (auto [input, term] :
         llvm::zip(inputs, emitGradients(e, op, seeds, wanted)))
      if (term)
        terms[input].push_back(term);
  }
  ret->setOperands(llvm::map_to_vector(learned, [&](Value input) {
    if (Value gradient = gradientOf(input))
      return gradient;
    return tabulate(e, emptyLike(e, input),
                    [&](ArrayRef<Expr>) { return e.f32(0); });
  }));
  function.setType(
      e.getFunctionType(body.getArgumentTypes(), ret->getOperandTypes()));
  eraseDeadUpTo(ret);
  return success();
}

} // namespace mlir::attn
