//===- Diagonals.h - Reads that follow a distance ---------------*- C++ -*-===//
//
// A relative bias reads one element for all pairs on a diagonal. Its terms are
// summed by diagonal first, and only those sums go to the place of the read.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_DIAGONALS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_DIAGONALS_H

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

namespace mlir::attn {

/// Whether the place of a read in `score` or `weight` depends on nothing of the
/// pair but b, h and `i - j`.
bool followsOnlyDistance(Operation *read);

class DiagonalSums {
public:
  /// On the host.
  DiagonalSums(Emitter &e, OnlineOpInterface op);

  /// f32, with the distances for its last axis. It has room for all of a tile
  /// that reaches past the last query or key.
  Value getBuffer() const { return sums; }

  /// Of a pair whose key is real.
  Exprs placeOf(const Pair &pair) const;

  /// On the host: calls `use` in parallel, with one pair of each diagonal and
  /// the sum.
  void forEach(function_ref<void(const Pair &, Expr)> use) const;

private:
  Value sums;
  /// Both i32.
  Expr numQueries, numKeys;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_DIAGONALS_H
