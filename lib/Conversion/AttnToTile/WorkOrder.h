//===- WorkOrder.h - The order of a kernel's items --------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_WORKORDER_H
#define ATTN_CONVERSION_ATTNTOTILE_WORKORDER_H

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Target/Target.h"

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

/// Numbers the tiles of queries, in the order they should start.
///
/// Heads go one after another, so that their keys stay in the cache. Where a
/// `visit` makes tiles unequal, they go in sections of as many as the cache
/// holds, last queries first: under a causal mask, that leaves the shortest for
/// the end.
class WorkOrder {
public:
  /// On the host.
  WorkOrder(Emitter &e, OnlineOp op, const Schedule &schedule);

  /// An index.
  Expr getCount() const { return count; }

  /// In the kernel.
  QueryBlock at(Expr item) const;
  Expr keyHeadOf(const QueryBlock &block) const {
    return group.divide(block.head).first;
  }

private:
  int64_t rows;
  /// The queries in a row of the table, if there is one.
  std::optional<int64_t> tableRows;
  Expr count, numQueries, lastHead;
  Divisor tiles, heads, group;
  /// The first section takes the heads that are left over, so that the last is
  /// full.
  Divisor section, firstSection;
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_WORKORDER_H
