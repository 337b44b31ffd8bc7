//===- Tokens.h - Loading and storing tiles of tokens -----------*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_TOKENS_H
#define ATTN_CONVERSION_ATTNTOTILE_TOKENS_H

#include "TileEmitter.h"
#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

namespace mlir::attn {

/// The first of some consecutive tokens, or a box of them.
struct Place {
  static Place of(const QueryBlock &block);

  Expr batch, head, first;
  Box box = {};
  /// If there are any, they take the place of `batch` and `first`.
  SmallVector<KeyRun, 1> runs = {};
};

/// An array `[B,H,L,D]` in a form that tile.load and tile.store take.
class Tokens {
public:
  Tokens() = default;
  /// On the host. `addressable` comes from the class of that name.
  Tokens(Emitter &e, OnlineOpInterface op, Value addressable);

  bool exists() const { return array != nullptr; }
  operator Value() const { return array; }

  Value load(const Place &at, int64_t rows, int64_t columns,
             int64_t stages) const;
  /// Of an array `[B,H,D,L]`: a tile whose columns are the tokens.
  Value loadTransposed(const Place &at, int64_t rows, int64_t columns,
                       int64_t stages) const;
  /// Rounds `value` first.
  void store(Value value, const Place &at, bool staged = false) const;

private:
  SmallVector<Value> indicesOf(const Place &at) const;

  Value array;
  /// On a grid this is `[heads,*grid,D]`, since a copy engine takes only five
  /// axes. A batch and a head each lie some steps along the first.
  Value view;
  Expr perBatch, perHead;
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_TOKENS_H
