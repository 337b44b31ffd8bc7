//===- Blocks.h - The blocks that cover a head's tokens ---------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_BLOCKS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_BLOCKS_H

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

namespace mlir::attn {

/// Numbers the blocks of an op's queries, or of its keys: consecutive ones,
/// those of each packed sequence, or boxes.
class Blocks {
public:
  Blocks() = default;
  /// On the host. On a grid, they are the `boxes`.
  Blocks(Emitter &e, OnlineOpInterface op, TokenKind kind, int64_t size,
         Lattice boxes = {});

  /// An index.
  Expr getCount() const { return count; }
  int64_t getSize() const { return size; }

  /// Whether block n is simply the tokens from `n * size` on.
  bool isRegular() const { return !lattice.exists() && !sequences; }

  /// One of packed sequences may be empty.
  QueryBlock at(Expr batch, Expr head, Expr number) const;

  /// That of an empty block is some other's, or unused.
  Expr numberOf(const QueryBlock &block) const;

private:
  TokenKind kind = kQueries;
  int64_t size = 1;
  Expr count, numTokens, rowTokens;
  Lattice lattice;
  /// i32 `[blocks,5]`: a Sequence for each.
  Value sequences;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_BLOCKS_H
