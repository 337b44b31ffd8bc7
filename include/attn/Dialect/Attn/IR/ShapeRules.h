//===- ShapeRules.h - Relations between an op's sizes -----------*- C++ -*-===//
//
// Internal: it is installed only because the ops' classes name these types.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_IR_SHAPERULES_H
#define ATTN_DIALECT_ATTN_IR_SHAPERULES_H

#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Value.h"

#include <string>

namespace mlir::attn {

/// One size of an operand.
struct Axis {
  std::string operand;
  Value value;
  int64_t index = 0;

  int64_t getSize() const {
    return cast<ShapedType>(value.getType()).getDimSize(index);
  }
};

/// An operand, under the name that errors give it.
struct NamedArray {
  std::string name;
  Value value;

  Axis operator[](int64_t index) const { return {name, value, index}; }
};

struct ShapeRule {
  enum class Kind : uint8_t {
    /// `axis = ceil(other / tile) + extra`
    Equal,
    /// `axis = other` or `axis = 1`
    Broadcasts,
    /// `other` is a multiple of `axis`
    Divides,
    /// `low <= axis <= high`
    Within,
  };

  Kind kind;
  /// The rule, as an error states it.
  std::string text;
  Axis axis, other = {};
  int64_t tile = 1, extra = 0, low = 0, high = 0;

  /// Whether no size that the rule reads is dynamic.
  bool isStatic() const;
};

class ShapeRules : public SmallVector<ShapeRule, 0> {
public:
  /// `what` names the size, as in "the same length".
  void same(const Axis &axis, const Axis &other, StringRef what);
  void equal(const Axis &axis, const Axis &other, const Twine &text);
  void countsTiles(const Axis &axis, const Axis &tokens, int64_t tile,
                   int64_t extra, const Twine &text);
  void broadcasts(const Axis &axis, const Axis &other, StringRef what);
  void divides(const Axis &axis, const Axis &other, const Twine &text);
  void within(const Axis &axis, int64_t low, int64_t high, StringRef what);
  void exactly(const Axis &axis, int64_t size, const Twine &text);

  /// Reports the first static rule that is broken.
  LogicalResult verify(Operation *op) const;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_IR_SHAPERULES_H
