//===- Math.cpp - Math ops that upstream does not lower -------------------===//

#include "attn/Support/Math.h"

#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace mlir::attn {

/// Upstream's expansion swaps the bounds.
static Value expand(Emitter &e, math::ClampFOp op) {
  Value below = arith::MinimumFOp::create(e, op.getValue(), op.getMax());
  return arith::MaximumFOp::create(e, below, op.getMin());
}

static Value expand(Emitter &e, math::IsInfOp op) {
  return abs(e(op.getOperand())) == INFINITY;
}

static Value expand(Emitter &e, math::IsNormalOp op) {
  Expr size = abs(e(op.getOperand()));
  auto type = cast<FloatType>(size.getType());
  Value least = arith::ConstantFloatOp::create(
      e, type, APFloat::getSmallestNormalized(type.getFloatSemantics()));
  return size >= least && size < INFINITY;
}

/// A negative exponent leaves nothing of a base other than 1 or -1.
static Value expand(Emitter &e, math::IPowIOp op) {
  Expr base = e(op.getLhs()), exponent = e(op.getRhs());
  Expr power = e.materialize(1, op.getType()), square = base, bits = exponent;
  unsigned width = op.getType().isIndex()
                       ? IndexType::kInternalStorageBitWidth
                       : op.getType().getIntOrFloatBitWidth();
  for (unsigned n = 0; n < width; ++n) {
    power = select((bits && 1) != 0, power * square, power);
    square = square * square;
    bits = bits >> 1;
  }
  return select(exponent < 0 && base != 1 && base != -1, 0, power);
}

static Value expand(Emitter &e, math::ErfOp op) {
  if (!op.getType().isBF16())
    return nullptr;
  Value wide = math::ErfOp::create(e, Value(e(op.getOperand()).toF32()));
  return e(wide).to(op.getType());
}

void expandMissingMath(Operation *root) {
  root->walk([](Operation *any) {
    if (!isa_and_present<math::MathDialect>(any->getDialect()))
      return;
    Emitter e(any);
    Value result =
        TypeSwitch<Operation *, Value>(any)
            .Case([&](math::ClampFOp op) { return expand(e, op); })
            .Case<math::ErfOp, math::IPowIOp, math::IsInfOp, math::IsNormalOp>(
                [&](auto op) {
                  // An Expr is a scalar.
                  return isa<ShapedType>(op.getType()) ? Value()
                                                       : expand(e, op);
                })
            .Default(Value());
    if (result) {
      any->getResult(0).replaceAllUsesWith(result);
      any->erase();
    }
  });
}

} // namespace mlir::attn
