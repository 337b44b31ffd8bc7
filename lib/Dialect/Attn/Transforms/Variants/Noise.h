//===- Noise.h - The random generator ---------------------------*- C++ -*-===//
//
// docs/noise.md defines it. Seeds must give the same noise in every release.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_NOISE_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_NOISE_H

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

namespace mlir::attn {

class Noise {
public:
  /// No Gumbel noise lies outside these.
  static constexpr double kLowest = -2.8, kHighest = 22.9;

  /// Computes the key of each head. `sizes` start with B and H.
  Noise(Emitter &e, Value seed, ArrayRef<Expr> sizes);

  Expr bits(const Pair &pair) const;
  Expr gumbel(const Pair &pair) const;

  /// For half the work: never below `gumbel(pair)` if `above`, and otherwise
  /// never above it.
  Expr gumbelBound(const Pair &pair, Expr above) const;

private:
  Expr roundedBits(const Pair &pair) const;

  Value keys;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_NOISE_H
