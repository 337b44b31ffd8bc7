//===- Frame.h - Between a front end's axes and ours ------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_FRAME_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_FRAME_H

#include "Formula.h"
#include "attn/Support/Expr.h"

namespace mlir::attn::raising {

/// The tensors of one attention, as the front end has them.
struct Tensors {
  Placed q, k, v, out;
};

/// Indices into our arrays. One that is not needed may be missing.
struct Point {
  Expr batch, head, query, key, channel;
};

/// Sees the batch axes of q as B and H: the last is H.
class Frame {
public:
  Frame(Emitter &e, const Tensors &tensors);

  /// q, k and v in four axes. They are copied only if no reshape serves.
  std::array<Value, 3> getTokens();
  Value getEmptyOut(Type element);
  /// Our `out`, with the type and axes of the front end's.
  Value restore(Value out);

  /// Whether `placed` can be `[B,H,Lq,Lk]`, with 1 where it is broadcast.
  bool fitsPairs(const Placed &placed) const;
  Value getPairs(const Placed &placed);

  /// `product` is the value of the formula `whose`.
  Expr emit(const Formula &formula, const Point &at = {},
            const Formula *whose = nullptr, Expr product = {});

private:
  Expr sizeOf(const Batch &of, unsigned place);
  Expr sizeOf(const Placed &placed, Role role);
  Exprs indicesOf(const Placed &placed, const Point &at);
  /// How many heads share each of its own, or 0 if they do not share evenly.
  int64_t groupOf(const Placed &placed) const;
  Value getTokens(const Placed &placed, Role role, Expr length, int64_t group);

  Emitter &e;
  Tensors tensors;
  Batch batch;
  Expr batches, heads;
};

} // namespace mlir::attn::raising

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_FRAME_H
