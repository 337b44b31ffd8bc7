//===- Dense.cpp - attn.dense as attn.online ------------------------------===//

#include "OnlineBuilder.h"
#include "Variants.h"

namespace mlir::attn {

/// Reads a tensor that is `[H]` or `[B,H]`.
static Expr readPerHead(Emitter &e, Value values, Expr batch, Expr head) {
  if (cast<ShapedType>(values.getType()).getRank() == 1)
    return e.read(values, {head});
  return e.read(values, {batch, head});
}

/// A region's reads are clamped, which broadcasts an axis of size 1.
static Expr readPerPair(Emitter &e, Value values, Pair p) {
  return e.read(values, {p.batch, p.head, p.query, p.key});
}

SmallVector<Value> generalize(Emitter &e, DenseOp op) {
  OnlineBuilder online(e, op);

  // Query i stands at key i + shift.
  Expr shift = e.i32(0);
  if (op.getAlign() == Alignment::BottomRight)
    shift = (e.dim(op.getKey(), kToken) - e.dim(op.getQuery(), kToken)).toI32();

  // No query is further from a key than the longest length.
  auto width = [&](Value bound) {
    return clamp(e(bound), -kMaxLength, kMaxLength).toI32();
  };
  if (op.getCausal())
    online.keysUpTo(shift);
  if (op.getLeft())
    online.keysFrom(shift - width(op.getLeft()));
  if (op.getRight())
    online.keysUpTo(shift + width(op.getRight()));
  if (Value mask = op.getMask())
    online.mask([&e, mask](Pair p) { return readPerPair(e, mask, p); });

  if (op.getSoftcap()) {
    Expr cap = e(op.getSoftcap()), inverse = 1 / cap;
    online.score([=](Expr s, Pair) { return cap * tanh(s * inverse); });
  }
  if (Value bias = op.getBias())
    online.score([&e, bias](Expr s, Pair p) {
      return s + readPerPair(e, bias, p).toF32();
    });
  if (Value slopes = op.getSlopes())
    online.score([&e, slopes, shift](Expr s, Pair p) {
      Expr distance = abs((p.query + shift - p.key).toF32());
      return fma(-readPerHead(e, slopes, p.batch, p.head), distance, s);
    });

  // A sink is a key that every query has seen already, with a value of zero.
  if (Value sink = op.getSink())
    online.startFrom([&e, sink](Query at) {
      return SoftmaxState{readPerHead(e, sink, at.batch, at.head), e.f32(1)};
    });

  return online.build(op.getOutputs()).getResults();
}

} // namespace mlir::attn
