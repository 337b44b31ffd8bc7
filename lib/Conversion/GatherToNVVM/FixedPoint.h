//===- FixedPoint.h - Sums that no order changes ----------------*- C++ -*-===//
//
// Each row of the gradient of values has a unit, about 2^-30 of its largest
// term. Terms are cut to whole units, and summed as 64-bit integers.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_GATHERTONVVM_FIXEDPOINT_H
#define ATTN_CONVERSION_GATHERTONVVM_FIXEDPOINT_H

#include "attn/Dialect/Attn/Transforms/Sample.h"

namespace mlir::attn {

class FixedPoint {
public:
  /// On the host.
  FixedPoint(Emitter &e, Value values);

  /// One kernel shows every tap, with the largest magnitude in its query's row
  /// of dout. The rest is for later kernels.
  void observe(RowPlace query, ArrayRef<Tap> taps, Expr largest) const;

  /// The weight that gives a term in the units of `row`.
  Expr scale(Expr weight, RowPlace row) const;

  /// A term in units as an i64. For a row that comes out as NaN it is poison.
  static Expr toInteger(Expr term);

  /// As f32s. If a term was not finite, all are NaN.
  Exprs toFloats(ArrayRef<Expr> sums, RowPlace row) const;

private:
  Expr exponentOf(RowPlace row) const;

  /// i32 `[B,H,1+N]`: the exponent field of the largest term of each row, from
  /// row -1 on.
  Value exponents;
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_GATHERTONVVM_FIXEDPOINT_H
