//===- IndexedOps.cpp - Attention over listed keys ------------------------===//

#include "Attention.h"

#include "attn/Dialect/Attn/IR/Members.h"
#include "mlir/IR/Builders.h"

namespace mlir::attn {

//===----------------------------------------------------------------------===//
// Plans
//===----------------------------------------------------------------------===//

static void memberRules(ShapeRules &rules, const NamedArray &members) {
  rules.within(members[kBatch], 0, kMaxLength, kAxisNames[kBatch]);
  rules.within(members[kList], 0, kMaxLength, kAxisNames[kToken]);
  rules.within(members[kListSlot], 1, kMaxMembers, "last axis");
}

static LogicalResult verifyPlan(Operation *op, ValueRange plan) {
  Type i32 = Builder(op).getI32Type();
  return failure(
      failed(verifyCount(op, "plan", plan, {"the counts", "the runs"})) ||
      failed(verifyArray(op, {"the counts", plan[0]}, 2, i32)) ||
      failed(verifyArray(op, {"the runs", plan[1]}, 4, i32)));
}

static void planRules(ShapeRules &rules, ValueRange plan,
                      const NamedArray &members) {
  NamedArray counts{"the counts", plan[0]}, runs{"the runs", plan[1]};
  for (const NamedArray &array : {counts, runs}) {
    rules.same(array[kBatch], members[kBatch], kAxisNames[kBatch]);
    rules.countsTiles(array[1], members[kList], kGroupQueries, 0,
                      array.name + " must have a row for every 16 queries");
  }
  rules.countsTiles(runs[2], members[kListSlot], kSlotsPerRun, kSpareRuns,
                    "axis 2 of the runs must be ceil(M / 2) + 4");
  rules.exactly(runs[3], kRunWords, "the last axis of the runs must be 12");
}

static LogicalResult verifyReverse(Operation *op, ValueRange reverse) {
  Builder b(op);
  return failure(
      failed(
          verifyCount(op, "reverse", reverse, {"the bounds", "the entries"})) ||
      failed(verifyArray(op, {"the bounds", reverse[0]}, 3, b.getI32Type())) ||
      failed(verifyArray(op, {"the entries", reverse[1]}, 2, b.getI64Type())));
}

static void reverseRules(ShapeRules &rules, ValueRange reverse,
                         const NamedArray &members) {
  NamedArray bounds{"the bounds", reverse[0]};
  for (const NamedArray &array : {bounds, {"the entries", reverse[1]}})
    rules.same(array[kBatch], members[kBatch], kAxisNames[kBatch]);
  rules.within(bounds[1], 0, kMaxLength / kRunLength, "number of rows");
  rules.exactly(bounds[2], kRunBounds,
                "the last axis of the bounds must be 10");
}

ShapeRules PlanMembersOp::getShapeRules() {
  ShapeRules rules;
  NamedArray members{"members", getMembers()};
  memberRules(rules, members);
  sameSizes(rules, {"the copy", getOutputs().front()}, members);
  planRules(rules, getOutputs().drop_front(), members);
  return rules;
}

LogicalResult PlanMembersOp::verify() {
  return failure(
      failed(verifyOutputs(*this, {"the copy", "the counts", "the runs"})) ||
      failed(verifyArray(*this, {"the copy", getOutputs().front()}, 3,
                         Builder(*this).getI32Type())) ||
      failed(verifyPlan(*this, getOutputs().drop_front())) ||
      failed(getShapeRules().verify(*this)));
}

ShapeRules ReverseMembersOp::getShapeRules() {
  ShapeRules rules;
  NamedArray members{"members", getMembers()};
  memberRules(rules, members);
  reverseRules(rules, getOutputs(), members);
  return rules;
}

LogicalResult ReverseMembersOp::verify() {
  return failure(failed(verifyOutputs(*this, {"the bounds", "the entries"})) ||
                 failed(verifyReverse(*this, getOutputs())) ||
                 failed(getShapeRules().verify(*this)));
}

//===----------------------------------------------------------------------===//
// attn.indexed_neighborhood
//===----------------------------------------------------------------------===//

/// The inputs whose gradients are asked for, which may be absent.
static SmallVector<NamedArray, 3> getLearned(IndexedNeighborhoodBackwardOp op) {
  SmallVector<NamedArray, 3> learned;
  if (op.getBiasGrad())
    learned.push_back({"bias", op.getBias()});
  if (op.getBlankKGrad())
    learned.push_back({"blank_k", op.getBlankK()});
  if (op.getBlankVGrad())
    learned.push_back({"blank_v", op.getBlankV()});
  return learned;
}

static Attention getArrays(IndexedNeighborhoodOp op) {
  return Attention::forward(op, Statistic::Lse);
}

static Attention getArrays(IndexedNeighborhoodBackwardOp op) {
  return Attention::backward(op, Statistic::Lse, getLearned(op));
}

template <typename Op>
static ShapeRules indexedRules(Op op) {
  ShapeRules rules = getArrays(op).getShapeRules();
  NamedArray q{"q", op.getQuery()}, members{"members", op.getMembers()},
      bias{"bias", op.getBias()}, mask{"mask", op.getMask()};
  memberRules(rules, members);
  rules.same(members[kBatch], q[kBatch], kAxisNames[kBatch]);
  rules.same(members[kList], q[kToken], kAxisNames[kToken]);
  if (!op.getPlan().empty())
    planRules(rules, op.getPlan(), members);

  for (const NamedArray &pairs : {bias, mask}) {
    if (!pairs.value)
      continue;
    for (TokenAxis axis : {kBatch, kToken})
      rules.same(pairs[axis], q[axis], kAxisNames[axis]);
    rules.same(pairs[kSlot], members[kListSlot], "last axis");
  }
  if (bias.value)
    rules.same(bias[kHead], q[kHead], kAxisNames[kHead]);
  if (mask.value)
    rules.broadcasts(mask[kHead], q[kHead], kAxisNames[kHead]);

  for (const auto &[blank, like] :
       {std::pair(NamedArray{"blank_k", op.getBlankK()}, q),
        {{"blank_v", op.getBlankV()}, {"v", op.getValue()}}}) {
    if (!blank.value)
      continue;
    rules.same(blank[0], q[kHead], kAxisNames[kHead]);
    rules.same(blank[1], like[kChannel], kAxisNames[kChannel]);
  }
  return rules;
}

/// All but the sizes.
template <typename Op>
static LogicalResult verifyTypes(Op op) {
  NamedArray key{"blank_k", op.getBlankK()}, value{"blank_v", op.getBlankV()};
  bool hasKey = key.value != nullptr, hasValue = value.value != nullptr;
  if (failed(getArrays(op).verify()) ||
      failed(verifyTogether(op, key.name, hasKey, value.name, hasValue)))
    return failure();
  for (const NamedArray &array : {{"bias", op.getBias()}, key, value})
    if (failed(verifyF32Or(op, array, op.getQuery())))
      return failure();
  return op.getPlan().empty() ? success() : verifyPlan(op, op.getPlan());
}

Value IndexedNeighborhoodOp::getLse() { return optionalValue(getOutputs(), 1); }

ShapeRules IndexedNeighborhoodOp::getShapeRules() {
  return indexedRules(*this);
}

LogicalResult IndexedNeighborhoodOp::verify() {
  return failure(failed(verifyTypes(*this)) ||
                 failed(getShapeRules().verify(*this)));
}

ShapeRules IndexedNeighborhoodBackwardOp::getShapeRules() {
  ShapeRules rules = indexedRules(*this);
  if (getReverse().empty())
    return rules;
  reverseRules(rules, getReverse(), {"members", getMembers()});
  rules.countsTiles({"the bounds", getReverse().front(), 1},
                    {"k", getKey(), kToken}, kRunLength, 0,
                    "the bounds must have a row for every 8 keys");
  return rules;
}

LogicalResult IndexedNeighborhoodBackwardOp::verify() {
  return failure(
      failed(verifyLearned(*this, getLearned(*this))) ||
      failed(verifyTypes(*this)) ||
      (!getReverse().empty() && failed(verifyReverse(*this, getReverse()))) ||
      failed(getShapeRules().verify(*this)));
}

} // namespace mlir::attn
