//===- OnlineBuilder.cpp - Describing a variant ---------------------------===//

#include "OnlineBuilder.h"

namespace mlir::attn {

void OnlineBuilder::fill(Region &region, TypeRange arguments,
                         function_ref<Exprs(ArrayRef<Expr>)> body) {
  OpBuilder::InsertionGuard guard(e);
  SmallVector<Location> locations(arguments.size(), e.getLoc());
  Block *block = e.createBlock(&region, {}, arguments, locations);
  YieldOp::create(e, toValues(body(e.all(block->getArguments()))));
}

/// Some query of the tile sees the first range, and all of them the second.
Exprs OnlineBuilder::visit(Expr first, Expr last) {
  auto from = [&](Expr query) {
    return lowest.exists() ? query + lowest : e.i32(0);
  };
  auto upTo = [&](Expr query) {
    return highest.exists() ? query + highest + 1 : e.i32(kMaxLength);
  };
  if (!masks.empty())
    return {from(first), upTo(last), e.i32(0), e.i32(0)};
  return {from(first), upTo(last), from(last), upTo(first)};
}

Expr OnlineBuilder::isVisible(Pair pair) {
  Expr visible = e.i1(true);
  if (lowest.exists())
    visible = visible && pair.key >= pair.query + lowest;
  if (highest.exists())
    visible = visible && pair.key <= pair.query + highest;
  for (const auto &mask : masks)
    visible = visible && mask(pair);
  return visible;
}

OnlineOp OnlineBuilder::build(ValueRange outputs) {
  auto op = OnlineOp::create(e, outputs.getTypes(), q, k, v, scale,
                             /*argmax=*/false, table, tile,
                             /*origin=*/ValueRange(), outputs);
  op->setDiscardableAttrs(source->getDiscardableAttrDictionary());

  Type i32 = e.getI32Type(), f32 = e.getF32Type();
  bool banded = lowest.exists() || highest.exists();
  if (banded)
    fill(op.getVisit(), {i32, i32, i32, i32},
         [&](ArrayRef<Expr> x) { return visit(x[2], x[3]); });
  if (!scores.empty())
    fill(op.getScore(), {f32, i32, i32, i32, i32}, [&](ArrayRef<Expr> x) {
      Expr score = x[0];
      for (const auto &change : scores)
        score = change(score, {x[1], x[2], x[3], x[4]});
      return Exprs{score};
    });
  if (banded || !masks.empty())
    fill(op.getMask(), {i32, i32, i32, i32}, [&](ArrayRef<Expr> x) {
      return Exprs{isVisible({x[0], x[1], x[2], x[3]})};
    });
  if (initial)
    fill(op.getInitial(), {i32, i32, i32}, [&](ArrayRef<Expr> x) {
      SoftmaxState state = initial({x[0], x[1], x[2]});
      return Exprs{state.max, state.sum};
    });
  if (vote)
    fill(op.getVote(), {f32, f32},
         [&](ArrayRef<Expr> x) { return Exprs{vote(x[0], x[1])}; });
  return op;
}

} // namespace mlir::attn
