//===- MergeOps.cpp - Joining results -------------------------------------===//

#include "Verifiers.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {
namespace {

/// A result of attention, or its gradient.
struct Result {
  NamedArray out, lse;
};

} // namespace

/// What a merge gives, or in backward the gradient of that.
static Result getMerged(MergeOp op) {
  return {{"out", op.getOut()}, {"lse", op.getLse()}};
}

static Result getMerged(MergeBackwardOp op) {
  return {{"the gradient of out", op.getOutGrad()},
          {"the gradient of lse", op.getLseGrad()}};
}

template <typename Op>
static SmallVector<Result, 2> getParts(Op op) {
  SmallVector<Result, 2> parts;
  for (auto [n, part, lse] : llvm::enumerate(op.getParts(), op.getLses()))
    parts.push_back({{"part " + std::to_string(n), part},
                     {"lse " + std::to_string(n), lse}});
  return parts;
}

/// In the order of their gradients.
static SmallVector<NamedArray, 4> getInputs(MergeBackwardOp op) {
  SmallVector<NamedArray, 4> inputs;
  for (auto member : {&Result::out, &Result::lse})
    for (const Result &part : getParts(op))
      inputs.push_back(part.*member);
  return inputs;
}

template <typename Op>
static ShapeRules mergeRules(Op op) {
  ShapeRules rules;
  Result merged = getMerged(op);
  for (const Result &part : getParts(op)) {
    sameSizes(rules, part.out, merged.out);
    sameSizes(rules, part.lse, merged.out);
  }
  sameSizes(rules, merged.lse, merged.out);
  return rules;
}

template <typename Op>
static LogicalResult verifyParts(Op op) {
  size_t parts = op.getParts().size(), lses = op.getLses().size();
  if (parts == 0 || parts != lses)
    return op.emitOpError(
               "needs at least one part, and an lse for each, but has ")
           << parts << " parts and " << lses << " lses";
  Result merged = getMerged(op);
  int64_t rank = rankOf(merged.out.value);
  Type element = getElementTypeOrSelf(merged.out.value);
  if (rank == 0 || !isa<BFloat16Type, Float16Type, Float32Type>(element))
    return op.emitOpError(merged.out.name)
           << " must be bf16, f16 or f32, with at least one axis, but is "
           << merged.out.value.getType();
  Type f32 = Float32Type::get(op.getContext());
  for (const Result &part : getParts(op))
    if (failed(verifyArray(op, part.out, rank, element)) ||
        failed(verifyArray(op, part.lse, rank - 1, f32)))
      return failure();
  return verifyArray(op, merged.lse, rank - 1, f32);
}

Value MergeOp::getLse() { return optionalValue(getOutputs(), 1); }

ShapeRules MergeOp::getShapeRules() { return mergeRules(*this); }

LogicalResult MergeOp::verify() {
  return failure(failed(verifyOutputs(*this, {"out"}, "lse")) ||
                 failed(verifyParts(*this)) ||
                 failed(getShapeRules().verify(*this)));
}

ShapeRules MergeBackwardOp::getShapeRules() {
  ShapeRules rules = mergeRules(*this);
  gradientRules(rules, getInputs(*this), getOutputs());
  return rules;
}

LogicalResult MergeBackwardOp::verify() {
  return failure(failed(verifyCount(*this, "grads", getGrads(),
                                    {"the gradient of out"}, "that of lse")) ||
                 failed(verifyParts(*this)) ||
                 failed(verifyGradients(*this, getInputs(*this))) ||
                 failed(getShapeRules().verify(*this)));
}

} // namespace mlir::attn
