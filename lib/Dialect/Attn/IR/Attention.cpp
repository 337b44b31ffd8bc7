//===- Attention.cpp - Verifying an op on q, k and v ----------------------===//

#include "Attention.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

bool Attention::givesParts() const {
  return mayGiveParts && getElementTypeOrSelf(outputs.front()).isF32();
}

std::string Attention::getStatisticName() const {
  return kind == Statistic::Lse ? "lse" : "the index";
}

SmallVector<NamedArray, 2> Attention::getOuts() const {
  if (!stored.empty())
    return {};
  if (!isBackward())
    return {{"out", outputs.front()}};
  return {{"out", kind == Statistic::Lse ? saved.front() : Value()},
          {gradientName("out"), grads.front()}};
}

SmallVector<NamedArray, 2> Attention::getStatistics() const {
  std::string name = getStatisticName();
  if (!isBackward())
    return {{name, optionalValue(outputs, std::max<size_t>(stored.size(), 1) +
                                              others.size())}};
  return {{name, saved.back()}, {gradientName(name), optionalValue(grads, 1)}};
}

LogicalResult Attention::verifyCounts() const {
  if (!isBackward()) {
    SmallVector<std::string> names(stored.empty() ? 1 : 0, "out");
    for (const Stored &array : stored)
      names.push_back(array.name);
    llvm::append_range(names, others);
    return verifyOutputs(op, names, getStatisticName());
  }
  // The index alone says what out was, and has no gradient.
  bool soft = kind == Statistic::Lse;
  SmallVector<std::string> names(soft ? 1 : 0, "out");
  names.push_back(getStatisticName());
  return failure(failed(verifyCount(op, "saved", saved, names)) ||
                 failed(verifyCount(op, "grads", grads, {gradientName("out")},
                                    soft ? "that of lse" : "")));
}

LogicalResult Attention::verify() const {
  if (failed(verifyCounts()))
    return failure();
  SmallVector<NamedArray, 4> tokens = {k, v};
  llvm::append_range(tokens, getOuts());
  Builder b(q.value.getContext());
  Type type = getElementTypeOrSelf(q.value);
  for (const NamedArray &array : tokens)
    if (failed(verifyArray(
            op, array, 4,
            givesParts() && &array == &tokens.back() ? b.getF32Type() : type)))
      return failure();
  if (failed(verifyStored(op, stored, outputs, v[kChannel], width)))
    return failure();
  Type element = kind == Statistic::Lse ? Type(b.getF32Type()) : b.getI32Type();
  for (const NamedArray &array : getStatistics())
    if (failed(verifyArray(op, array, 3, element)))
      return failure();
  return isBackward() ? verifyGradients(op, inputs) : success();
}

ShapeRules Attention::getShapeRules(bool whole) const {
  ShapeRules rules;
  for (const NamedArray &array : {q, v})
    rules.within(array[kChannel], 1, widest, kAxisNames[kChannel]);
  for (TokenAxis axis : {kBatch, kHead, kToken})
    rules.within(q[axis], 0, kMaxLength, kAxisNames[axis]);
  rules.within(k[kToken], 0, kMaxLength, kAxisNames[kToken]);
  if (sharesBatch)
    rules.same(k[kBatch], q[kBatch], kAxisNames[kBatch]);
  else
    rules.within(k[kBatch], 0, kMaxLength, kAxisNames[kBatch]);
  rules.same(k[kChannel], q[kChannel], kAxisNames[kChannel]);
  storedRules(rules, stored, outputs, {q[kBatch], q[kHead], q[kToken]},
              v[kChannel]);
  if (whole)
    rules.divides(k[kHead], q[kHead], "the heads of k must divide those of q");
  sameLeadingAxes(rules, v, k, 3);
  auto hasRowsOfQ = [&](const NamedArray &array) {
    if (!givesParts())
      return sameLeadingAxes(rules, array, q, 3);
    for (TokenAxis axis : {kHead, kToken})
      if (array.value)
        rules.same(array[axis], q[axis], kAxisNames[axis]);
  };
  if (givesParts()) {
    NamedArray out = getOuts().front();
    rules.within(out[kBatch], 0, kMaxLength, kAxisNames[kBatch]);
    if (whole)
      rules.divides(q[kBatch], out[kBatch],
                    "the batch size of q must divide that of out");
    sameLeadingAxes(rules, getStatistics().front(), out, 1);
  }
  for (const NamedArray &out : getOuts()) {
    hasRowsOfQ(out);
    if (out.value)
      rules.same(out[kChannel], v[kChannel], kAxisNames[kChannel]);
  }
  for (const NamedArray &statistic : getStatistics())
    hasRowsOfQ(statistic);
  if (isBackward())
    gradientRules(rules, inputs, outputs);
  return rules;
}

} // namespace mlir::attn
