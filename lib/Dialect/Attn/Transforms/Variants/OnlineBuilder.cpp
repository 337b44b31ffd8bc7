//===- OnlineBuilder.cpp - Describing a variant ---------------------------===//

#include "OnlineBuilder.h"

namespace mlir::attn {

/// An end that nothing bounds does not exist.
Band OnlineBuilder::bandOf(Expr batch, Expr head) {
  Band limits{lowest, highest};
  for (Expr *limit : {&limits.first, &limits.last})
    if (shift && limit->exists())
      *limit = *limit + shift(batch);
  if (!ofHead)
    return limits;
  Band band = ofHead(batch, head);
  return {lowest.exists() ? max(band.first, limits.first) : band.first,
          highest.exists() ? min(band.last, limits.last) : band.last};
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

Expr OnlineBuilder::isVisible(const Pair &pair) {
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

void OnlineBuilder::fillWindows(OnlineOpInterface op) {
  // The axis is a constant wherever the region is inlined.
  auto windowAt = [&](ArrayRef<Expr> x, Expr query) {
    Window chosen = windowOf(0, x[1], query);
    for (size_t axis : llvm::seq<size_t>(1, grid.size())) {
      Window window = windowOf(axis, x[1], query);
      Expr isThis = x[0] == static_cast<int64_t>(axis);
      chosen = {select(isThis, window.begin, chosen.begin),
                select(isThis, window.end, chosen.end)};
    }
    return chosen;
  };
  SmallVector<Type> four(4, e.getI32Type());
  fillRegion(e, op.getVisit(), four, [&](ArrayRef<Expr> x) {
    Window first = windowAt(x, x[2]), last = windowAt(x, x[3]);
    return Exprs{first.begin, last.end, last.begin, first.end};
  });
  fillRegion(e, op.getMask(), four, [&](ArrayRef<Expr> x) {
    Window window = windowAt(x, x[2]);
    return Exprs{x[3] >= window.begin && x[3] < window.end};
  });
}

void OnlineBuilder::fillForPair(
    Region &region, TypeRange leading,
    function_ref<Expr(ArrayRef<Expr>, const Pair &)> body) {
  SmallVector<Type> types(leading);
  types.append(4 + 2 * grid.size(), e.getI32Type());
  fillRegion(e, region, types, [&](ArrayRef<Expr> x) {
    return Exprs{body(x, Pair::fromArguments(x.drop_front(leading.size())))};
  });
}

void OnlineBuilder::fillScore(Region &region, ArrayRef<Change> changes) {
  fillForPair(region, e.getF32Type(), [&](ArrayRef<Expr> x, const Pair &pair) {
    Expr score = x[0];
    for (const Change &change : changes)
      score = change(score, pair);
    return score;
  });
}

void OnlineBuilder::fillShared(OnlineOpInterface op) {
  op->setDiscardableAttrs(source->getDiscardableAttrDictionary());
  Type i32 = e.getI32Type();
  if (windowOf)
    fillWindows(op);
  bool banded = lowest.exists() || highest.exists() || ofHead;
  if (banded)
    fillRegion(e, op.getVisit(), {i32, i32, i32, i32}, [&](ArrayRef<Expr> x) {
      return visit(bandOf(x[0], x[1]), x[2], x[3]);
    });
  if (!scores.empty())
    fillScore(op.getScore(), scores);
  if (banded || !masks.empty())
    fillRegion(e, op.getMask(), {i32, i32, i32, i32}, [&](ArrayRef<Expr> x) {
      return Exprs{isVisible({x[0], x[1], x[2], x[3]})};
    });
  if (weight)
    fillForPair(op.getWeight(), {},
                [&](ArrayRef<Expr>, const Pair &pair) { return weight(pair); });
  if (initial)
    fillRegion(e, op.getInitial(), {i32, i32, i32}, [&](ArrayRef<Expr> x) {
      SoftmaxState state = initial({x[0], x[1], x[2]});
      return Exprs{state.max, state.sum};
    });
}

SmallVector<Value> OnlineBuilder::build(ValueRange outputs) {
  auto op = OnlineOp::create(
      e, outputs.getTypes(), q, k, v, scale, argmax, table, tile, grid,
      dilation, offsets, cache.capacity, cache.paged, cache.transposedValues,
      splits, stores, /*origin=*/ValueRange(), outputs);
  fillShared(op);
  if (bound) {
    auto changes = scores;
    changes.back() = bound;
    fillScore(op.getBound(), changes);
  }
  Type i32 = e.getI32Type();
  if (ceiling)
    fillRegion(e, op.getCeiling(), {e.getF32Type(), i32, i32, i32, i32, i32},
               [&](ArrayRef<Expr> x) {
                 return Exprs{ceiling(x[0], {x[1], x[2], x[3], x[4], x[5]})};
               });
  if (address)
    fillRegion(e, op.getAddress(), {i32, i32}, [&](ArrayRef<Expr> x) {
      KeyRun run = address(x[0], x[1]);
      return Exprs{run.batch, run.row, run.count};
    });
  if (output) {
    SmallVector<Type> types(4, i32);
    types.append(outputWidth, e.getF32Type());
    fillRegion(e, op.getOutput(), types,
               [&](ArrayRef<Expr> x) { return output(x.drop_front(4)); });
  }
  if (voter)
    fillRegion(e, op.getVote(), {e.getF32Type(), e.getF32Type()},
               [&](ArrayRef<Expr> x) { return Exprs{voter(x[0], x[1])}; });
  return op.getResults();
}

} // namespace mlir::attn
