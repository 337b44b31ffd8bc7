//===- Plans.h - What is worked out once for lists of members ---*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_INDEXED_PLANS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_INDEXED_PLANS_H

#include "attn/Dialect/Attn/IR/Members.h"
#include "attn/Support/Expr.h"

namespace mlir::attn {

/// The different runs of each group of queries. A run may hold any keys.
struct Plan {
  /// `[B,G]`: how many there are, or -1 if `runs` has no room for them.
  Value counts;
  /// `[B,G,room,kRunWords]`: a run's keys, and then for each query a byte that
  /// says which of its own runs this is. What is absent has all bits set.
  Value runs;

  static Plan allocateFor(Emitter &e, Value members);

  /// On the host.
  void build(Emitter &e, Value members) const;
};

/// The slots that name each key. Keys go in blocks of `kRunLength`. A block has
/// a part for each of its keys, and last one for runs that are the whole block,
/// which take one entry each.
struct Reverse {
  static constexpr int64_t kWholePart = kRunLength, kParts = kRunBounds - 1;

  /// `[B,blocks,kRunBounds]`: where each part starts, and where the last ends.
  Value bounds;
  /// `[B,Lq*M]`, rising within a part.
  Value entries;

  struct Entry {
    Expr query, slot, part;

    Expr pack() const;
    static Entry unpack(Expr bits);
  };

  static Reverse allocateFor(Emitter &e, Value members, Expr numKeys);

  /// On the host.
  void build(Emitter &e, Value members) const;
};

/// The keys of one run of a list, as i32. One that is past the list's end, or
/// outside `[0,limit)`, is -1.
Exprs readRun(Value members, Expr batch, Expr query, Expr run, Expr limit);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_INDEXED_PLANS_H
