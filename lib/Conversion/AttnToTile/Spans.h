//===- Spans.h - The keys that carry an argmax's gradient -------*- C++ -*-===//
//
// At a low temperature, few of the keys that a query sees weigh anything. The
// sweep for statistics meets every score, and notes the first and the last key
// that does. The sweep by keys then visits nothing outside them.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_SPANS_H
#define ATTN_CONVERSION_ATTNTOTILE_SPANS_H

#include "attn/Dialect/Attn/Transforms/Blocks.h"

namespace mlir::attn {

/// A range of keys for each block of queries. All start empty.
class Spans {
public:
  /// Only the ranges that follow from a `visit` can be narrowed.
  static bool serve(OnlineBackwardOp op, const Blocks &blocks);

  /// On the host.
  Spans(Emitter &e, OnlineBackwardOp op, const Blocks &blocks);

  /// Widens the span of the query's block to hold the keys `[begin, end)`.
  void include(const Pair &query, Expr begin, Expr end) const;

  /// Whether the block's span holds some of the keys `[first, first + count)`.
  Expr meets(const QueryBlock &block, Expr first, int64_t count) const;

private:
  Emitter &e;
  int64_t blockQueries;
  /// i32 `[B,H,blocks,2]`: `kMaxLength - begin`, and `end`. So both only grow.
  Value bounds;
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_SPANS_H
