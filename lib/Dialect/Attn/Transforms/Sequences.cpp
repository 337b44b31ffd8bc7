//===- Sequences.cpp - Packed sequences -----------------------------------===//

#include "attn/Dialect/Attn/Transforms/Sequences.h"

namespace mlir::attn {

Expr countSequences(Emitter &e, OnlineOpInterface op) {
  return e.dim(op.getOffsets().front(), 0) - 1;
}

static Expr readOffset(Value offsets, Expr tokens, Expr number) {
  return clamp(number.getEmitter().read(offsets, number), 0, tokens);
}

Expr getSequenceLength(Value offsets, Expr tokens, Expr number) {
  Expr start = readOffset(offsets, tokens, number);
  return max(readOffset(offsets, tokens, number + 1) - start, 0);
}

/// Where a sequence starts, for a number from -1 to B + 1.
static Expr startOf(OnlineOpInterface op, TokenKind kind, Expr number) {
  Emitter &e = number.getEmitter();
  Expr count = countSequences(e, op).toI32();
  Expr tokens = countTokens(e, op, kind).toI32();
  Expr offset =
      readOffset(op.getOffsets()[kind], tokens, clamp(number, 0, count));
  return select(number < 0, 0, select(number > count, tokens, offset));
}

static Sequence getSequence(OnlineOpInterface op, Expr number) {
  Sequence sequence{number};
  for (TokenKind kind : {kQueries, kKeys}) {
    sequence.starts[kind] = startOf(op, kind, number);
    sequence.ends[kind] =
        max(startOf(op, kind, number + 1), sequence.starts[kind]);
  }
  return sequence;
}

/// The last sequence whose `first` is at most `target`.
static Sequence search(OnlineOpInterface op, Expr target,
                       function_ref<Expr(const Sequence &)> first) {
  Emitter &e = target.getEmitter();
  Expr count = countSequences(e, op).toI32();
  Expr bits = bitLength((count + 1).to(e.getI64Type())).toI32();
  return getSequence(
      op, e.loop(0, bits, e.i32(-1), [&](Expr n, ArrayRef<Expr> soFar) {
        Expr next = min(soFar[0] + (1 << (bits - 1 - n)), count);
        return Exprs{
            select(first(getSequence(op, next)) <= target, next, soFar[0])};
      })[0]);
}

Sequence findSequenceOfToken(OnlineOpInterface op, TokenKind kind, Expr token) {
  return search(op, token, [&](const Sequence &x) { return x.starts[kind]; });
}

Sequence findSequenceOfBlock(OnlineOpInterface op, TokenKind kind, Expr block,
                             int64_t size) {
  return search(op, block,
                [&](const Sequence &x) { return x.getFirstBlock(kind, size); });
}

} // namespace mlir::attn
