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
  return {{gradientName("out"), op.getOutGrad()},
          {gradientName("lse"), op.getLseGrad()}};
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
  if (rank == 0 || !isTokenElement(element))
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

static SmallVector<Stored, 2> getStored(MergeOp op) {
  if (op.getStores())
    return getStored(op.getOutput(), op.getStores(), op.getOutputs());
  Type element =
      op.getOutputs().empty() ? Type() : getElementTypeOrSelf(op.getOut());
  return {{"out",
           isa_and_present<BFloat16Type, Float16Type>(element)
               ? element
               : Float32Type::get(op.getContext()),
           1}};
}

static ShapeRules stackedRules(MergeOp op) {
  ShapeRules rules;
  Result stack = getParts(op).front();
  SmallVector<Axis, 3> rows{stack.out[1], stack.out[2], stack.out[3]};
  sameSizes(rules, stack.lse, stack.out);
  storedRules(rules, getStored(op), op.getOutputs(), rows, stack.out[4]);
  if (NamedArray lse = getMerged(op).lse; lse.value)
    for (TokenAxis axis : {kBatch, kHead, kToken})
      rules.same(lse[axis], rows[axis], kAxisNames[axis]);
  return rules;
}

static LogicalResult verifyStacked(MergeOp op) {
  if (op.getParts().size() != 1 || op.getLses().size() != 1)
    return op.emitOpError("stacked takes one part and one lse, but has ")
           << op.getParts().size() << " and " << op.getLses().size();
  SmallVector<Stored, 2> stored = getStored(op);
  Result stack = getParts(op).front();
  Type f32 = Float32Type::get(op.getContext());
  return failure(
      failed(verifyOutputs(
          op,
          llvm::map_to_vector(stored, [](const Stored &x) { return x.name; }),
          "lse")) ||
      failed(verifyArray(op, stack.out, 5, f32)) ||
      failed(verifyArray(op, stack.lse, 4, f32)) ||
      failed(verifyArray(op, getMerged(op).lse, 3, f32)) ||
      failed(op.getStores()
                 ? verifyStored(op, stored, op.getOutputs(), stack.out[4],
                                getOutputWidth(op.getOutput()))
                 : verifyArray(op, getMerged(op).out, 4,
                               stored.front().element)) ||
      failed(verifyOutputRegion(op, op.getOutput(), op.getStores(),
                                op.getOutputs())));
}

Value MergeOp::getLse() {
  return optionalValue(getOutputs(), getStores() ? getStores()->size() : 1);
}

ShapeRules MergeOp::getShapeRules() {
  return getStacked() ? stackedRules(*this) : mergeRules(*this);
}

LogicalResult MergeOp::verify() {
  if (failed(verifyNeeds(*this, "output", !getOutput().empty(), "stacked",
                         getStacked())) ||
      failed(verifyStores(*this, getOutput(), getStores(), getOutputs())))
    return failure();
  if (getStacked() ? failed(verifyStacked(*this))
                   : failed(verifyOutputs(*this, {"out"}, "lse")) ||
                         failed(verifyParts(*this)))
    return failure();
  return getShapeRules().verify(*this);
}

ShapeRules MergeBackwardOp::getShapeRules() {
  ShapeRules rules = mergeRules(*this);
  gradientRules(rules, getInputs(*this), getOutputs());
  return rules;
}

LogicalResult MergeBackwardOp::verify() {
  return failure(failed(verifyCount(*this, "grads", getGrads(),
                                    {gradientName("out")}, "that of lse")) ||
                 failed(verifyParts(*this)) ||
                 failed(verifyGradients(*this, getInputs(*this))) ||
                 failed(getShapeRules().verify(*this)));
}

} // namespace mlir::attn
