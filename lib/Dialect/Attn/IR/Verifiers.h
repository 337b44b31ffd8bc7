//===- Verifiers.h - What the ops' verifiers share --------------*- C++ -*-===//
//
// A verifier checks how many arrays there are, then their ranks and types, and
// last their sizes. Each step relies on those before it.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_IR_VERIFIERS_H
#define ATTN_DIALECT_ATTN_IR_VERIFIERS_H

#include "attn/Dialect/Attn/IR/Sizes.h"

namespace mlir::attn {

inline constexpr StringLiteral kAxisNames[] = {"batch size", "number of heads",
                                               "length", "head size"};

inline int64_t rankOf(Value array) {
  return cast<ShapedType>(array.getType()).getRank();
}

/// The value that follows the `required` ones, if any.
inline Value optionalValue(ValueRange values, size_t required) {
  return values.size() > required ? values[required] : Value();
}

/// `group` holds the `required` arrays, then perhaps the `optional` one.
LogicalResult verifyCount(Operation *op, StringRef group, ValueRange arrays,
                          ArrayRef<std::string> required,
                          StringRef optional = {});

/// As `verifyCount` for outs, and the op's arrays are all of one kind.
LogicalResult verifyOutputs(DestinationStyleOpInterface op,
                            ArrayRef<std::string> required,
                            StringRef optional = {});

/// An absent array passes.
LogicalResult verifyArray(Operation *op, const NamedArray &array, int64_t rank,
                          Type element);

/// `array` holds f32 or what `query` holds. An absent one passes.
LogicalResult verifyF32Or(Operation *op, const NamedArray &array, Value query);

LogicalResult verifyTile(Operation *op, std::optional<ArrayAttr> tile);

/// Fails if `what` is `given` and `needed` is not `present`.
LogicalResult verifyNeeds(Operation *op, StringRef what, bool given,
                          StringRef needed, bool present);

/// Fails if only one of two options is given.
LogicalResult verifyTogether(Operation *op, StringRef first, bool hasFirst,
                             StringRef second, bool hasSecond);

/// An absent option passes.
template <typename T>
LogicalResult verifyPerAxis(Operation *op, StringRef name,
                            std::optional<ArrayRef<T>> option, size_t axes) {
  if (!option || option->size() == axes)
    return success();
  return op->emitOpError(name) << " must have a value for each of the grid's "
                               << axes << " axes, but has " << option->size();
}

LogicalResult verifyGrid(Operation *op, size_t axes,
                         std::optional<ArrayRef<int64_t>> dilation);

/// A region, unless empty, holds scalar code of this type that writes nothing.
LogicalResult verifyRegion(Operation *op, StringRef name, Region &region,
                           TypeRange arguments, TypeRange results);

std::string gradientName(const std::string &of);

/// Each input whose gradient is asked for, by `<name>_grad`, is present.
LogicalResult verifyLearned(Operation *op, ArrayRef<NamedArray> learned);

/// The outputs of a backward op are the gradients of `inputs`.
LogicalResult verifyGradients(DestinationStyleOpInterface op,
                              ArrayRef<NamedArray> inputs);
void gradientRules(ShapeRules &rules, ArrayRef<NamedArray> inputs,
                   ValueRange gradients);

/// `array` has the sizes of `like`, on as many axes as it has. An absent array
/// adds no rule, here and below.
void sameSizes(ShapeRules &rules, const NamedArray &array,
               const NamedArray &like);

/// Likewise on the first `count` of q's axes, which the rules call by name.
void sameLeadingAxes(ShapeRules &rules, const NamedArray &array,
                     const NamedArray &like, int64_t count);

/// `array` is `[H]` or `[B,H]`.
void onePerHead(ShapeRules &rules, const NamedArray &array, Value query);

/// `array` has a row for each query tile of each head.
void rowPerQueryTile(ShapeRules &rules, const NamedArray &array, Value query,
                     TileShape tile);

/// The rules of a weighted sum of rows. `out` may be out's gradient, and each
/// of `samples` starts with the axes `[B,Q,H,S]`.
ShapeRules gatherRules(Value values, const NamedArray &out,
                       ArrayRef<NamedArray> samples);

/// An array that takes the place of out, with a value for every `channels`.
struct Stored {
  std::string name;
  Type element;
  int64_t channels;
};

/// Those that an `output` region fills. `verifyStores` must have passed.
SmallVector<Stored, 2> getStored(Region &output,
                                 std::optional<ArrayRef<int64_t>> stores,
                                 ValueRange outputs);
LogicalResult verifyStores(Operation *op, Region &output,
                           std::optional<ArrayRef<int64_t>> stores,
                           ValueRange outputs);
LogicalResult verifyOutputRegion(Operation *op, Region &output,
                                 std::optional<ArrayRef<int64_t>> stores,
                                 ValueRange outputs);

/// The arrays are the first of `outputs`, and `channels` is taken `width` at a
/// time.
LogicalResult verifyStored(Operation *op, ArrayRef<Stored> stored,
                           ValueRange outputs, const Axis &channels,
                           int64_t width);

/// `rows` are the batch, the heads and the queries.
void storedRules(ShapeRules &rules, ArrayRef<Stored> stored, ValueRange outputs,
                 ArrayRef<Axis> rows, const Axis &channels);

/// What packed sequences need.
LogicalResult verifyOffsets(Operation *op, ValueRange offsets);
void offsetRules(ShapeRules &rules, ValueRange offsets, Value query);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_IR_VERIFIERS_H
