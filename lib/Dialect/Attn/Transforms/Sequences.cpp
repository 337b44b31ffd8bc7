//===- Sequences.cpp - Packed sequences -----------------------------------===//

#include "attn/Dialect/Attn/Transforms/Sequences.h"

namespace mlir::attn {

Expr countSequences(Emitter &e, OnlineOpInterface op) {
  return e.dim(op.getOffsets().front(), 0) - 1;
}

std::pair<Expr, Expr> clampOffsets(Expr first, Expr next, Expr tokens) {
  Expr start = clamp(first, 0, tokens);
  return {start, clamp(next, start, tokens)};
}

/// `number` is from -1 to B.
static Sequence getSequence(OnlineOpInterface op, Expr number) {
  Emitter &e = number.getEmitter();
  Expr count = countSequences(e, op).toI32();
  Sequence sequence{number};
  for (TokenKind kind : {kQueries, kKeys}) {
    Expr tokens = countTokens(e, op, kind).toI32();
    auto offsetOf = [&](Expr n) {
      Expr offset = e.read(op.getOffsets()[kind], clamp(n, 0, count));
      return select(n < 0, 0, select(n > count, tokens, offset));
    };
    Expr first = offsetOf(number);
    std::tie(sequence.starts[kind], sequence.ends[kind]) =
        clampOffsets(first, offsetOf(number + 1), tokens);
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
