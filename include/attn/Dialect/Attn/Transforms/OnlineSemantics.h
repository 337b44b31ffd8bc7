//===- OnlineSemantics.h - What attn.online means ---------------*- C++ -*-===//
//
// Every lowering of attn.online asks the same questions: which keys come next,
// do they need a mask, what is this pair's score. They are answered here, once.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_ONLINESEMANTICS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_ONLINESEMANTICS_H

#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Support/Expr.h"

namespace mlir::attn {

/// Where an op lies in the op that it is a tile of. All are indices.
struct Origin {
  Expr batch, head, query;
  /// Query heads for each key head; at least 1.
  Expr group;
};

Origin getOrigin(Emitter &e, OnlineOpInterface op);

Expr getDefaultScale(Emitter &e, Value query);

/// The op's scale, or its default.
Expr getScale(Emitter &e, OnlineOpInterface op);

/// Clones a region of attn.online at the insertion point, with its reads
/// clamped, and returns what it yields.
Exprs inlineRegion(Emitter &e, Region &region, ArrayRef<Expr> arguments);

/// Likewise, and records the copy of each value.
Exprs inlineRegion(Emitter &e, Region &region, ArrayRef<Expr> arguments,
                   IRMapping &copies);

/// The values of `region` that depend on `sources`, and those.
SetVector<Value> findDependents(Region &region, ValueRange sources);

/// All are i32.
struct Pair {
  Expr batch, head, query, key;
};

/// A key and its score. Argmax starts from minus infinity and -1.
struct Candidate {
  Expr score, key;
};

/// The one that argmax prefers.
Candidate better(Candidate challenger, Candidate holder);

/// Consecutive queries of one head, within one row of the table. All are i32.
struct QueryBlock {
  /// As regions see them; `last` is inclusive.
  Expr batch, head, first, last;
  /// The block's row in the op's own table and votes; empty without a table.
  Exprs tableRow;
};

/// One step of a walk. Without a table, only `first` exists.
struct KeyBlock {
  /// The first key. A step that names nothing lies past the last key.
  Expr first;
  /// The table's tile, whether there is such a tile, and whether this is the
  /// last block of it.
  Expr tile, isInRange, closesTile;
};

/// The blocks of keys that a block of queries visits, in order.
class KeyWalk {
public:
  /// With a table, `blockKeys` must divide its tile.
  KeyWalk(Emitter &e, OnlineOpInterface op, QueryBlock queries,
          int64_t blockKeys);

  /// May be 0. Even then step 0 may be taken, and names nothing.
  Expr getNumSteps() const { return numSteps; }
  KeyBlock at(Expr step);

  /// Whether `visit` lets the queries see some of the keys [first, first +
  /// count).
  Expr meets(Expr first, int64_t count) const {
    return max(begin, first) < min(end, first + count);
  }

  Expr isReal(Expr key) const { return key < numKeys; }

  /// Whether some key of the block is not real.
  Expr isRagged(const KeyBlock &block) const {
    return block.first + blockKeys > numKeys;
  }

  /// Whether the block is ragged, or some pair of it may be hidden.
  Expr needsMask(const KeyBlock &block);

  /// These inline their region, or give what its absence means.
  Expr score(Expr scaledProduct, Expr query, Expr key);
  Expr isVisible(Expr query, Expr key);
  Expr weight(Expr query, Expr key);
  std::pair<Expr, Expr> initialMaxAndSum(Expr query);

  const QueryBlock &getQueries() const { return queries; }

  /// Records the vote of one row, if it is real, on the tile that `block`
  /// closes.
  void vote(const KeyBlock &block, Expr isRealRow, Expr tileMax,
            Expr maxBefore);

private:
  Expr readTable(Expr column);

  Emitter &e;
  OnlineOpInterface op;
  QueryBlock queries;
  int64_t blockKeys, blocksPerTile;
  Expr numKeys, nowhere, numSteps, begin, end, clearBegin, clearEnd;
  /// For argmax, the step of a plain walk that meets the diagonal.
  Expr diagonal;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_ONLINESEMANTICS_H
