//===- DenseOps.cpp - Dense attention -------------------------------------===//

#include "Verifiers.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

/// The inputs whose gradients are asked for, which may be absent.
static SmallVector<NamedArray, 3> getLearned(DenseBackwardOp op) {
  SmallVector<NamedArray, 3> learned;
  if (op.getBiasGrad())
    learned.push_back({"bias", op.getBias()});
  if (op.getSlopesGrad())
    learned.push_back({"slopes", op.getSlopes()});
  if (op.getSinkGrad())
    learned.push_back({"sink", op.getSink()});
  return learned;
}

static Attention getArrays(DenseOp op) {
  return Attention::forward(op, Statistic::Lse);
}

static Attention getArrays(DenseBackwardOp op) {
  return Attention::backward(op, Statistic::Lse, getLearned(op));
}

template <typename Op>
static ShapeRules denseRules(Op op) {
  ShapeRules rules = getArrays(op).getShapeRules();
  NamedArray q{"q", op.getQuery()}, k{"k", op.getKey()};
  if (!op.getAlign() &&
      (op.getCausal() || op.getLeft() || op.getRight() || op.getSlopes()))
    rules.equal(k[kToken], q[kToken],
                "causal, a window and slopes need align unless q and k have "
                "the same length");
  for (const NamedArray &pairs :
       {NamedArray{"bias", op.getBias()}, NamedArray{"mask", op.getMask()}}) {
    if (!pairs.value)
      continue;
    for (TokenAxis axis : {kBatch, kHead, kToken})
      rules.broadcasts(pairs[axis], q[axis], kAxisNames[axis]);
    rules.broadcasts(pairs[3], k[kToken], kAxisNames[kToken]);
  }
  onePerHead(rules, {"slopes", op.getSlopes()}, q.value);
  onePerHead(rules, {"sink", op.getSink()}, q.value);
  return rules;
}

template <typename Op>
static LogicalResult verifyDense(Op op) {
  bool drops = op.getDropout() != nullptr, seeded = op.getSeed() != nullptr;
  if (failed(getArrays(op).verify()) ||
      failed(verifyNeeds(op, "dropout", drops, "seed", seeded)) ||
      failed(verifyNeeds(op, "seed", seeded, "dropout", drops)))
    return failure();
  if (op.getBias()) {
    Type bias = getElementTypeOrSelf(op.getBias());
    if (!bias.isF32() && bias != getElementTypeOrSelf(op.getQuery()))
      return op.emitOpError("bias must be f32 or of q's type, but is ") << bias;
  }
  return op.getShapeRules().verify(op);
}

Value DenseOp::getLse() { return optionalValue(getOutputs(), 1); }

ShapeRules DenseOp::getShapeRules() { return denseRules(*this); }

LogicalResult DenseOp::verify() { return verifyDense(*this); }

ShapeRules DenseBackwardOp::getShapeRules() { return denseRules(*this); }

LogicalResult DenseBackwardOp::verify() {
  for (const NamedArray &input : getLearned(*this))
    if (!input.value)
      return emitOpError(input.name + "_grad needs " + input.name);
  return verifyDense(*this);
}

} // namespace mlir::attn
