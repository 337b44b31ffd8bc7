//===- Sequences.h - Packed sequences ---------------------------*- C++ -*-===//
//
// The lowerings number packed tokens across all sequences, as the tensors do.
// Only regions see a token's place within its own.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_SEQUENCES_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_SEQUENCES_H

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Support/Expr.h"

namespace mlir::attn {

enum TokenKind : uint8_t { kQueries, kKeys };

/// All are i32. The tokens before the first offset are sequence -1, and those
/// after the last are sequence B.
struct Sequence {
  /// It does not for an op without offsets.
  bool exists() const { return number.exists(); }

  /// Counts the blocks of `size` tokens over all sequences, each of which
  /// starts a new one. That may leave a number unused after each.
  Expr getFirstBlock(TokenKind kind, int64_t size) const {
    return starts[kind] / size + number + 1;
  }

  Expr number = {};
  /// By TokenKind.
  std::array<Expr, 2> starts = {}, ends = {};
};

/// An index: the length of q or of k.
inline Expr countTokens(Emitter &e, OnlineOpInterface op, TokenKind kind) {
  return e.dim(kind == kKeys ? op.getKey() : op.getQuery(), kToken);
}

/// An index: B.
Expr countSequences(Emitter &e, OnlineOpInterface op);

/// For a region, whose reads are clamped. `tokens` counts those of all
/// sequences.
Expr getSequenceLength(Value offsets, Expr tokens, Expr number);

Sequence findSequenceOfToken(OnlineOpInterface op, TokenKind kind, Expr token);
Sequence findSequenceOfBlock(OnlineOpInterface op, TokenKind kind, Expr block,
                             int64_t size);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_SEQUENCES_H
