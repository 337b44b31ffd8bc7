//===- DeformableOps.cpp - Deformable attention ---------------------------===//

#include "Verifiers.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

/// `out` may be out's gradient.
static LogicalResult verifyTypes(Operation *op, Value values,
                                 const NamedArray &out,
                                 ArrayRef<NamedArray> samples) {
  Type element = getElementTypeOrSelf(values);
  for (const auto &[name, array] : samples)
    if (Type own = getElementTypeOrSelf(array); own != element && !own.isF32())
      return op->emitOpError(name) << " must hold f32 or the values' type, "
                                   << element << ", but is " << array.getType();
  return verifyArray(op, out, 4, element);
}

static void endsInPairs(ShapeRules &rules, const NamedArray &array) {
  rules.exactly(array[rankOf(array.value) - 1], 2,
                "the last axis of " + array.name + " must be 2");
}

//===----------------------------------------------------------------------===//
// attn.deformable
//===----------------------------------------------------------------------===//

/// In the order of their gradients.
template <typename Op>
static SmallVector<NamedArray, 3> getLearned(Op op) {
  return {{"values", op.getValues()},
          {"locations", op.getLocations()},
          {"weights", op.getWeights()}};
}

template <typename Op>
static ShapeRules levelRules(Op op, const NamedArray &out) {
  NamedArray shapes{"shapes", op.getShapes()},
      locations{"locations", op.getLocations()};
  ShapeRules rules = gatherRules(op.getValues(), out,
                                 {locations, {"weights", op.getWeights()}});
  endsInPairs(rules, locations);
  endsInPairs(rules, shapes);
  rules.within(shapes[0], 1, kMaxLength, "number of levels");
  if (op.getLevelStart())
    rules.same({"level_start", op.getLevelStart()}, shapes[0],
               "number of levels");
  if (auto levels = static_cast<int64_t>(op.getPoints().size()))
    rules.exactly(shapes[0], levels,
                  "shapes must have a level for each of the " + Twine(levels) +
                      " counts of points");
  else
    rules.divides(shapes[0], locations[kSample],
                  "the number of levels must divide the number of samples");
  return rules;
}

ShapeRules DeformableOp::getShapeRules() {
  return levelRules(*this, {"out", getOutputs().front()});
}

LogicalResult DeformableOp::verify() {
  return failure(
      failed(verifyOutputs(*this, {"out"})) ||
      failed(verifyTypes(*this, getValues(), {"out", getOutputs().front()},
                         getLearned(*this))) ||
      failed(getShapeRules().verify(*this)));
}

ShapeRules DeformableBackwardOp::getShapeRules() {
  ShapeRules rules = levelRules(*this, {gradientName("out"), getOutGrad()});
  gradientRules(rules, getLearned(*this), getOutputs());
  return rules;
}

LogicalResult DeformableBackwardOp::verify() {
  return failure(failed(verifyTypes(*this, getValues(),
                                    {gradientName("out"), getOutGrad()},
                                    getLearned(*this))) ||
                 failed(verifyGradients(*this, getLearned(*this))) ||
                 failed(getShapeRules().verify(*this)));
}

//===----------------------------------------------------------------------===//
// attn.nearest4
//===----------------------------------------------------------------------===//

static void tableRules(ShapeRules &rules, const NamedArray &table,
                       const NamedArray &points) {
  endsInPairs(rules, points);
  rules.same(table[kBatch], points[kBatch], kAxisNames[kBatch]);
  rules.within(table[1], 1, kMaxLength, "number of cells");
  rules.exactly(table[2], 4, "the last axis of " + table.name + " must be 4");
}

ShapeRules Nearest4Op::getShapeRules() {
  ShapeRules rules;
  NamedArray points{"points", getPoints()};
  rules.within(points[kBatch], 0, kMaxLength, kAxisNames[kBatch]);
  rules.within(points[kRow], 4, kMaxLength, "length");
  tableRules(rules, {"the table", getOutputs().front()}, points);
  return rules;
}

LogicalResult Nearest4Op::verify() {
  return failure(failed(verifyOutputs(*this, {"the table"})) ||
                 failed(verifyArray(*this, {"the table", getOutputs().front()},
                                    3, IntegerType::get(getContext(), 32))) ||
                 failed(getShapeRules().verify(*this)));
}

//===----------------------------------------------------------------------===//
// attn.deformable_points
//===----------------------------------------------------------------------===//

template <typename Op>
static ShapeRules pointRules(Op op, const NamedArray &out) {
  NamedArray queries{"query_pos", op.getQueryPos()},
      keys{"key_pos", op.getKeyPos()}, offsets{"offsets", op.getOffsets()},
      values{"values", op.getValues()};
  ShapeRules rules =
      gatherRules(values.value, out, {offsets, {"logits", op.getLogits()}});
  endsInPairs(rules, offsets);
  endsInPairs(rules, queries);
  rules.within(keys[kRow], 1, kMaxLength, "length");
  for (const auto &[positions, like] :
       {std::pair(queries, offsets), {keys, values}}) {
    rules.same(positions[kBatch], like[kBatch], kAxisNames[kBatch]);
    rules.same(positions[kRow], like[kRow], "length");
  }
  tableRules(rules, {"nearest", op.getNearest()}, keys);
  return rules;
}

ShapeRules DeformablePointsOp::getShapeRules() {
  return pointRules(*this, {"out", getOutputs().front()});
}

LogicalResult DeformablePointsOp::verify() {
  return failure(failed(verifyOutputs(*this, {"out"})) ||
                 failed(verifyTypes(*this, getValues(),
                                    {"out", getOutputs().front()}, {})) ||
                 failed(getShapeRules().verify(*this)));
}

/// In the order of their gradients, which that of tau follows.
static SmallVector<NamedArray, 4> getArrays(DeformablePointsBackwardOp op) {
  return {{"query_pos", op.getQueryPos()},
          {"offsets", op.getOffsets()},
          {"logits", op.getLogits()},
          {"values", op.getValues()}};
}

ShapeRules DeformablePointsBackwardOp::getShapeRules() {
  ShapeRules rules = pointRules(*this, {gradientName("out"), getOutGrad()});
  gradientRules(rules, getArrays(*this), getOutputs().drop_back());
  return rules;
}

LogicalResult DeformablePointsBackwardOp::verify() {
  if (failed(verifyOutputs(*this, {"the gradients of query_pos", "offsets",
                                   "logits", "values", "tau"})) ||
      failed(verifyTypes(*this, getValues(),
                         {gradientName("out"), getOutGrad()}, {})))
    return failure();
  Type f32 = Float32Type::get(getContext());
  for (auto [input, gradient] : llvm::zip(getArrays(*this), getOutputs())) {
    Type element = getElementTypeOrSelf(input.value);
    if (failed(verifyArray(*this, {gradientName(input.name), gradient},
                           rankOf(input.value),
                           element.isInteger() ? f32 : element)))
      return failure();
  }
  return failure(
      failed(verifyArray(*this, {gradientName("tau"), getOutputs().back()}, 0,
                         f32)) ||
      failed(getShapeRules().verify(*this)));
}

} // namespace mlir::attn
