//===- Options.h - Scores as the options of attn.dense ----------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_OPTIONS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_OPTIONS_H

#include "Formula.h"

namespace mlir::attn::raising {

struct DenseOptions {
  /// The scale is a quotient of two products of numbers.
  SmallVector<const Formula *> factors, divisors;
  std::optional<double> softcap;
  const Formula *bias = nullptr, *mask = nullptr;
  /// Whether `mask` is true for a pair that is hidden.
  bool maskHides = false;
  /// From the top left.
  bool causal = false;
};

/// The options that make `scores` of `product`, if there are any.
std::optional<DenseOptions> matchOptions(const Formula &scores,
                                         const Formula &product);

} // namespace mlir::attn::raising

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_OPTIONS_H
