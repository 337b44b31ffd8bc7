//===- Divisor.h - Division by a value that the host knows ------*- C++ -*-===//

#ifndef ATTN_SUPPORT_DIVISOR_H
#define ATTN_SUPPORT_DIVISOR_H

#include "attn/Support/Expr.h"

namespace mlir::attn {

/// A divisor that the host prepares, so that a kernel divides with one
/// multiplication, and keeps no reciprocal in a register.
struct Divisor {
  Divisor() = default;
  /// `index` is at most 2^30; 0 stands for 1.
  explicit Divisor(Expr index);

  /// The quotient and remainder of an i32 that is not negative.
  std::pair<Expr, Expr> divide(Expr x) const;

  Expr value, multiplier, shift;
};

} // namespace mlir::attn

#endif // ATTN_SUPPORT_DIVISOR_H
