//===- ShapeRules.cpp - Relations between an op's sizes -------------------===//

#include "attn/Dialect/Attn/IR/ShapeRules.h"

#include "mlir/IR/Operation.h"

namespace mlir::attn {

using Kind = ShapeRule::Kind;

bool ShapeRule::isStatic() const {
  return ShapedType::isStatic(axis.getSize()) &&
         (!other.value || ShapedType::isStatic(other.getSize()));
}

void ShapeRules::same(const Axis &axis, const Axis &other, StringRef what) {
  equal(axis, other,
        other.operand + " and " + axis.operand + " must have the same " + what);
}

void ShapeRules::equal(const Axis &axis, const Axis &other, const Twine &text) {
  push_back({Kind::Equal, text.str(), axis, other});
}

void ShapeRules::countsTiles(const Axis &axis, const Axis &tokens, int64_t tile,
                             int64_t extra, const Twine &text) {
  push_back({Kind::Equal, text.str(), axis, tokens, tile, extra});
}

void ShapeRules::broadcasts(const Axis &axis, const Axis &other,
                            StringRef what) {
  std::string text = "axis " + std::to_string(axis.index) + " of " +
                     axis.operand + " must be 1 or the " + what.str() + " of " +
                     other.operand;
  push_back({Kind::Broadcasts, text, axis, other});
}

void ShapeRules::divides(const Axis &axis, const Axis &other,
                         const Twine &text) {
  push_back({Kind::Divides, text.str(), axis, other});
}

void ShapeRules::within(const Axis &axis, int64_t low, int64_t high,
                        StringRef what) {
  std::string text = "the " + what.str() + " of " + axis.operand +
                     " must be from " + std::to_string(low) + " to " +
                     std::to_string(high);
  ShapeRule &rule = emplace_back(ShapeRule{Kind::Within, text, axis});
  rule.low = low;
  rule.high = high;
}

void ShapeRules::exactly(const Axis &axis, int64_t size, const Twine &text) {
  ShapeRule &rule = emplace_back(ShapeRule{Kind::Within, text.str(), axis});
  rule.low = rule.high = size;
}

static bool holds(const ShapeRule &rule) {
  int64_t size = rule.axis.getSize();
  int64_t other = rule.other.value ? rule.other.getSize() : 0;
  switch (rule.kind) {
  case Kind::Equal:
    return size == llvm::divideCeilSigned(other, rule.tile) + rule.extra;
  case Kind::Broadcasts:
    return size == other || size == 1;
  case Kind::Divides:
    return size == 0 ? other == 0 : other % size == 0;
  case Kind::Within:
    return rule.low <= size && size <= rule.high;
  }
  llvm_unreachable("unknown kind of rule");
}

static std::string describe(const Axis &axis) {
  return "axis " + std::to_string(axis.index) + " of " + axis.operand + " is " +
         std::to_string(axis.getSize());
}

LogicalResult ShapeRules::verify(Operation *op) const {
  for (const ShapeRule &rule : *this) {
    if (!rule.isStatic() || holds(rule))
      continue;
    InFlightDiagnostic error = op->emitOpError(rule.text);
    error << ", but " << describe(rule.axis);
    if (rule.other.value)
      error << " and " << describe(rule.other);
    return error;
  }
  return success();
}

} // namespace mlir::attn
