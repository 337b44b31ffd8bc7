//===- Softmax.cpp - The spellings of a softmax ---------------------------===//

#include "Softmax.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace mlir::attn::raising {

using Kind = Formula::Kind;

/// The exponent of a softmax that has no guard, or null.
static const Formula *matchQuotient(const Formula &weights) {
  if (weights.kind == Kind::Softmax)
    return &weights[0];
  const Formula *power = nullptr, *sum = nullptr;
  if (weights.as<arith::DivFOp>())
    std::tie(power, sum) = std::pair(&weights[0], &weights[1]);
  if (weights.as<arith::MulFOp>())
    for (unsigned side : {0, 1})
      if (const Formula &inverse = weights[side];
          inverse.as<arith::DivFOp>() && inverse[0].getNumber() == 1)
        std::tie(power, sum) = std::pair(&weights[1 - side], &inverse[1]);
  if (!power || !power->as<math::ExpOp>() || sum->kind != Kind::Sum ||
      !(*sum)[0].isSame(*power))
    return nullptr;
  return &(*power)[0];
}

/// Whatever is taken from a whole row, its maximum say, changes no weight.
static const Formula &beforeShifts(const Formula &scores) {
  return scores.as<arith::SubFOp>() && !scores[1].dependsOn(Role::Key)
             ? beforeShifts(scores[0])
             : scores;
}

/// Whether `row` says that all of a row's `scores` are minus infinity.
static bool saysEmpty(Condition row, const Formula &scores) {
  // all(x == -inf) is also !any(x != -inf).
  if (row.core->kind != (row.isNegated ? Kind::Any : Kind::All))
    return false;
  Condition each((*row.core)[0], row.isNegated);
  const Formula &test = *each.core;
  auto compare = test.as<arith::CmpFOp>();
  return compare &&
         compare.getPredicate() == (each.isNegated
                                        ? arith::CmpFPredicate::UNE
                                        : arith::CmpFPredicate::OEQ) &&
         test[0].isSame(scores) && test[1].getNumber() == -INFINITY;
}

const Formula *matchSoftmax(const Formula &weights) {
  if (const Formula *exponent = matchQuotient(weights))
    return &beforeShifts(*exponent);
  if (!weights.as<arith::SelectOp>())
    return nullptr;
  for (unsigned zeros : {1, 2}) {
    const Formula *exponent = matchQuotient(weights[3 - zeros]);
    if (exponent && weights[zeros].getNumber() == 0 &&
        saysEmpty(Condition(weights[0], /*isNegated=*/zeros == 2),
                  beforeShifts(*exponent)))
      return &beforeShifts(*exponent);
  }
  return nullptr;
}

} // namespace mlir::attn::raising
