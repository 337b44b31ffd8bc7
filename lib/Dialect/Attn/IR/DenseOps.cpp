//===- DenseOps.cpp - Dense attention -------------------------------------===//

#include "Attention.h"

namespace mlir::attn {

/// The inputs whose gradients are asked for, which may be absent.
template <typename Op>
static SmallVector<NamedArray, 3> getLearned(Op op) {
  SmallVector<NamedArray, 3> learned;
  if constexpr (!kIsPacked<Op>)
    if (op.getBiasGrad())
      learned.push_back({"bias", op.getBias()});
  if (op.getSlopesGrad())
    learned.push_back({"slopes", op.getSlopes()});
  if (op.getSinkGrad())
    learned.push_back({"sink", op.getSink()});
  return learned;
}

template <typename Op>
static Attention getArrays(Op op) {
  if constexpr (llvm::is_one_of<Op, DenseOp, VarlenOp>::value)
    return Attention::forward(op, Statistic::Lse);
  else
    return Attention::backward(op, Statistic::Lse, getLearned(op));
}

static void onePerSequence(ShapeRules &rules, const NamedArray &array,
                           Value query, Value offsets) {
  if (!array.value || rankOf(array.value) == 1)
    return onePerHead(rules, array, query);
  rules.countsTiles(array[0], {"offsets", offsets, 0}, 1, -1,
                    array.name + " must have a row for each sequence");
  rules.same(array[1], {"q", query, kHead}, kAxisNames[kHead]);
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
  NamedArray perHead[] = {{"slopes", op.getSlopes()}, {"sink", op.getSink()}};
  if constexpr (kIsPacked<Op>) {
    offsetRules(rules, op.getOffsets(), q.value);
    for (const NamedArray &array : perHead)
      onePerSequence(rules, array, q.value, op.getOffsets().front());
  } else {
    for (const NamedArray &pairs :
         {NamedArray{"bias", op.getBias()}, NamedArray{"mask", op.getMask()}}) {
      if (!pairs.value)
        continue;
      for (TokenAxis axis : {kBatch, kHead, kToken})
        rules.broadcasts(pairs[axis], q[axis], kAxisNames[axis]);
      rules.broadcasts(pairs[3], k[kToken], kAxisNames[kToken]);
    }
    for (const NamedArray &array : perHead)
      onePerHead(rules, array, q.value);
  }
  return rules;
}

template <typename Op>
static LogicalResult verifyDense(Op op) {
  bool drops = op.getDropout() != nullptr, seeded = op.getSeed() != nullptr;
  if (failed(getArrays(op).verify()) ||
      failed(verifyTogether(op, "dropout", drops, "seed", seeded)))
    return failure();
  if constexpr (kIsPacked<Op>) {
    if (failed(verifyOffsets(op, op.getOffsets())))
      return failure();
  } else if (failed(verifyF32Or(op, {"bias", op.getBias()}, op.getQuery()))) {
    return failure();
  }
  return op.getShapeRules().verify(op);
}

template <typename Op>
static LogicalResult verifyBackward(Op op) {
  return failure(failed(verifyLearned(op, getLearned(op))) ||
                 failed(verifyDense(op)));
}

Value DenseOp::getLse() { return optionalValue(getOutputs(), 1); }
ShapeRules DenseOp::getShapeRules() { return denseRules(*this); }
LogicalResult DenseOp::verify() { return verifyDense(*this); }

ShapeRules DenseBackwardOp::getShapeRules() { return denseRules(*this); }
LogicalResult DenseBackwardOp::verify() { return verifyBackward(*this); }

Value VarlenOp::getLse() { return optionalValue(getOutputs(), 1); }
ShapeRules VarlenOp::getShapeRules() { return denseRules(*this); }
LogicalResult VarlenOp::verify() { return verifyDense(*this); }

ShapeRules VarlenBackwardOp::getShapeRules() { return denseRules(*this); }
LogicalResult VarlenBackwardOp::verify() { return verifyBackward(*this); }

} // namespace mlir::attn
