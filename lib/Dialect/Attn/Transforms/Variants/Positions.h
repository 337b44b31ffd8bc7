//===- Positions.h - Where queries stand among the keys ---------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_POSITIONS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_POSITIONS_H

#include "OnlineBuilder.h"

namespace mlir::attn {

/// Query i stands at key i + shift.
template <typename Op>
Expr getShift(Emitter &e, Op op) {
  if (op.getAlign() != Alignment::BottomRight)
    return e.i32(0);
  return (e.dim(op.getKey(), kToken) - e.dim(op.getQuery(), kToken)).toI32();
}

/// Reads a tensor that is `[H]` or `[B,H]`.
inline Expr readPerHead(Emitter &e, Value values, Expr batch, Expr head) {
  if (cast<ShapedType>(values.getType()).getRank() == 1)
    return e.read(values, {head});
  return e.read(values, {batch, head});
}

/// A sink is a key that every query has seen already, with a value of zero.
inline void addSink(OnlineBuilder &online, Value sink) {
  online.startFrom([=](Query at) {
    Emitter &e = at.head.getEmitter();
    return SoftmaxState{readPerHead(e, sink, at.batch, at.head), e.f32(1)};
  });
}

/// A score falls by its head's slope for each key of distance.
inline void addSlopes(OnlineBuilder &online, Value slopes,
                      const std::function<Expr(Expr)> &shiftOf) {
  online.score([=](Expr s, const Pair &p) {
    Expr distance = abs((p.query + shiftOf(p.batch) - p.key).toF32());
    return fma(-readPerHead(s.getEmitter(), slopes, p.batch, p.head), distance,
               s);
  });
}

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_POSITIONS_H
