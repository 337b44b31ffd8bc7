//===- Divisor.cpp - Division by a value that the host knows --------------===//

#include "attn/Support/Divisor.h"

namespace mlir::attn {

// With 2^s >= d and m = ceil(2^(31+s) / d), m fits in 32 bits, and
// x * m >> (31+s) is x / d for every x below 2^31.
Divisor::Divisor(Expr index) {
  Expr divisor = max(index, 1).to(index.getEmitter().getI64Type());
  Expr bits = 31 + bitLength(divisor - 1);
  value = divisor.toI32();
  multiplier = ceilDiv(1 << bits, divisor).toI32();
  shift = (bits - 31).toI32();
}

std::pair<Expr, Expr> Divisor::divide(Expr x) const {
  Expr quotient = multiplyWide(x * 2, multiplier).first >> shift;
  return {quotient, x - quotient * value};
}

} // namespace mlir::attn
