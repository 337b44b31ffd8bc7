//===- OnlineSemantics.h - What attn.online means ---------------*- C++ -*-===//
//
// Every lowering of attn.online asks the same questions: which keys come next,
// do they need a mask, what is this pair's score. They are answered here, once.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_ONLINESEMANTICS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_ONLINESEMANTICS_H

#include "attn/Dialect/Attn/Transforms/Grid/BoxWalk.h"
#include "attn/Dialect/Attn/Transforms/Sequences.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

/// An index: the query heads for each key head. It is 0 if q has no head.
Expr getGroupSize(Emitter &e, Value query, Value key);

/// Where an op lies in the op that it is a tile of. All are indices.
struct Origin {
  Expr batch, head, query;
  /// Query heads for each key head; at least 1.
  Expr group;
};

Origin getOrigin(Emitter &e, OnlineOpInterface op);

/// Whether any consecutive queries make a block.
inline bool hasRegularBlocks(OnlineOpInterface op) {
  return op.getGrid().empty() && op.getOffsets().empty();
}

/// Whether an entry of the table may say that its tile needs no mask.
inline bool marksTiles(OnlineOpInterface op) {
  return op.getTable() && !op.getMask().empty() && op.getVisit().empty();
}

/// Whether out may have more batches than q, which they then take in turn.
inline bool repeatsQueries(OnlineOpInterface op) {
  auto forward = dyn_cast<OnlineOp>(*op);
  return forward && !forward.getAddress().empty() && !forward.getSplits() &&
         getElementTypeOrSelf(forward.getOut()).isF32();
}

/// An array whose first axes are the op's batches, heads and queries.
inline Value getRows(OnlineOpInterface op) {
  return repeatsQueries(op) ? cast<OnlineOp>(op).getOut() : op.getQuery();
}

/// The scale of any op on q, k and v, or its default.
template <typename Op>
Expr getScale(Emitter &e, Op op) {
  if (op.getScale())
    return e(op.getScale());
  return 1 / sqrt(e.dim(op.getQuery(), kChannel).toF32());
}

/// Gives an empty region a block, which yields what `body` returns.
void fillRegion(Emitter &e, Region &region, TypeRange arguments,
                function_ref<Exprs(ArrayRef<Expr>)> body);

/// Clones a region of attn.online at the insertion point, with its reads
/// clamped, and returns what it yields.
Exprs inlineRegion(Emitter &e, Region &region, ArrayRef<Expr> arguments);

/// Likewise, and records the copy of each value.
Exprs inlineRegion(Emitter &e, Region &region, ArrayRef<Expr> arguments,
                   IRMapping &copies);

/// What to store for the normalised element at a place of out: a value for each
/// array.
Exprs finishElement(OnlineOp op, ArrayRef<Expr> place, Expr element);

/// The values of `region` that depend on `sources`, and those.
SetVector<Value> findDependents(Region &region, ValueRange sources);

/// All are i32.
struct Pair {
  /// Those of `weight`, and of `score` after the product.
  static Pair fromArguments(ArrayRef<Expr> arguments);
  Exprs getArguments(ArrayRef<Expr> leading = {}) const;

  Expr batch, head, query, key;
  /// On a grid.
  Exprs queryPlace = {}, keyPlace = {};
  Sequence sequence = {};
};

/// A key and its score. Argmax starts from minus infinity and -1.
struct Candidate {
  Expr score, key;
};

/// The one that argmax prefers.
Candidate better(Candidate challenger, Candidate holder);

/// Consecutive queries of one head, within one row of the table. All are i32.
/// On a grid, the queries and keys of a block are the rows of its box.
struct QueryBlock {
  static QueryBlock ofBox(Expr batch, Expr head, const Box &box);

  Expr isReal(Expr query) const { return query <= last && box.isReal(query); }

  /// As regions see them; `last` is inclusive.
  Expr batch, head, first, last;
  /// The block's row in the op's own table and votes; empty without a table.
  Exprs tableRow;
  Box box = {};
  Sequence sequence = {};
  /// In a walk over queries, as for a KeyBlock.
  Expr isMarked = {};
  /// If several items share a block's steps: which this is, and how many.
  Expr share = {}, shares = {};
};

/// Where some consecutive tokens are stored, and how many of them are real.
struct KeyRun {
  Expr batch, row, count;
};

/// One step of a walk. Without a table, there is no tile.
struct KeyBlock {
  /// The first key. A step that names nothing lies past the last key.
  Expr first;
  /// The table's tile, whether there is such a tile, and whether this is the
  /// last block of it.
  Expr tile, isInRange, closesTile;
  Box box = {};
  /// Equal parts of the block, unless it lies at `first` and its tensor ends
  /// with its keys.
  SmallVector<KeyRun, 1> runs = {};
  /// If the op marks tiles: whether this one needs no mask.
  Expr isMarked = {};
};

/// The blocks of keys that a block of queries visits, in order.
class KeyWalk {
public:
  /// With a table, `blockKeys` must divide its tile. On a grid, they form a
  /// box of `sides`.
  KeyWalk(Emitter &e, OnlineOpInterface op, QueryBlock queries,
          int64_t blockKeys, ArrayRef<int64_t> sides = {});

  /// May be 0. Even then step 0 may be taken, and names nothing.
  Expr getNumSteps() const { return numSteps; }
  KeyBlock at(Expr step);

  /// Not for a grid.
  const Sight &getSight() const { return sight; }

  /// The block's keys up to this one are real, or on a grid may be.
  Expr getLastOf(const KeyBlock &block) const;
  Expr isReal(const KeyBlock &block, Expr key) const;

  /// Whether some key of the block is not real.
  Expr isRagged(const KeyBlock &block) const;

  /// The mask has a part for each axis of a grid, and otherwise one.
  size_t getNumMasks() const {
    return std::max<size_t>(queries.box.axes.size(), 1);
  }
  /// Whether that part may hide some pair of the block.
  Expr needsMask(const KeyBlock &block, size_t part) const;
  /// Whether any part may, or the block is ragged.
  Expr needsMask(const KeyBlock &block) const;

  Pair pairOf(const KeyBlock &block, Expr query, Expr key) const {
    return {queries.batch,
            queries.head,
            queries.box.tokenOf(query),
            block.box.tokenOf(key),
            queries.box.placeOf(query),
            block.box.placeOf(key),
            queries.sequence};
  }

  /// These inline their region, or give what its absence means.
  Expr score(Expr scaledProduct, const Pair &pair);
  Expr isVisible(const Pair &pair, size_t part);
  Expr isVisible(const Pair &pair);
  Expr weight(const Pair &pair);
  std::pair<Expr, Expr> initialMaxAndSum(Expr query);

  const QueryBlock &getQueries() const { return queries; }

  /// Records the vote of one row, if it is real, on the tile that `block`
  /// closes.
  void vote(const KeyBlock &block, Expr isRealRow, Expr tileMax,
            Expr maxBefore);

private:
  Expr readTable(Expr column);
  void lookInSequence();
  /// Evaluates `address`, for at most `most` keys.
  KeyRun locate(Expr key, Expr most);
  SmallVector<KeyRun, 1> runsFrom(Expr first);

  Emitter &e;
  OnlineOpInterface op;
  QueryBlock queries;
  int64_t blockKeys, blocksPerTile;
  Expr numKeys, nowhere, numSteps, begin;
  Sight sight;
  BoxWalk boxes;
  bool paged = false;
  /// Where key 0 lies, if the keys are one run.
  std::optional<KeyRun> storage;
  /// For argmax, the step of a plain walk that meets the diagonal.
  Expr diagonal;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_ONLINESEMANTICS_H
