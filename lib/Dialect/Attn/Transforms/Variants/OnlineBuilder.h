//===- OnlineBuilder.h - Describing a variant -------------------*- C++ -*-===//
//
// A variant says which keys a query visits and how it scores them. It may say
// each several times: ranges intersect, masks are joined, and scores are
// applied in order.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_ONLINEBUILDER_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_ONLINEBUILDER_H

#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Support/Expr.h"

#include <functional>

namespace mlir::attn {

struct Query {
  Expr batch, head, query;
};

struct Pair {
  Expr batch, head, query, key;
};

/// The state of a softmax: `sum` is in units of `exp(max)`.
struct SoftmaxState {
  Expr max, sum;
};

class OnlineBuilder {
public:
  template <typename Op>
  OnlineBuilder(Emitter &e, Op op)
      : e(e), source(op), q(op.getQuery()), k(op.getKey()), v(op.getValue()),
        scale(op.getScale()) {}

  /// Query i sees only keys from `i + offset` on.
  void keysFrom(Expr offset) {
    lowest = lowest.exists() ? max(lowest, offset) : offset;
  }

  /// Query i sees only keys up to and including `i + offset`.
  void keysUpTo(Expr offset) {
    highest = highest.exists() ? min(highest, offset) : offset;
  }

  /// A mask of no known structure, evaluated for every pair.
  void mask(std::function<Expr(Pair)> isVisible) {
    masks.push_back(std::move(isVisible));
  }

  void score(std::function<Expr(Expr, Pair)> change) {
    scores.push_back(std::move(change));
  }

  void startFrom(std::function<SoftmaxState(Query)> state) {
    initial = std::move(state);
  }

  /// Walks the tiles of `tiles`, and asks each row whether it `wants` a tile,
  /// given the tile's maximum and the maximum before it.
  void walkAndVote(Value tiles, ArrayAttr tileSizes,
                   std::function<Expr(Expr, Expr)> wants) {
    table = tiles;
    tile = tileSizes;
    vote = std::move(wants);
  }

  OnlineOp build(ValueRange outputs);

private:
  void fill(Region &region, TypeRange arguments,
            function_ref<Exprs(ArrayRef<Expr>)> body);
  Exprs visit(Expr first, Expr last);
  Expr isVisible(Pair pair);

  Emitter &e;
  Operation *source;
  Value q, k, v, scale, table;
  ArrayAttr tile;
  Expr lowest, highest;
  SmallVector<std::function<Expr(Pair)>, 1> masks;
  SmallVector<std::function<Expr(Expr, Pair)>, 3> scores;
  std::function<SoftmaxState(Query)> initial;
  std::function<Expr(Expr, Expr)> vote;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_ONLINEBUILDER_H
