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

/// An end that nothing bounds does not exist.
Band OnlineBuilder::bandOf(Expr batch, Expr head) {
  if (!ofHead)
    return {lowest, highest};
  Band band = ofHead(batch, head);
  return {lowest.exists() ? max(band.first, lowest) : band.first,
          highest.exists() ? min(band.last, highest) : band.last};
}

/// Some query of the tile sees the first range, and all of them the second.
Exprs OnlineBuilder::visit(Band band, Expr first, Expr last) {
  auto from = [&](Expr query) {
    return band.first.exists() ? query + band.first : e.i32(0);
  };
  auto upTo = [&](Expr query) {
    return band.last.exists() ? query + band.last + 1 : e.i32(kMaxLength);
  };
  if (!masks.empty())
    return {from(first), upTo(last), e.i32(0), e.i32(0)};
  return {from(first), upTo(last), from(last), upTo(first)};
}

Expr OnlineBuilder::isVisible(Pair pair) {
  Expr visible = e.i1(true);
  Band band = bandOf(pair.batch, pair.head);
  if (band.first.exists())
    visible = visible && pair.key >= pair.query + band.first;
  if (band.last.exists())
    visible = visible && pair.key <= pair.query + band.last;
  for (const auto &mask : masks)
    visible = visible && mask(pair);
  return visible;
}

void OnlineBuilder::fillScore(Region &region, ArrayRef<Change> changes) {
  Type i32 = e.getI32Type();
  fill(region, {e.getF32Type(), i32, i32, i32, i32}, [&](ArrayRef<Expr> x) {
    Expr score = x[0];
    for (const Change &change : changes)
      score = change(score, {x[1], x[2], x[3], x[4]});
    return Exprs{score};
  });
}

void OnlineBuilder::fillShared(OnlineOpInterface op) {
  op->setDiscardableAttrs(source->getDiscardableAttrDictionary());
  Type i32 = e.getI32Type();
  bool banded = lowest.exists() || highest.exists() || ofHead;
  if (banded)
    fill(op.getVisit(), {i32, i32, i32, i32}, [&](ArrayRef<Expr> x) {
      return visit(bandOf(x[0], x[1]), x[2], x[3]);
    });
  if (!scores.empty())
    fillScore(op.getScore(), scores);
  if (banded || !masks.empty())
    fill(op.getMask(), {i32, i32, i32, i32}, [&](ArrayRef<Expr> x) {
      return Exprs{isVisible({x[0], x[1], x[2], x[3]})};
    });
  if (weight)
    fill(op.getWeight(), {i32, i32, i32, i32}, [&](ArrayRef<Expr> x) {
      return Exprs{weight({x[0], x[1], x[2], x[3]})};
    });
  if (initial)
    fill(op.getInitial(), {i32, i32, i32}, [&](ArrayRef<Expr> x) {
      SoftmaxState state = initial({x[0], x[1], x[2]});
      return Exprs{state.max, state.sum};
    });
}

SmallVector<Value> OnlineBuilder::build(ValueRange outputs) {
  auto op = OnlineOp::create(e, outputs.getTypes(), q, k, v, scale, argmax,
                             table, tile, /*origin=*/ValueRange(), outputs);
  fillShared(op);
  if (bound) {
    auto changes = scores;
    changes.back() = bound;
    fillScore(op.getBound(), changes);
  }
  if (voter)
    fill(op.getVote(), {e.getF32Type(), e.getF32Type()},
         [&](ArrayRef<Expr> x) { return Exprs{voter(x[0], x[1])}; });
  return op.getResults();
}

} // namespace mlir::attn
