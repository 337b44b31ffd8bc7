//===- WorkOrder.h - The order of a kernel's items --------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_WORKORDER_H
#define ATTN_CONVERSION_ATTNTOTILE_WORKORDER_H

#include "attn/Dialect/Attn/Transforms/Blocks.h"
#include "attn/Support/Divisor.h"
#include "attn/Target/Target.h"

namespace mlir::attn {

/// Numbers the tiles of queries, in the order they should start.
///
/// Heads go one after another, so that their keys stay in the cache. Where a
/// `visit` makes tiles unequal, they go in sections of as many as the cache
/// holds, last queries first: under a causal mask, that leaves the shortest for
/// the end. A sweep by keys has tiles of keys instead, of key heads, and the
/// first go first.
class WorkOrder {
public:
  /// On the host. It asserts that the items can be counted.
  WorkOrder(Emitter &e, OnlineOpInterface op, const Schedule &schedule,
            Walk walk, Blocks ofHead);

  /// Has up to `most` items share each block, if there are too few to fill a
  /// GPU. Returns how many.
  Expr share(Expr most);

  /// Has the last item go first.
  void reverse() { last = (count - 1).toI32(); }

  /// An index.
  Expr getCount() const { return count; }
  /// Whether the items differ in cost.
  bool isUneven() const { return uneven; }

  /// Whether the kernel is so short that to clear a counter first would show.
  bool isBrief() const { return brief; }

  /// In the kernel.
  QueryBlock at(Expr item) const;
  Expr keyHeadOf(const QueryBlock &block) const {
    return group.divide(block.head).first;
  }

private:
  bool byKeys, brief, uneven;
  Blocks blocks;
  /// `lastHead` exists only if heads go in sections, and `last` only if
  /// the order is reversed.
  Expr count, lastHead, last;
  Divisor tiles, heads, group, shares;
  /// The first section takes the heads that are left over, so that the last is
  /// full.
  Divisor section, firstSection;
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_WORKORDER_H
