//===- NeighborhoodOps.cpp - Windows on a grid ----------------------------===//

#include "Attention.h"

#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

static Attention getArrays(NeighborhoodOp op) {
  return Attention::forward(op, Statistic::Lse);
}

static Attention getArrays(NeighborhoodBackwardOp op) {
  SmallVector<NamedArray, 3> learned;
  if (op.getExtraKey())
    learned = {{"extra_k", op.getExtraKey()}, {"extra_v", op.getExtraValue()}};
  if (op.getPositionBiasGrad())
    learned.push_back({"position_bias", op.getPositionBias()});
  return Attention::backward(op, Statistic::Lse, learned);
}

template <typename Op>
static ShapeRules neighborhoodRules(Op op) {
  ShapeRules rules = getArrays(op).getShapeRules();
  NamedArray q{"q", op.getQuery()}, k{"k", op.getKey()}, v{"v", op.getValue()};
  rules.same(k[kToken], q[kToken], kAxisNames[kToken]);
  if (NamedArray bias{"position_bias", op.getPositionBias()}; bias.value) {
    rules.same(bias[0], q[kHead], kAxisNames[kHead]);
    for (auto [axis, kernel] : llvm::enumerate(op.getKernel()))
      rules.exactly(bias[static_cast<int64_t>(axis) + 1], 2 * kernel - 1,
                    "kernel " + Twine(kernel) + " needs a position_bias of " +
                        Twine(2 * kernel - 1) + " values for axis " +
                        Twine(axis));
  }
  NamedArray keys{"extra_k", op.getExtraKey()},
      values{"extra_v", op.getExtraValue()};
  if (!keys.value)
    return rules;
  for (TokenAxis axis : {kBatch, kHead, kChannel}) {
    rules.same(keys[axis], k[axis], kAxisNames[axis]);
    rules.same(values[axis], v[axis], kAxisNames[axis]);
  }
  rules.same(values[kToken], keys[kToken], kAxisNames[kToken]);
  rules.within(keys[kToken], 0, kMaxLength, kAxisNames[kToken]);
  return rules;
}

template <typename Op>
static LogicalResult verifyAxis(Op op, size_t axis) {
  int64_t kernel = op.getKernel()[axis], stride = onAxis(op.getStride(), axis),
          dilation = onAxis(op.getDilation(), axis);
  if (kernel < 1 || kernel > kMaxLength)
    return op.emitOpError("kernel must be from 1 to 2^29, but is ")
           << kernel << " on axis " << axis;
  if (stride < 1 || stride > kernel)
    return op.emitOpError("stride must be from 1 to the kernel, ")
           << kernel << ", but is " << stride << " on axis " << axis;
  if (stride != 1 && op.getPositionBias())
    return op.emitOpError("position_bias needs stride 1, but axis ")
           << axis << " has " << stride;
  if (APInt length; matchPattern(op.getGrid()[axis], m_ConstantInt(&length)) &&
                    length.slt(kernel * dilation))
    return op.emitOpError("kernel ")
           << kernel << " with dilation " << dilation << " needs "
           << kernel * dilation << " tokens on axis " << axis << ", which has "
           << length.getSExtValue();
  return success();
}

template <typename Op>
static LogicalResult verifyNeighborhood(Op op) {
  size_t axes = op.getGrid().size();
  Value bias = op.getPositionBias(), keys = op.getExtraKey(),
        values = op.getExtraValue();
  Type element = getElementTypeOrSelf(op.getQuery());
  if (failed(verifyGrid(op, axes, op.getDilation())) ||
      failed(
          verifyPerAxis(op, "kernel", std::optional(op.getKernel()), axes)) ||
      failed(verifyPerAxis(op, "stride", op.getStride(), axes)) ||
      failed(verifyPerAxis(op, "causal", op.getCausal(), axes)) ||
      failed(verifyTogether(op, "extra_k", keys != nullptr, "extra_v",
                            values != nullptr)) ||
      failed(verifyArray(op, {"extra_k", keys}, 4, element)) ||
      failed(verifyArray(op, {"extra_v", values}, 4, element)) ||
      failed(getArrays(op).verify()))
    return failure();
  for (size_t axis : llvm::seq(axes))
    if (failed(verifyAxis(op, axis)))
      return failure();
  if (bias && failed(verifyArray(op, {"position_bias", bias},
                                 static_cast<int64_t>(axes) + 1,
                                 getElementTypeOrSelf(bias).isF32()
                                     ? getElementTypeOrSelf(bias)
                                     : element)))
    return failure();
  return op.getShapeRules().verify(op);
}

Value NeighborhoodOp::getLse() { return optionalValue(getOutputs(), 1); }

ShapeRules NeighborhoodOp::getShapeRules() { return neighborhoodRules(*this); }

LogicalResult NeighborhoodOp::verify() { return verifyNeighborhood(*this); }

ShapeRules NeighborhoodBackwardOp::getShapeRules() {
  return neighborhoodRules(*this);
}

LogicalResult NeighborhoodBackwardOp::verify() {
  if (failed(verifyNeeds(*this, "position_bias_grad", getPositionBiasGrad(),
                         "position_bias", getPositionBias() != nullptr)))
    return failure();
  return verifyNeighborhood(*this);
}

} // namespace mlir::attn
