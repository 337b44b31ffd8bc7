//===- Approximations.cpp - Quicker arithmetic in regions -----------------===//

#include "Approximations.h"

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Support/Walk.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"

namespace mlir::attn {

using arith::FastMathFlags;
using llvm::numbers::log2e;

/// Below the limit, the exponential form would lose more than two terms of the
/// series do.
static Expr fastTanh(Expr x) {
  constexpr double kLimit = 1.0 / 16;
  Expr square = x * x;
  return select(square < kLimit * kLimit, x * fma(square, -1.0 / 3, 1),
                fma(fastReciprocal(fastExp2(x * (2 * log2e)) + 1), -2, 1));
}

static void replace(Operation *op, Value by) {
  op->getResult(0).replaceAllUsesWith(by);
  op->erase();
}

/// Whether the least error in the result of `op` could grow to a whole step, as
/// in `floor(i / 7.0)`.
static bool feedsStep(Operation *op, Region &region) {
  return llvm::any_of(findDependents(region, op->getResults()), [](Value x) {
    return isa_and_present<arith::CmpFOp, arith::FPToSIOp, arith::FPToUIOp,
                           arith::RemFOp, math::CeilOp, math::FloorOp,
                           math::RoundEvenOp, math::RoundOp, math::TruncOp>(
        x.getDefiningOp());
  });
}

static void approximate(Operation *op, Region &region) {
  if (!isa<arith::DivFOp, math::ExpOp, math::TanhOp>(op) ||
      !op->getResult(0).getType().isF32() || feedsStep(op, region))
    return;
  Emitter e(op);
  if (auto quotient = dyn_cast<arith::DivFOp>(op)) {
    Expr divisor = e(quotient.getRhs());
    Expr inverse = matchPattern(Value(divisor), m_Constant())
                       ? 1 / divisor
                       : fastReciprocal(divisor);
    replace(op, arith::MulFOp::create(e, quotient.getLhs(), inverse,
                                      FastMathFlags::reassoc));
  } else if (auto power = dyn_cast<math::ExpOp>(op)) {
    replace(op, fastExp2(e(power.getOperand()) * log2e));
  } else if (auto tangent = dyn_cast<math::TanhOp>(op)) {
    tangent.setFastmath(tangent.getFastmath() | FastMathFlags::afn);
  }
}

void allowApproximations(OnlineOpInterface op) {
  for (Region *region : {&op.getScore(), &op.getWeight(), &op.getOutput()})
    region->walk([&](Operation *inner) { approximate(inner, *region); });
}

/// Whether all elements of the map have the same `x`.
static bool isUniform(Value x, tile::MapOp map) {
  if (!map.getRegion().isAncestor(x.getParentRegion()))
    return true;
  Operation *source = x.getDefiningOp();
  return source && source->getNumRegions() == 0 && isPure(source) &&
         llvm::all_of(source->getOperands(),
                      [&](Value y) { return isUniform(y, map); });
}

void joinFactors(Operation *root) {
  for (arith::MulFOp outer : collect<arith::MulFOp>(root)) {
    auto map = outer->getParentOfType<tile::MapOp>();
    auto inner = outer.getLhs().getDefiningOp<arith::MulFOp>();
    if (!map || !inner || outer.getFastmath() != FastMathFlags::reassoc ||
        !isUniform(inner.getRhs(), map) || !isUniform(outer.getRhs(), map))
      continue;
    Emitter e(outer);
    replace(outer, e(inner.getLhs()) * (e(inner.getRhs()) * outer.getRhs()));
  }
}

void refineTanh(Operation *root) {
  for (math::TanhOp op : collect<math::TanhOp>(root)) {
    Emitter e(op);
    if (op.getType().isF32() && op->getParentOfType<tile::MapOp>() &&
        bitEnumContainsAll(op.getFastmath(), FastMathFlags::afn))
      replace(op, fastTanh(e(op.getOperand())));
  }
}

} // namespace mlir::attn
