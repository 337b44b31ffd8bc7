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

/// Consecutive tokens of one head, or rows of a box; `last` is inclusive. All
/// are i32.
struct Run {
  Expr batch, head, first, last;
  Box box;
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
        queries{op.getQuery(), rule.getOutGrad()},
        keys{op.getKey(), op.getValue()},
        byQueries(chooseBoxes(op, lanes, others, KeyBoxes::AtCorner)) {}

  void build() {
    Blocks ofQueries(e, op, kQueries, lanes, Lattice(e, op, byQueries.queries));
    if (op.getArgmax())
      forEachBlock(queries, ofQueries, [&] { findStatistics(); });
    Visitors visitors(e, op, others, lanes,
                      chooseBoxes(op, others, lanes, KeyBoxes::OnLattice));
    visitors.list();
    forEachBlock(keys, visitors.getKeys(), [&] { sweepQueries(visitors); });
    rule.endSweep(Sweep::First);
    forEachBlock(queries, ofQueries, [&] { sweepKeys(); });
    rule.endSweep(Sweep::Second);
  }

private:
  /// Runs `body` for each block of a side, with its tokens in `loaded`.
  void forEachBlock(Side side, const Blocks &blocks,
                    function_ref<void()> body) {
    auto load = [&](Value tokens) {
      return tabulate(e, channelScratch(tokens), [&](ArrayRef<Expr> x) {
        return e.read(
            tokens, {own.batch, own.head, own.box.tokenOf(rowOf(x[1])), x[0]});
      });
    };
    Exprs shape = e.dims(side.scoring);
    e.parallel(
        {shape[kBatch], shape[kHead], blocks.getCount()},
        [&](ArrayRef<Expr> at) {
          own = blocks.at(at[0].toI32(), at[1].toI32(), at[2].toI32());
          e.when(blocks.isRegular() ? e.i1(true) : own.first <= own.last, [&] {
            loaded = {load(side.scoring), load(side.weighing)};
            pairs = {scratch({others, lanes}), scratch({others, lanes})};
            partial = scratch(lanes);
            body();
          });
        });
  }

  /// The lanes past the block's last token repeat that one.
  Expr rowOf(Expr lane) const {
    return min(own.first + lane.toI32(), own.last);
  }

  Value zeros(Value buffer) {
    fill(buffer, 0);
    return buffer;
  }

  OtherRows rowsOf(Value tokens, const Run &run) {
    return readRows(tokens, run.batch, run.head, run.first, run.box);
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
        Expr mine = rowOf(lane), theirs = run.first + row.toI32();
        Pair pair =
            &other == &queries
                ? walk.pairOf({own.first, {}, {}, {}, own.box}, theirs, mine)
                : walk.pairOf({run.first, {}, {}, {}, run.box}, mine, theirs);
        Expr hidden = own.first + lane.toI32() > own.last ||
                      !(own.box.isReal(mine) && run.box.isReal(theirs) &&
                        walk.isVisible(pair));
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

  /// `body` takes the lane and its token.
  void forEachRealLane(function_ref<void(Expr, Expr)> body) {
    e.loop(0, own.last - own.first + 1, [&](Expr lane) {
      e.when(own.box.isReal(lane),
             [&] { body(lane, own.box.tokenOf(own.first + lane)); });
    });
  }

  void store(Value sums, Expr factor, Value gradient) {
    forEachRealLane([&](Expr lane, Expr token) {
      e.loop(0, e.dim(gradient, kChannel), [&](Expr channel) {
        e.write(e.read(sums, {channel, lane}) * factor, gradient,
                {own.batch, own.head, token, channel});
      });
    });
  }

  void sweepQueries(const Visitors &visitors) {
    Value dk = zeros(channelScratch(keys.scoring)),
          dv = zeros(channelScratch(keys.weighing));
    QueryWalk walk(visitors, own);
    e.loop(0, walk.getNumSteps(), [&](Expr step) {
      QueryBlock block = walk.at(step);
      KeyWalk regions(e, op, block, lanes, own.box.getSides());
      Run run{block.batch, block.head, block.first, block.last, block.box};
      Side gradients = differentiate(Sweep::First, queries, run, regions);
      accumulate(gradients.scoring, rowsOf(queries.scoring, run), partial, dk);
      accumulate(gradients.weighing, rowsOf(queries.weighing, run), partial,
                 dv);
    });
    store(dk, rule.getFactor(), op.getKeyGrad());
    store(dv, e.f32(1), op.getValueGrad());
  }

  void forEachRunOfKeys(function_ref<void(const Run &, KeyWalk &)> body) {
    KeyWalk walk(e, op, own, others, byQueries.keys);
    e.loop(0, walk.getNumSteps(), [&](Expr step) {
      KeyBlock next = walk.at(step);
      body({own.batch, own.head / group, next.first, walk.getLastOf(next),
            next.box},
           walk);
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
        Expr z =
            select(m.hidden, -INFINITY, walk.score(m.scaledProduct, m.pair));
        Expr after = max(before, z),
             shift = select(after == -INFINITY, 0, after);
        Expr decay = rule.weightOf(before - shift),
             weight = rule.weightOf(z - shift);
        e.write(after, largest, lane);
        e.write(fma(e.read(sum, lane), decay, weight), sum, lane);
        e.write(fma(e.read(dots, lane), decay, weight * m.dot), dots, lane);
      });
    });
    forEachRealLane([&](Expr lane, Expr token) {
      rule.writeStatistics({own.batch, own.head, token, {}},
                           e.read(largest, lane), e.read(sum, lane),
                           e.read(dots, lane));
    });
  }

  OnlineBackwardOp op;
  int64_t others;
  BackwardRule rule;
  Expr scale, group;
  Side queries, keys;
  BoxShapes byQueries;

  /// The block that is being written, and its scratch.
  QueryBlock own;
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
