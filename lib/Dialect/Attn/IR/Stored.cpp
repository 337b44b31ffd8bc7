//===- Stored.cpp - Arrays that take the place of out ---------------------===//

#include "Verifiers.h"

#include "mlir/IR/Builders.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

LogicalResult verifyStores(Operation *op, Region &output,
                           std::optional<ArrayRef<int64_t>> stores,
                           ValueRange outputs) {
  if (failed(verifyTogether(op, "output", !output.empty(), "stores",
                            stores.has_value())))
    return failure();
  if (!stores)
    return success();
  int64_t width = getOutputWidth(output);
  if (stores->empty() || stores->size() > outputs.size())
    return op->emitOpError("stores must have a count for each array that takes "
                           "the place of out, but has ")
           << stores->size();
  for (int64_t count : *stores)
    if (count < 1 || width < 1 || width % count != 0)
      return op->emitOpError("each of stores must divide the ")
             << std::max<int64_t>(width, 0)
             << " elements that output takes, but one is " << count;
  return success();
}

SmallVector<Stored, 2> getStored(Region &output,
                                 std::optional<ArrayRef<int64_t>> stores,
                                 ValueRange outputs) {
  SmallVector<Stored, 2> stored;
  for (auto [n, count] : llvm::enumerate(stores.value_or(ArrayRef<int64_t>())))
    stored.push_back({"stored array " + std::to_string(n),
                      getElementTypeOrSelf(outputs[n]),
                      getOutputWidth(output) / count});
  return stored;
}

LogicalResult verifyOutputRegion(Operation *op, Region &output,
                                 std::optional<ArrayRef<int64_t>> stores,
                                 ValueRange outputs) {
  if (!stores)
    return success();
  Builder b(op);
  SmallVector<Type> arguments(4, b.getI32Type()), results;
  arguments.append(getOutputWidth(output), b.getF32Type());
  for (auto [count, array] : llvm::zip(*stores, outputs))
    results.append(count, getElementTypeOrSelf(array));
  return verifyRegion(op, "output", output, arguments, results);
}

LogicalResult verifyStored(Operation *op, ArrayRef<Stored> stored,
                           ValueRange outputs, const Axis &channels,
                           int64_t width) {
  for (auto [array, value] : llvm::zip(stored, outputs))
    if (failed(verifyArray(op, {array.name, value}, 4, array.element)))
      return failure();
  if (width > 1 && (ShapedType::isDynamic(channels.getSize()) ||
                    channels.getSize() % width != 0))
    return op->emitOpError("the head size of ")
           << channels.operand << " must be a static multiple of " << width
           << ", but its type is " << channels.value.getType();
  return success();
}

void storedRules(ShapeRules &rules, ArrayRef<Stored> stored, ValueRange outputs,
                 ArrayRef<Axis> rows, const Axis &channels) {
  for (auto [kind, value] : llvm::zip(stored, outputs)) {
    NamedArray array{kind.name, value};
    for (TokenAxis axis : {kBatch, kHead, kToken})
      rules.same(array[axis], rows[axis], kAxisNames[axis]);
    rules.countsTiles(array[kChannel], channels, kind.channels, 0,
                      array.name + " must have a value for every " +
                          Twine(kind.channels) + " channels");
  }
}

} // namespace mlir::attn
