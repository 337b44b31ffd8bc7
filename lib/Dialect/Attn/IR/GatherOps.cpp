//===- GatherOps.cpp - Weighted sums of rows ------------------------------===//

#include "Verifiers.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

ShapeRules gatherRules(Value array, const NamedArray &out,
                       ArrayRef<NamedArray> samples) {
  static constexpr StringLiteral kNames[] = {
      "batch size", "length", "number of heads", "number of samples"};
  ShapeRules rules;
  NamedArray values{"values", array};
  rules.within(values[kChannel], 1, kMaxHeadSize, kAxisNames[kChannel]);
  rules.within(values[kRow], 0, kMaxLength, kNames[kRow]);
  for (auto [axis, name] : llvm::enumerate(kNames)) {
    Axis first = samples.front()[static_cast<int64_t>(axis)];
    rules.within(first, 0, kMaxLength, name);
    for (const NamedArray &other : samples.drop_front())
      rules.same(other[first.index], first, name);
    if (axis == kBatch || axis == kRowHead)
      rules.same(first, values[first.index], name);
    if (axis != kSample)
      rules.same(out[first.index], first, name);
  }
  rules.same(out[kChannel], values[kChannel], kAxisNames[kChannel]);
  return rules;
}

static SmallVector<NamedArray, 4> nameSamples(ValueRange arrays) {
  SmallVector<NamedArray, 4> samples;
  for (auto [n, array] : llvm::enumerate(arrays))
    samples.push_back({"samples " + std::to_string(n), array});
  return samples;
}

static bool holdsFloats(Value array) {
  return isTokenElement(getElementTypeOrSelf(array));
}

/// How many elements a sample has in `array`. May be dynamic.
static int64_t countElements(Value array) {
  return rankOf(array) == 4 ? 1 : Axis{{}, array, 4}.getSize();
}

template <typename Op>
static LogicalResult verifyInputs(Op op, const NamedArray &out) {
  if (op.getSamples().empty())
    return op.emitOpError("needs at least one array of samples");
  for (const auto &[name, array] : nameSamples(op.getSamples()))
    if (!holdsFloats(array) || rankOf(array) < 4 || rankOf(array) > 5 ||
        countElements(array) < 1 || countElements(array) > kMaxSampleElements)
      return op.emitOpError(name)
             << " must be bf16, f16 or f32, and [B,Q,H,S] or [B,Q,H,S,K] with "
                "a static K from 1 to "
             << kMaxSampleElements << ", but is " << array.getType();
  return verifyArray(op, out, 4, getElementTypeOrSelf(op.getValues()));
}

template <typename Op>
static LogicalResult verifyTaps(Op op) {
  Builder b(op.getContext());
  SmallVector<Type> arguments(4, b.getI32Type()), results;
  for (Value array : op.getSamples())
    arguments.append(countElements(array), b.getF32Type());
  int64_t yielded = op.getTaps().front().back().getNumOperands();
  if (yielded == 0 || yielded % 2 != 0 || yielded > 2 * kMaxTaps)
    return op.emitOpError("the region must yield a row and a weight for each "
                          "of 1 to ")
           << kMaxTaps << " taps, but yields " << yielded << " values";
  for (int64_t tap = 0; tap < yielded / 2; ++tap)
    results.append({b.getI32Type(), b.getF32Type()});
  return verifyRegion(op, "the region", op.getTaps(), arguments, results);
}

ShapeRules GatherOp::getShapeRules() {
  return gatherRules(getValues(), {"out", getOut()}, nameSamples(getSamples()));
}

LogicalResult GatherOp::verify() {
  return failure(failed(verifyOutputs(*this, {"out"})) ||
                 failed(verifyInputs(*this, {"out", getOut()})) ||
                 failed(getShapeRules().verify(*this)));
}

LogicalResult GatherOp::verifyRegions() { return verifyTaps(*this); }

ShapeRules GatherBackwardOp::getShapeRules() {
  SmallVector<NamedArray, 4> samples = nameSamples(getSamples());
  ShapeRules rules =
      gatherRules(getValues(), {gradientName("out"), getOutGrad()}, samples);
  gradientRules(rules, {{"values", getValues()}}, getValuesGrad());
  gradientRules(rules, samples, getSampleGrads());
  return rules;
}

LogicalResult GatherBackwardOp::verify() {
  SmallVector<NamedArray, 4> samples = nameSamples(getSamples());
  SmallVector<std::string> names = {"the gradients of values"};
  for (const NamedArray &array : samples)
    names.push_back(array.name);
  if (failed(verifyInputs(*this, {gradientName("out"), getOutGrad()})) ||
      failed(verifyOutputs(*this, names)) ||
      failed(verifyArray(*this, {gradientName("values"), getValuesGrad()}, 4,
                         getElementTypeOrSelf(getValues()))))
    return failure();
  for (auto [array, gradient] : llvm::zip_equal(samples, getSampleGrads()))
    if (!holdsFloats(gradient) || rankOf(gradient) != rankOf(array.value))
      return emitOpError(gradientName(array.name))
             << " must be bf16, f16 or f32, with rank " << rankOf(array.value)
             << ", but is " << gradient.getType();
  return getShapeRules().verify(*this);
}

LogicalResult GatherBackwardOp::verifyRegions() { return verifyTaps(*this); }

} // namespace mlir::attn
