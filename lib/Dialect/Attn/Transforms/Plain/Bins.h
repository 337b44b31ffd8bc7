//===- Bins.h - A counting sort on buffers ----------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_PLAIN_BINS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_PLAIN_BINS_H

#include "attn/Support/Expr.h"

namespace mlir::attn {

/// Entries of `words` i32s each, sorted into bins. There are `groups` separate
/// sorts, each of `bins` bins and at most `capacity` entries, which is below
/// 2^31. All three are indices. The order within a bin varies from run to run.
class Bins {
public:
  /// Takes a group, a bin and the entry's words. A bin outside `[0,bins)` drops
  /// the entry.
  using Put = function_ref<void(Expr, Expr, ArrayRef<Expr>)>;

  /// On the host. Runs `entries` twice, in parallel over `sizes`: to count, and
  /// to place. If the runs disagree, a bin may hold any words, but nothing is
  /// written out of bounds.
  ///
  /// Each line of `lineBins` bins, a divisor of `bins`, takes consecutive slots
  /// in order.
  Bins(Emitter &e, Expr groups, Expr bins, Expr lineBins, Expr capacity,
       int64_t words, ArrayRef<Expr> sizes,
       function_ref<void(ArrayRef<Expr> at, Put put)> entries);

  /// In a kernel: a bin's slots, as [begin, end), and the words in one.
  std::pair<Expr, Expr> rangeOf(Expr group, Expr bin) const;
  Exprs entryAt(Expr group, Expr slot) const;

private:
  int64_t words;
  /// `[groups,bins,2]` and `[groups,words,capacity]`
  Value ranges, slots;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_PLAIN_BINS_H
