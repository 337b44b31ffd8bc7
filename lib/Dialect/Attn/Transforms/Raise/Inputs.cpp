//===- Inputs.cpp - q, k and v before they are prepared -------------------===//

#include "Inputs.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlir::attn::raising {
namespace {

/// The steps that may be looked behind.
struct Undo {
  bool factors, casts;
};

struct Scaled {
  Placed tokens;
  double factor = 1;
};

} // namespace

/// The one number that a scalar or all of a tensor is, if it is a constant.
static std::optional<double> getConstant(Value value) {
  if (APFloat number(0.0); matchPattern(value, m_ConstantFloat(&number)))
    return FloatAttr::getValueAsDouble(number);
  Operation *source = value.getDefiningOp();
  if (isa_and_present<arith::ExtFOp, arith::TruncFOp, linalg::FillOp>(source))
    return getConstant(source->getOperand(0));
  auto element = dyn_cast<BlockArgument>(value);
  auto op = element
                ? dyn_cast<linalg::LinalgOp>(element.getOwner()->getParentOp())
                : linalg::LinalgOp();
  if (!op || !op.isDpsInput(op.getMatchingOpOperand(element)))
    return std::nullopt;
  return getConstant(op.getMatchingOpOperand(element)->get());
}

/// What `value` is made from by such steps, which are multiplied into `factor`.
static Value undoSteps(Value value, Undo undo, double &factor) {
  if (auto cast = value.getDefiningOp<arith::ExtFOp>(); cast && undo.casts)
    return undoSteps(cast.getIn(), undo, factor);
  Operation *step = value.getDefiningOp();
  if (!undo.factors || !isa_and_present<arith::MulFOp, arith::DivFOp>(step))
    return value;
  bool divides = isa<arith::DivFOp>(step);
  for (unsigned side = divides ? 1 : 0; side < 2; ++side)
    if (std::optional<double> number = getConstant(step->getOperand(side))) {
      factor *= divides ? 1 / *number : *number;
      return undoSteps(step->getOperand(1 - side), undo, factor);
    }
  return value;
}

static Scaled undoOps(const Scaled &after, Undo undo) {
  Placed result = getSources(after.tokens).back();
  linalg::LinalgOp op = getPlainProducer(result.tensor);
  // The sizes of tokens and channels are taken from the tensor that is found.
  bool isBroadcast = llvm::any_of(
      std::array{Role::Query, Role::Key, Role::Channel},
      [&](Role role) { return result.has(role) != after.tokens.has(role); });
  if (!op || isBroadcast || op.getNumReductionLoops() > 0 ||
      op->getNumResults() != 1)
    return after;
  double factor = after.factor;
  auto element = dyn_cast<BlockArgument>(
      undoSteps(op.getBlock()->getTerminator()->getOperand(0), undo, factor));
  // The product of two such factors is still a normal f32.
  if (!element || element.getOwner() != op.getBlock() ||
      !std::isnormal(static_cast<float>(factor * factor)))
    return after;
  OpOperand *input = op.getMatchingOpOperand(element);
  if (!isa<TensorType>(input->get().getType()) ||
      !op.getMatchingIndexingMap(input).isPermutation())
    return after;
  return undoOps(
      {placeOperand(*input, getLoops(op, result), result.batch), factor}, undo);
}

/// Whether the elements of `value`, however they are moved about, are used only
/// once they are rounded to `type`.
static bool isRoundedTo(Value value, Type type) {
  return llvm::all_of(value.getUses(), [&](OpOperand &use) {
    Operation *user = use.getOwner();
    if (isa<tensor::CastOp, tensor::CollapseShapeOp, tensor::ExpandShapeOp>(
            user))
      return isRoundedTo(user->getResult(0), type);
    if (auto op = dyn_cast<linalg::LinalgOp>(user))
      return op.hasPureTensorSemantics() && op.isDpsInput(&use) &&
             use.getOperandNumber() < op.getBlock()->getNumArguments() &&
             isRoundedTo(op.getMatchingBlockArgument(&use), type);
    if (isa<linalg::YieldOp>(user))
      return user->getParentOp()->getNumResults() == 1 &&
             isRoundedTo(user->getParentOp()->getResult(0), type);
    return isa<tensor::DimOp>(user) ||
           (isa<arith::TruncFOp>(user) &&
            getElementTypeOrSelf(user->getResult(0)) == type);
  });
}

static Inputs undoAll(const Tensors &tensors, bool casts) {
  Scaled q = undoOps({tensors.q}, {/*factors=*/true, casts}),
         k = undoOps({tensors.k}, {/*factors=*/true, casts}),
         v = undoOps({tensors.v}, {/*factors=*/false, casts});
  return {{q.tokens, k.tokens, v.tokens, tensors.out}, q.factor * k.factor};
}

static bool hasStaticHead(const Placed &tokens) {
  std::optional<unsigned> axis = tokens.find({Role::Channel});
  return !axis ||
         !cast<ShapedType>(tokens.tensor.getType()).isDynamicDim(*axis);
}

Inputs findInputs(const Tensors &tensors, Value out) {
  Inputs narrow = undoAll(tensors, /*casts=*/true);
  Type type = getElementTypeOrSelf(narrow.tensors.q.tensor);
  // On a GPU, only f32 may have a dynamic head size.
  auto fits = [&](const Placed &tokens) {
    return getElementTypeOrSelf(tokens.tensor) == type && hasStaticHead(tokens);
  };
  if (type.getIntOrFloatBitWidth() == 16 && fits(narrow.tensors.q) &&
      fits(narrow.tensors.k) && fits(narrow.tensors.v) &&
      isRoundedTo(out, type))
    return narrow;
  return undoAll(tensors, /*casts=*/false);
}

} // namespace mlir::attn::raising
