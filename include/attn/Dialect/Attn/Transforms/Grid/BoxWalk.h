//===- BoxWalk.h - The boxes that a box visits ------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_GRID_BOXWALK_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_GRID_BOXWALK_H

#include "attn/Dialect/Attn/Transforms/Grid/Box.h"

namespace mlir::attn {

/// What `visit` says of some queries, within the keys that there are. All are
/// i32.
struct Sight {
  /// Whether they see some of the keys `[first, first + count)`.
  Expr meets(Expr first, int64_t count) const {
    return max(begin, first) < min(end, first + count);
  }
  /// Whether some pair with those keys may be hidden.
  Expr isOnEdge(Expr first, int64_t count) const {
    return first < clearBegin || first + count > clearEnd;
  }

  Expr begin, end, clearBegin, clearEnd;
};

/// `arguments` are those of `visit`.
Sight look(OnlineOpInterface op, ArrayRef<Expr> arguments, Expr numKeys);
Sight look(OnlineOpInterface op, size_t axis, const Span &queries);

/// The boxes of keys that a box of queries visits. They start at the corner of
/// what it sees.
class BoxWalk {
public:
  BoxWalk() = default;
  BoxWalk(OnlineOpInterface op, const Box &queries, ArrayRef<int64_t> sides);

  /// May be 0. Even then step 0 may be taken, and has no real key.
  Expr getNumSteps() const { return odometer.getCount(); }
  Box at(Expr step) const;

  Expr isOnEdge(size_t axis, const Box &keys) const {
    return sights[axis].isOnEdge(keys.axes[axis].first, keys.axes[axis].side);
  }

private:
  SmallVector<Sight, kMaxGridAxes> sights;
  Box corner;
  Odometer odometer;
};

/// The inverse. Backward keeps sums for each box of queries, so those lie on a
/// lattice, and that of the keys is shifted to fit what they see. It is made on
/// the host.
class BoxVisitors {
public:
  BoxVisitors() = default;
  BoxVisitors(Emitter &e, OnlineOpInterface op, ArrayRef<int64_t> querySides,
              ArrayRef<int64_t> keySides);

  const Lattice &getQueries() const { return queries; }
  const Lattice &getKeys() const { return keys; }

  /// The boxes of queries that may see some of one box of keys.
  struct Range {
    Box keys;
    Exprs firsts;
    Odometer odometer;
  };
  Range find(const Box &box) const;

  /// Step 0 of an empty range has no real query, but the number of a box that
  /// exists.
  Box at(const Range &range, Expr step) const;

private:
  Lattice queries, keys;
  /// `[axes,spans of keys,2]`: the first span of queries, and how many.
  Value ranges;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_GRID_BOXWALK_H
