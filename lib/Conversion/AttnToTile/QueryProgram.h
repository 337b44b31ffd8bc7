//===- QueryProgram.h - What programs that own queries share ----*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_QUERYPROGRAM_H
#define ATTN_CONVERSION_ATTNTOTILE_QUERYPROGRAM_H

#include "Pairs.h"

#include <cmath>

namespace mlir::attn {

class QueryProgram {
public:
  QueryProgram(Emitter &e, const Operands &operands, const QueryItem &item)
      : e(e), operands(operands), scale(operands.scale),
        schedule(item.schedule), queries(item.queries), keyHead(item.keyHead),
        element(getElementTypeOrSelf(operands.q)),
        walk(e, operands.op, queries, schedule.keys, schedule.boxes.keys) {}

protected:
  tile::RegsType rowsOf(int64_t columns) const {
    return tile::RegsType::get(
        e.getContext(), schedule.queries, columns, e.getF32Type(),
        sharesRows() ? tile::Split::Columns : tile::Split::Rows);
  }

  /// Whether there are too few queries for each warpgroup to have its own.
  bool sharesRows() const {
    return schedule.queries < schedule.warpgroups * kGroupSide;
  }

  Place ofQueries() const { return Place::of(queries); }
  Place ofKeys(const KeyBlock &keys) const {
    return {queries.batch, keyHead, keys.first, keys.box, keys.runs};
  }

  /// The tile has at least `columns`.
  Value loadQueries(const Tokens &tokens, int64_t columns = 0) {
    Place at = ofQueries();
    if (repeatsQueries(operands.op))
      at.batch = at.batch % e.dim(tokens, kBatch).toI32();
    return tokens.load(at, schedule.queries,
                       std::max(channelsOf(tokens), columns),
                       schedule.queryStages);
  }

  Value loadKeys(const Tokens &tokens, const KeyBlock &keys,
                 int64_t columns = 0) {
    return tokens.load(ofKeys(keys), schedule.keys,
                       std::max(channelsOf(tokens), columns),
                       schedule.keyStages);
  }

  /// For a map whose rows are queries, and one whose columns are keys as well.
  Corner byQuery() const { return {queries.first, nullptr}; }
  Corner byPair(const KeyBlock &keys) const {
    return {queries.first, keys.first};
  }

  /// A loop over the blocks of keys. One step that sees nothing is cheaper than
  /// a way around the loop.
  Exprs forEachKeyBlock(ArrayRef<Expr> initial,
                        function_ref<Exprs(const KeyBlock &, Exprs)> step) {
    return e.loop(0, max(walk.getNumSteps(), 1), initial,
                  [&](Expr n, ArrayRef<Expr> state) {
                    return step(walk.at(n), Exprs(state));
                  });
  }

  Value hidePairs(Value products, const KeyBlock &keys) {
    return PairTile(operands, walk, relayCounts(keys), /*transposed=*/false)
        .hide(products);
  }

  /// The score of an element of what `hidePairs` gave.
  Expr scoreOf(const KeyBlock &keys, Element x) {
    return select(
        x[0] == -INFINITY, -INFINITY,
        walk.score(x[0] * scale.scale, walk.pairOf(keys, x.row, x.column)));
  }

  /// Runs `body` on the real rows of tiles of one column, with the row's token
  /// for its number.
  void forEachQuery(ValueRange inputs, function_ref<void(Element)> body) {
    forEach(e, inputs, byQuery(), [&](Element x) {
      e.when(queries.isReal(x.row),
             [&] { body({queries.box.tokenOf(x.row), x.column, x.inputs}); });
    });
  }

  Emitter &e;
  const Operands &operands;
  const SoftmaxScale &scale;
  const Tiling &schedule;
  QueryBlock queries;
  Expr keyHead;
  Type element;
  KeyWalk walk;

private:
  /// To find each page takes a step a hundred instructions, which only the
  /// producer needs. It tells the rest how many keys each run lacks, in a byte.
  KeyBlock relayCounts(KeyBlock keys) {
    if (keys.runs.size() < 2 || schedule.generation == Generation::Ampere)
      return keys;
    for (size_t first = 0; first < keys.runs.size(); first += 4) {
      auto runs = MutableArrayRef(keys.runs).drop_front(first).take_front(4);
      Expr word = e.i32(0);
      for (const KeyRun &run : llvm::reverse(runs))
        word = word << 8 || kRunKeys - run.count;
      word = e(tile::RelayOp::create(e, word.getType(), word));
      for (KeyRun &run : runs) {
        run.count = kRunKeys - (word && 255);
        word = word >> 8;
      }
    }
    return keys;
  }
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_QUERYPROGRAM_H
