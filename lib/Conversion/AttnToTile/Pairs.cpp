//===- Pairs.cpp - Work on a tile of pairs, either way round --------------===//

#include "Pairs.h"

#include <cmath>

namespace mlir::attn {

SoftmaxScale::SoftmaxScale(Emitter &e, OnlineOpInterface op, bool folded)
    : folded(folded), scale(getScale(e, op)),
      before(select(scale > 0, 1, scale)), after(select(scale > 0, scale, 1)) {}

PairTile::PairTile(const Operands &operands, KeyWalk &walk,
                   const KeyBlock &keys, bool transposed)
    : e(keys.first.getEmitter()), op(operands.op), scale(operands.scale),
      walk(walk), keys(keys), transposed(transposed) {}

Corner PairTile::getCorner() const {
  Value query = walk.getQueries().first;
  return transposed ? Corner{keys.first, query} : Corner{query, keys.first};
}

std::pair<Expr, Expr> PairTile::sidesOf(Element x) const {
  return transposed ? std::pair(x.column, x.row) : std::pair(x.row, x.column);
}

Pair PairTile::pairOf(Element x) const {
  auto [query, key] = sidesOf(x);
  return walk.pairOf(keys, query, key);
}

Value PairTile::hide(Value products) {
  // Rows past the end are never stored, but columns are summed over. And a key
  // that is not real must not reach dq.
  const QueryBlock &queries = walk.getQueries();
  Expr isShort = e.i1(false);
  if (transposed)
    isShort = queries.box.exists()
                  ? queries.box.isRagged()
                  : queries.last - queries.first + 1 <
                        cast<tile::RegsType>(products.getType()).getColumns();
  auto isReal = [&](Element x) {
    auto [query, key] = sidesOf(x);
    return transposed ? walk.isReal(keys, key) && queries.isReal(query)
                      : walk.isReal(keys, key);
  };

  // Most steps branch once, past all maps, and an edge seldom needs the first.
  Expr unusual = scale.folded ? scale.before != 1 || isShort : isShort;
  return changeIf(walk.needsMask(keys) || unusual, products, [&] {
    Value real = changeIf(walk.isRagged(keys) || unusual, products, [&] {
      return map(e, products, getCorner(), [&](Element x) {
        return select(isReal(x), scale.folded ? x[0] * scale.before : x[0],
                      -INFINITY);
      });
    });
    return op.getMask().empty() ? real : applyMasks(real);
  });
}

Value PairTile::applyMasks(Value products) {
  size_t parts = walk.getNumMasks();
  for (size_t part : llvm::seq(parts)) {
    auto masked = [&] {
      return map(e, products, getCorner(), [&](Element x) {
        return select(walk.isVisible(pairOf(x), part), x[0], -INFINITY);
      });
    };
    products = parts == 1
                   ? masked()
                   : changeIf(walk.needsMask(keys, part), products, masked);
  }
  return products;
}

PairTile::Gradients PairTile::differentiate(BackwardRule &rule, Value products,
                                            Value dots, ValueRange statistics,
                                            function_ref<void(Value)> early) {
  auto with = [&](ValueRange tiles) {
    return llvm::to_vector(llvm::concat<Value>(tiles, statistics));
  };
  // With no region between, the softmax rule is two instructions for each
  // product.
  if (scale.folded) {
    Value weights = map(e, with(products), [&](Element x) {
      return fastExp2(
          fma(x[0], scale.after * llvm::numbers::log2e, -x[1 + kShift]));
    });
    if (early)
      early(weights);
    return {weights,
            map(e, with({weights, dots}),
                [](Element x) { return x[0] * (x[1] - x[2 + kDelta]); }),
            {}};
  }
  // One map, so that nothing a region computes is held between two.
  ValueRange tiles =
      mapAll(e, cast<tile::RegsType>(products.getType()),
             with({products, dots}), getCorner(), [&](Element x) {
               PairGradient gradient = rule.differentiate(
                   pairOf(x), x[0] * scale.scale, x[0] == -INFINITY, x[1],
                   x.inputs.drop_front(2));
               Exprs all{gradient.weight, gradient.product};
               all.append(gradient.reads);
               return all;
             });
  return {tiles[0], tiles[1], tiles.drop_front(2)};
}

void PairTile::offerReads(BackwardRule &rule, Sweep sweep, Value products,
                          ValueRange terms) {
  for (auto [n, term] : llvm::enumerate(terms)) {
    const Read &read = rule.reads.getPairReads()[n];
    if (rule.reads.takesPairs(read, sweep))
      forEach(e, {products, term}, getCorner(), [&](Element x) {
        auto [query, key] = sidesOf(x);
        Expr isReal = walk.getQueries().isReal(query) && walk.isReal(keys, key);
        rule.reads.offerPair(sweep, read, x[0] * scale.scale, pairOf(x),
                             select(isReal, x[1], 0));
      });
  }
}

} // namespace mlir::attn
