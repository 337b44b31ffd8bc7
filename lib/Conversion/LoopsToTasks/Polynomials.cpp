//===- Polynomials.cpp - Functions that libdevice makes too slow ----------===//
//
// At an H100's copy rate, a 16-bit element has time for about 40 instructions,
// and half as many selects. Libdevice's erf selects each coefficient, and its
// sin and fmod branch for arguments that no f16 reaches.
//
// Coefficients start with the highest power. They minimise the function's
// largest relative error, which is given with each.
//
//===----------------------------------------------------------------------===//

#include "Polynomials.h"

#include "attn/Support/Expr.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace mlir::attn {

using llvm::numbers::inv_pi;

/// Each is rounded down, so that all are positive and -0 keeps its sign.
static constexpr double kPartsOfPi[] = {0x1.921fb4p1, 0x1.4442d0p-23,
                                        0x1.846988p-47};

/// sin(x) / x - 1 in powers of x^2, for |x| up to 1.575: 7e-9.
static constexpr double kSine[] = {2.60497495e-6, -1.98092574e-4, 8.33306182e-3,
                                   -0.166666597, 0};

/// erf(x) / x in powers of x^2 below the limit, and log2(1 - erf(x)) in powers
/// of x above it: 8e-8 and 6e-8. The second keeps falling, so needs no clamp.
static constexpr double kErfLimit = 0.75;
static constexpr double kErfBelow[] = {4.15878324e-3, -2.63602044e-2,
                                       0.112737343, -0.376119286, 1.12837911};
static constexpr double kErfAbove[] = {-2.05812394e-3, 2.43358947e-2,
                                       -0.136760965,   -0.931457102,
                                       -1.62107956,    -1.39728677e-3};

/// Adding this rounds to a whole number, which is left in the lowest bits.
static constexpr double kRounder = 0x1.8p23;

static Expr polynomial(ArrayRef<double> coefficients, Expr x) {
  Expr sum = x.getEmitter().f32(coefficients.front());
  for (double coefficient : coefficients.drop_front())
    sum = fma(sum, x, coefficient);
  return sum;
}

static Expr errorFunction(Expr x) {
  Type i32 = x.getEmitter().getI32Type();
  Expr sign = x.as(i32) && INT32_MIN;
  Expr above = 1 - fastExp2(polynomial(kErfAbove, abs(x)));
  return select(abs(x) < kErfLimit, x * polynomial(kErfBelow, x * x),
                (above.as(i32) ^ sign).as(x.getType()));
}

/// With `isCosine`, of x + pi / 2. It is right for the range of an f16.
static Expr sine(Expr x, bool isCosine) {
  Expr shifted =
      isCosine ? fma(x, inv_pi, 0.5) + kRounder : fma(x, inv_pi, kRounder);
  Expr halfTurns = isCosine ? shifted - kRounder - 0.5 : shifted - kRounder;
  Expr rest = x;
  for (double part : kPartsOfPi)
    rest = fma(halfTurns, -part, rest);
  Expr value = fma(rest, polynomial(kSine, rest * rest), rest);
  Type i32 = x.getEmitter().getI32Type();
  return (value.as(i32) ^ shifted.as(i32) << 31).as(x.getType());
}

/// Exact for two f16s. Their quotient is below 2^40, so each of two steps takes
/// off a multiple of at most 20 bits, and what is left always fits an f32.
static Expr truncatedRemainder(Expr x, Expr y) {
  Expr divisor = select(abs(y) == INFINITY, 0x1p17, abs(y));
  Expr inverse = fastReciprocal(divisor), rest = abs(x);
  for (double unit : {0x1p20, 1.0}) {
    Expr times = fma(rest, inverse * (1 / unit), kRounder) - kRounder;
    rest = fma(-times, divisor * unit, rest);
  }
  Emitter &e = x.getEmitter();
  return e(
      math::CopySignOp::create(e, select(rest < 0, rest + divisor, rest), x));
}

static bool isWidenedHalf(Value x) {
  auto cast = x.getDefiningOp<arith::ExtFOp>();
  return cast && cast.getIn().getType().isF16();
}

static Expr replacementOf(Emitter &e, Operation *op) {
  Exprs x = e.all(op->getOperands());
  if (isa<math::ErfOp>(op))
    return errorFunction(x[0]);
  if (!llvm::all_of(op->getOperands(), isWidenedHalf))
    return {};
  return isa<arith::RemFOp>(op) ? truncatedRemainder(x[0], x[1])
                                : sine(x[0], isa<math::CosOp>(op));
}

void usePolynomials(Operation *root) {
  root->walk([](Operation *op) {
    if (!isa<arith::RemFOp, math::CosOp, math::ErfOp, math::SinOp>(op) ||
        !op->getResult(0).getType().isF32())
      return;
    Emitter e(op);
    if (Expr replacement = replacementOf(e, op); replacement.exists()) {
      op->getResult(0).replaceAllUsesWith(replacement);
      op->erase();
    }
  });
}

} // namespace mlir::attn
