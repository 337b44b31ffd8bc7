//===- Verifiers.cpp - What the ops' verifiers share ----------------------===//

#include "Verifiers.h"

#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/StringExtras.h"

namespace mlir::attn {

std::string gradientName(const std::string &of) {
  return "the gradient of " + of;
}

LogicalResult verifyCount(Operation *op, StringRef group, ValueRange arrays,
                          ArrayRef<std::string> required, StringRef optional) {
  if (arrays.size() == required.size() ||
      (!optional.empty() && arrays.size() == required.size() + 1))
    return success();
  InFlightDiagnostic error = op->emitOpError(group);
  error << " must be " << llvm::join(required, ", ");
  if (!optional.empty())
    error << " and, optionally, " << optional.str();
  return error << ", but there are " << arrays.size();
}

LogicalResult verifyOutputs(DestinationStyleOpInterface op,
                            ArrayRef<std::string> required,
                            StringRef optional) {
  if (failed(verifyCount(op, "outs", op.getDpsInits(), required, optional)))
    return failure();
  if (!op.hasPureTensorSemantics() && !op.hasPureBufferSemantics())
    return op->emitOpError("takes tensors or memrefs, but not both");
  return success();
}

LogicalResult verifyArray(Operation *op, const NamedArray &array, int64_t rank,
                          Type element) {
  if (!array.value || (rankOf(array.value) == rank &&
                       getElementTypeOrSelf(array.value) == element))
    return success();
  return op->emitOpError(array.name)
         << " must have rank " << rank << " and element type " << element
         << ", but is " << array.value.getType();
}

LogicalResult verifyF32Or(Operation *op, const NamedArray &array, Value query) {
  if (!array.value)
    return success();
  Type own = getElementTypeOrSelf(array.value);
  if (own.isF32() || own == getElementTypeOrSelf(query))
    return success();
  return op->emitOpError(array.name)
         << " must be f32 or of q's type, but is " << own;
}

LogicalResult verifyTile(Operation *op, std::optional<ArrayAttr> tile) {
  auto supported = [](Attribute attr) {
    int64_t size = cast<IntegerAttr>(attr).getInt();
    return size > 0 && size <= TileShape::kLargest &&
           size % TileShape::kUnit == 0;
  };
  if (!tile || (tile->size() == 2 && llvm::all_of(*tile, supported)))
    return success();
  return op->emitOpError("tile must be two multiples of ")
         << TileShape::kUnit << ", up to " << TileShape::kLargest << ", but is "
         << *tile;
}

LogicalResult verifyGrid(Operation *op, size_t axes,
                         std::optional<ArrayRef<int64_t>> dilation) {
  if (axes < 1 || axes > kMaxGridAxes)
    return op->emitOpError("grid must have 1 to 3 axes, but has ") << axes;
  for (auto [axis, step] :
       llvm::enumerate(dilation.value_or(ArrayRef<int64_t>())))
    if (step < 1 || step > kMaxDilation)
      return op->emitOpError("dilation must be from 1 to 2^20, but is ")
             << step << " on axis " << axis;
  return verifyPerAxis(op, "dilation", dilation, axes);
}

LogicalResult verifyOffsets(Operation *op, ValueRange offsets) {
  return verifyCount(op, "offsets", offsets,
                     {"those of the queries", "those of the keys"});
}

void offsetRules(ShapeRules &rules, ValueRange offsets, Value query) {
  NamedArray ofQueries{"the queries' offsets", offsets[0]};
  rules.exactly({"q", query, kBatch}, 1,
                "packed sequences have a batch size of 1");
  rules.within(ofQueries[0], 1, kMaxLength, "size");
  sameSizes(rules, {"the keys' offsets", offsets[1]}, ofQueries);
}

LogicalResult verifyNeeds(Operation *op, StringRef what, bool given,
                          StringRef needed, bool present) {
  if (given && !present)
    return op->emitOpError(what + " needs " + needed);
  return success();
}

LogicalResult verifyTogether(Operation *op, StringRef first, bool hasFirst,
                             StringRef second, bool hasSecond) {
  return failure(failed(verifyNeeds(op, first, hasFirst, second, hasSecond)) ||
                 failed(verifyNeeds(op, second, hasSecond, first, hasFirst)));
}

LogicalResult verifyRegion(Operation *op, StringRef name, Region &region,
                           TypeRange arguments, TypeRange results) {
  if (region.empty())
    return success();
  Block &block = region.front();
  if (block.getArgumentTypes() != arguments)
    return op->emitOpError()
           << name << " must take (" << arguments << "), but takes ("
           << block.getArgumentTypes() << ")";
  // A merge comes here before upstream has rejected an empty block.
  auto yield = block.empty() ? YieldOp() : dyn_cast<YieldOp>(block.back());
  if (!yield)
    return op->emitOpError() << name << " must end in attn.yield";
  if (yield->getOperandTypes() != results)
    return op->emitOpError()
           << name << " must yield (" << results << "), but yields ("
           << yield->getOperandTypes() << ")";

  auto isScalar = [](Type type) { return type.isIntOrIndexOrFloat(); };
  WalkResult walk = region.walk([&](Operation *inner) -> WalkResult {
    if (hasEffect<MemoryEffects::Write>(inner))
      return inner->emitOpError("writes memory, but ")
             << name << " may only read";
    if (!llvm::all_of(inner->getResultTypes(), isScalar))
      return inner->emitOpError("makes a value that is not a scalar, inside ")
             << name;
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult verifyLearned(Operation *op, ArrayRef<NamedArray> learned) {
  for (const NamedArray &input : learned)
    if (!input.value)
      return op->emitOpError(input.name + "_grad needs " + input.name);
  return success();
}

LogicalResult verifyGradients(DestinationStyleOpInterface op,
                              ArrayRef<NamedArray> inputs) {
  auto names = llvm::map_to_vector(
      inputs, [](const NamedArray &input) { return input.name; });
  names.front() = "the gradients of " + names.front();
  if (failed(verifyOutputs(op, names)))
    return failure();
  for (auto [input, gradient] : llvm::zip_equal(inputs, op.getDpsInits()))
    if (failed(verifyArray(op, {gradientName(input.name), gradient},
                           rankOf(input.value),
                           getElementTypeOrSelf(input.value))))
      return failure();
  return success();
}

void gradientRules(ShapeRules &rules, ArrayRef<NamedArray> inputs,
                   ValueRange gradients) {
  for (auto [input, gradient] : llvm::zip_equal(inputs, gradients))
    sameSizes(rules, {gradientName(input.name), gradient}, input);
}

void sameSizes(ShapeRules &rules, const NamedArray &array,
               const NamedArray &like) {
  for (int64_t axis = 0; array.value && axis < rankOf(array.value); ++axis)
    rules.same(array[axis], like[axis], "size");
}

void sameLeadingAxes(ShapeRules &rules, const NamedArray &array,
                     const NamedArray &like, int64_t count) {
  for (int64_t axis = 0; array.value && axis < count; ++axis)
    rules.same(array[axis], like[axis], kAxisNames[axis]);
}

void onePerHead(ShapeRules &rules, const NamedArray &array, Value query) {
  NamedArray q{"q", query};
  if (array.value && rankOf(array.value) == 1)
    rules.same(array[0], q[kHead], kAxisNames[kHead]);
  else
    sameLeadingAxes(rules, array, q, 2);
}

void rowPerQueryTile(ShapeRules &rules, const NamedArray &array, Value query,
                     TileShape tile) {
  if (!array.value)
    return;
  NamedArray q{"q", query};
  sameLeadingAxes(rules, array, q, 2);
  rules.countsTiles(array[2], q[kToken], tile.queries, 0,
                    array.name + " must have a row for every " +
                        Twine(tile.queries) + " queries");
}

} // namespace mlir::attn
