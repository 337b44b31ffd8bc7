//===- GumbelOps.cpp - Hard attention -------------------------------------===//

#include "Attention.h"

namespace mlir::attn {

static Attention getArrays(GumbelOp op) {
  return Attention::forward(op, Statistic::Index);
}

static Attention getArrays(GumbelBackwardOp op) {
  SmallVector<NamedArray, 1> learned;
  if (op.getSlopesGrad())
    learned.push_back({"slopes", op.getSlopes()});
  return Attention::backward(op, Statistic::Index, learned);
}

template <typename Op>
static ShapeRules gumbelRules(Op op) {
  ShapeRules rules = getArrays(op).getShapeRules();
  if (!op.getAlign() && (op.getCausal() || op.getSlopes()))
    rules.equal({"k", op.getKey(), kToken}, {"q", op.getQuery(), kToken},
                "causal and slopes need align unless q and k have the same "
                "length");
  onePerHead(rules, {"slopes", op.getSlopes()}, op.getQuery());
  return rules;
}

template <typename Op>
static LogicalResult verifyGumbel(Op op) {
  bool noisy = op.getNoise() != nullptr, seeded = op.getSeed() != nullptr;
  return failure(failed(verifyNeeds(op, "noise", noisy, "seed", seeded)) ||
                 failed(getArrays(op).verify()) ||
                 failed(op.getShapeRules().verify(op)));
}

ShapeRules GumbelOp::getShapeRules() { return gumbelRules(*this); }

LogicalResult GumbelOp::verify() { return verifyGumbel(*this); }

ShapeRules GumbelBackwardOp::getShapeRules() { return gumbelRules(*this); }

LogicalResult GumbelBackwardOp::verify() {
  if (failed(verifyNeeds(*this, "slopes_grad", getSlopesGrad(), "slopes",
                         getSlopes() != nullptr)))
    return failure();
  return verifyGumbel(*this);
}

ShapeRules GumbelNoiseOp::getShapeRules() {
  ShapeRules rules;
  NamedArray noise{"the noise", getOutputs().front()};
  for (int64_t axis : llvm::seq(4))
    rules.within(noise[axis], 0, kMaxLength,
                 kAxisNames[std::min<int64_t>(axis, kToken)]);
  return rules;
}

LogicalResult GumbelNoiseOp::verify() {
  return failure(failed(verifyOutputs(*this, {"the noise"})) ||
                 failed(verifyArray(*this, {"the noise", getOutputs().front()},
                                    4, Float32Type::get(getContext()))) ||
                 failed(getShapeRules().verify(*this)));
}

} // namespace mlir::attn
