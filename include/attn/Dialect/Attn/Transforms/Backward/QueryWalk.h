//===- QueryWalk.h - The queries that visit a block of keys -----*- C++ -*-===//
//
// The inverse of a KeyWalk. No variant states it: a small kernel evaluates
// `visit` for every block of queries, or transposes the table.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_QUERYWALK_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_QUERYWALK_H

#include "attn/Dialect/Attn/Transforms/Blocks.h"
#include "attn/Dialect/Attn/Transforms/Grid/Shapes.h"

namespace mlir::attn {

/// Which blocks of queries visit each block of keys. It is made on the host.
class Visitors {
public:
  /// With a table, both sizes must divide its tile.
  Visitors(Emitter &e, OnlineBackwardOp op, int64_t blockQueries,
           int64_t blockKeys, const BoxShapes &shapes);

  /// Whether a block of queries wants some of `count` keys from `first` on.
  using Wanted =
      function_ref<Expr(const QueryBlock &, Expr first, int64_t count)>;

  /// Before any walk. `wanted` narrows the ranges that follow from a `visit`.
  void list(Wanted wanted = nullptr);

  const Blocks &getQueries() const { return queries; }
  const Blocks &getKeys() const { return keys; }

private:
  friend class QueryWalk;

  void findRanges(ArrayRef<Expr> rows, Wanted wanted);
  void transposeTable(ArrayRef<Expr> rows);
  /// The blocks of queries that there are for some keys.
  Expr countBlocks(const QueryBlock &own) const;
  /// Block `part` of the row that `entry` names.
  QueryBlock blockOf(const QueryBlock &own, Expr entry, int64_t blocksPerRow,
                     Expr part) const;

  Emitter &e;
  OnlineBackwardOp op;
  /// A row of `lists` serves `rowKeys` keys.
  int64_t blockQueries, rowKeys;
  /// All i32. `group` is 0 if there are no heads.
  Expr numQueries, group;
  Divisor byGroup;
  /// With a table, a count and that many entries. With only a `visit`, the
  /// first entry and a count. An entry is `row * group + head in the group`,
  /// where a row is one of the table, or a block. It keeps the table's mark.
  Value lists;
  BoxVisitors boxes;
  Blocks queries, keys, keyRows;
};

/// The blocks of queries that may see some of `keys`, over all heads of their
/// group. The head of `keys` is a key head. Only a regular walk without a table
/// may be shared.
class QueryWalk {
public:
  QueryWalk(const Visitors &visitors, QueryBlock owner);

  const QueryBlock &getKeys() const { return keys; }

  /// May be 0. Even then step 0 may be taken. A step that names nothing lies
  /// past the last query, in a head that exists.
  Expr getNumSteps() const { return numSteps; }
  QueryBlock at(Expr step);

  /// Among the blocks of a head. One that names nothing has that of another.
  Expr numberOf(const QueryBlock &block) const {
    return visitors.queries.numberOf(block);
  }

private:
  Expr readList(Expr column) const;

  const Visitors &visitors;
  QueryBlock keys;
  OnlineBackwardOp op;
  int64_t blocksPerRow = 1;
  Expr numSteps, firstEntry, stride;
  BoxVisitors::Range range;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_QUERYWALK_H
