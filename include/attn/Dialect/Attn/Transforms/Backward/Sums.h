//===- Sums.h - A gradient that many threads add to -------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_SUMS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_SUMS_H

#include "attn/Support/Expr.h"

namespace mlir::attn {

/// Backward passes over the pairs at most twice: by keys, then by queries.
enum class Sweep : uint8_t { First, Second };

/// Sums for the elements of a gradient, added in any order.
///
/// Ordinarily they are f32, and the first sweep adds to them. Deterministic
/// ones are 64-bit fixed point, and need every term offered twice: the first
/// sweep finds each element's largest, which sets its unit, and the second
/// adds.
class Sums {
public:
  /// On the host. No element gets more than 2^`countBits` terms; that is an
  /// i64. Additions to one address take turns, so `crowded` sums are kept in
  /// several copies, if they are small.
  Sums(Emitter &e, Value gradient, bool deterministic, Expr countBits,
       bool crowded);

  /// If not, no place exists, though a clamped read names one.
  Expr hasElements() const { return nonEmpty; }

  /// `lot` is an i32 that picks the copy.
  void offer(Sweep sweep, ArrayRef<Expr> element, Expr term, Expr lot) const;

  /// On the host: writes the gradient, as `factor` times each sum.
  void finish(Expr factor) const;

private:
  /// The power of two that a fixed-point 1 stands for.
  Expr exponentOfUnit(Expr largestBits) const;

  Emitter &e;
  Value gradient, sums, largest;
  bool crowded;
  Expr nonEmpty;
  /// An i32, and a power of two.
  Expr copies;
  /// The bits that the largest term takes.
  Expr precision;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_SUMS_H
