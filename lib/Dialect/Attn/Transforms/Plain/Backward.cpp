//===- Backward.cpp - attn.online_backward as loops -----------------------===//
//
// One sweep has keys for lanes, and gives dk and dv. The other has queries, and
// gives dq. No two blocks write the same element of those.
//
//===----------------------------------------------------------------------===//

#include "Plain.h"
#include "attn/Dialect/Attn/Transforms/Backward/QueryWalk.h"
#include "attn/Dialect/Attn/Transforms/Backward/Rules.h"

#include <cmath>

namespace mlir::attn {
namespace {

/// Consecutive tokens of one head; `last` is inclusive. All are i32.
struct Run {
  Expr batch, head, first, last;
};

/// The tensors of one side: their products with the other's are s and dp.
struct Side {
  Value scoring, weighing;
};

class Backward : Lanes {
public:
  Backward(OnlineBackwardOp op, ArrayRef<Read> reads, int64_t lanes,
           int64_t others)
      : Lanes(op, lanes), op(op), others(others), rule(e, op, reads, {}),
        scale(getScale(e, op)), group(getOrigin(e, op).group.toI32()),
        queries{op.getQuery(), op.getOutGrad()},
        keys{op.getKey(), op.getValue()} {}

  void build() {
    if (op.getArgmax())
      forEachBlock(queries, [&] { findStatistics(); });
    Visitors visitors(e, op, others, lanes);
    forEachBlock(keys, [&] { sweepQueries(visitors); });
    rule.endSweep(Sweep::First);
    forEachBlock(queries, [&] { sweepKeys(); });
    rule.endSweep(Sweep::Second);
  }

private:
  /// Runs `body` for each block of a side, with its tokens in `loaded`.
  void forEachBlock(Side side, function_ref<void()> body) {
    Exprs shape = e.dims(side.scoring);
    e.parallel(
        {shape[kBatch], shape[kHead], ceilDiv(shape[kToken], lanes)},
        [&](ArrayRef<Expr> at) {
          Expr first = at[2].toI32() * lanes;
          own = {at[0].toI32(), at[1].toI32(), first,
                 min(first + lanes, shape[kToken].toI32()) - 1};
          auto load = [&](Value tokens) {
            return tabulate(e, channelScratch(tokens), [&](ArrayRef<Expr> x) {
              return e.read(tokens, {own.batch, own.head, tokenOf(x[1]), x[0]});
            });
          };
          loaded = {load(side.scoring), load(side.weighing)};
          pairs = {scratch({others, lanes}), scratch({others, lanes})};
          partial = scratch(lanes);
          body();
        });
  }

  /// The lanes past the block's last token repeat that one.
  Expr tokenOf(Expr lane) const {
    return min(own.first + lane.toI32(), own.last);
  }

  Value zeros(Value buffer) {
    fill(buffer, 0);
    return buffer;
  }

  auto rowsOf(Value tokens, const Run &run) {
    return [this, tokens, run](Expr row, Expr channel) {
      return e
          .read(tokens,
                {run.batch, run.head, run.first.toIndex() + row, channel})
          .toF32();
    };
  }

  /// One pair of a block. `place` is its row and lane in `pairs`.
  struct Meeting {
    Pair pair;
    Expr scaledProduct, hidden, dot;
    Exprs place;
  };

  /// Multiplies the block with `run` of the other side, and calls `visit` for
  /// each pair. Returns the rows of `pairs` that are in use.
  Side meet(const Side &other, const Run &run, KeyWalk &walk,
            function_ref<void(const Meeting &)> visit) {
    Expr count = max(run.last - run.first + 1, 0).toIndex();
    Side used{leadingRows(pairs.scoring, count),
              leadingRows(pairs.weighing, count)};
    multiply(loaded.scoring, rowsOf(other.scoring, run), used.scoring);
    multiply(loaded.weighing, rowsOf(other.weighing, run), used.weighing);
    e.loop(0, count, [&](Expr row) {
      e.loop(0, e.index(lanes), [&](Expr lane) {
        Pair pair{own.batch, walk.getQueries().head, tokenOf(lane),
                  run.first + row.toI32()};
        if (&other == &queries)
          std::swap(pair.query, pair.key);
        Expr hidden = own.first + lane.toI32() > own.last ||
                      !walk.isVisible(pair.query, pair.key);
        visit({pair,
               e.read(used.scoring, {row, lane}) * scale,
               hidden,
               e.read(used.weighing, {row, lane}),
               {row, lane}});
      });
    });
    return used;
  }

  /// Like `meet`, and leaves each pair's gradient in `pairs`.
  Side differentiate(Sweep sweep, const Side &other, const Run &run,
                     KeyWalk &walk) {
    return meet(other, run, walk, [&](const Meeting &m) {
      PairGradient gradient =
          rule.differentiate(m.pair, m.scaledProduct, m.hidden, m.dot,
                             rule.readStatistics(m.pair));
      e.write(gradient.product, pairs.scoring, m.place);
      e.write(gradient.weight, pairs.weighing, m.place);
      for (auto [read, term] :
           llvm::zip(rule.reads.getPairReads(), gradient.reads)) {
        if (rule.reads.takesPairs(read, sweep))
          rule.reads.offerPair(sweep, read, m.scaledProduct, m.pair, term);
        else if (sweep == Sweep::First)
          rule.reads.addForKey(read, m.pair, e.index(0), term);
      }
    });
  }

  void forEachRealLane(function_ref<void(Expr)> body) {
    e.loop(0, own.last - own.first + 1, body);
  }

  void store(Value sums, Expr factor, Value gradient) {
    forEachRealLane([&](Expr lane) {
      e.loop(0, e.dim(gradient, kChannel), [&](Expr channel) {
        e.write(e.read(sums, {channel, lane}) * factor, gradient,
                {own.batch, own.head, own.first + lane, channel});
      });
    });
  }

  void sweepQueries(const Visitors &visitors) {
    Value dk = zeros(channelScratch(keys.scoring)),
          dv = zeros(channelScratch(keys.weighing));
    QueryWalk walk(visitors, {own.batch, own.head, own.first});
    e.loop(0, walk.getNumSteps(), [&](Expr step) {
      QueryBlock block = walk.at(step);
      KeyWalk regions(e, op, block, lanes);
      Run run{block.batch, block.head, block.first, block.last};
      Side gradients = differentiate(Sweep::First, queries, run, regions);
      accumulate(gradients.scoring, rowsOf(queries.scoring, run), partial, dk);
      accumulate(gradients.weighing, rowsOf(queries.weighing, run), partial,
                 dv);
    });
    store(dk, rule.getFactor(), op.getKeyGrad());
    store(dv, e.f32(1), op.getValueGrad());
  }

  void forEachRunOfKeys(function_ref<void(const Run &, KeyWalk &)> body) {
    QueryBlock block{own.batch, own.head, own.first, own.last, {}};
    if (op.getTable())
      block.tableRow = {own.batch, own.head,
                        own.first / op.getTileShape().queries};
    KeyWalk walk(e, op, block, others);
    e.loop(0, walk.getNumSteps(), [&](Expr step) {
      Expr first = walk.at(step).first;
      Expr end = min(first + others, e.dim(op.getKey(), kToken).toI32());
      body({own.batch, own.head / group, first, end - 1}, walk);
    });
  }

  void sweepKeys() {
    Value dq = zeros(channelScratch(queries.scoring));
    forEachRunOfKeys([&](const Run &run, KeyWalk &walk) {
      accumulate(differentiate(Sweep::Second, keys, run, walk).scoring,
                 rowsOf(keys.scoring, run), partial, dq);
    });
    store(dq, rule.getFactor(), op.getQueryGrad());
  }

  void findStatistics() {
    Value largest = scratch(lanes), sum = zeros(scratch(lanes)),
          dots = zeros(scratch(lanes));
    fill(largest, -INFINITY);
    forEachRunOfKeys([&](const Run &run, KeyWalk &walk) {
      meet(keys, run, walk, [&](const Meeting &m) {
        Expr lane = m.place[1], before = e.read(largest, lane);
        Expr z = select(m.hidden, -INFINITY,
                        walk.score(m.scaledProduct, m.pair.query, m.pair.key));
        Expr after = max(before, z),
             shift = select(after == -INFINITY, 0, after);
        Expr decay = rule.weightOf(before - shift),
             weight = rule.weightOf(z - shift);
        e.write(after, largest, lane);
        e.write(fma(e.read(sum, lane), decay, weight), sum, lane);
        e.write(fma(e.read(dots, lane), decay, weight * m.dot), dots, lane);
      });
    });
    forEachRealLane([&](Expr lane) {
      rule.writeStatistics({own.batch, own.head, own.first + lane, {}},
                           e.read(largest, lane), e.read(sum, lane),
                           e.read(dots, lane));
    });
  }

  OnlineBackwardOp op;
  int64_t others;
  BackwardRule rule;
  Expr scale, group;
  Side queries, keys;

  /// The block that is being written, and its scratch.
  Run own;
  Side loaded, pairs;
  Value partial;
};

} // namespace

LogicalResult decompose(OnlineBackwardOp op, int64_t lanes, int64_t others) {
  FailureOr<SmallVector<Read>> reads = findReads(op);
  if (failed(reads))
    return failure();
  Backward(op, *reads, lanes, others).build();
  return success();
}

} // namespace mlir::attn
