//===- Forward.cpp - attn.online as loops ---------------------------------===//

#include "Plain.h"
#include "attn/Dialect/Attn/Transforms/Blocks.h"
#include "attn/Dialect/Attn/Transforms/Grid/Shapes.h"

#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlir::attn {
namespace {

/// A lane is one query of a block; the lanes past its last query repeat that
/// one.
class Forward : Lanes {
public:
  Forward(OnlineOp op, int64_t lanes, int64_t blockKeys)
      : Lanes(op, lanes), op(op), blockKeys(blockKeys),
        origin(getOrigin(e, op)), scale(getScale(e, op)),
        shapes(chooseBoxes(op, lanes, blockKeys, KeyBoxes::AtCorner)) {
    if (!op.getAddress().empty())
      widestHead = kMaxWideHeadSize;
  }

  void build() { hasRegularBlocks(op) ? attendInRuns() : attendInBlocks(); }

private:
  void allocateScratch() {
    queries = channelScratch(op.getQuery());
    accumulator = channelScratch(op.getValue());
    scores = scratch({blockKeys, lanes});
    for (Value *row :
         {&runningMax, &runningSum, &blockMax, &shift, &decay, &partial})
      *row = scratch(lanes);
    if (op.getVotes()) {
      tileMax = scratch(lanes);
      maxBefore = scratch(lanes);
    }
    if (op.getArgmax())
      winner = scratch(lanes, e.getI32Type());
  }

  void attendInBlocks() {
    Blocks blocks(e, op, kQueries, lanes, Lattice(e, op, shapes.queries));
    Exprs q = e.dims(op.getQuery());
    e.parallel({q[kBatch], q[kHead], blocks.getCount()},
               [&](ArrayRef<Expr> at) {
                 allocateScratch();
                 QueryBlock own =
                     blocks.at(at[0].toI32(), at[1].toI32(), at[2].toI32());
                 e.when(own.first <= own.last, [&] {
                   attend(at[0], at[1], own.first.toIndex(), own.last.toIndex(),
                          own.box, own.sequence);
                 });
               });
  }

  void attendInRuns() {
    allocateScratch();
    Value q = getRows(op);
    Expr end = origin.query + e.dim(q, kToken);
    e.loop(0, e.dim(q, kBatch), [&](Expr b) {
      e.loop(0, e.dim(q, kHead), [&](Expr h) {
        // Blocks are aligned in the whole, so none spans two rows of a table.
        e.loop(origin.query / lanes, ceilDiv(end, lanes), [&](Expr block) {
          Expr first = max(block * lanes, origin.query);
          Expr last = min((block + 1) * lanes, end) - 1;
          e.when(first <= last, [&] { attend(b, h, first, last); });
        });
      });
    });
  }

  void attend(Expr b, Expr h, Expr first, Expr last, const Box &box = {},
              const Sequence &sequence = {}) {
    batch = b;
    keyHead = (origin.head + h) / origin.group - origin.head / origin.group;
    block = {(origin.batch + b).toI32(),
             (origin.head + h).toI32(),
             first.toI32(),
             last.toI32(),
             {},
             box,
             sequence};
    if (int64_t rows = op.getTileShape().queries; op.getTable())
      block.tableRow = {b, h, first / rows - origin.query / rows};
    KeyWalk walk(e, op, block, blockKeys, shapes.keys);

    start(walk, h);
    e.loop(0, walk.getNumSteps(),
           [&](Expr step) { absorb(walk, walk.at(step)); });
    e.loop(0, last - first + 1, [&](Expr lane) {
      Expr query = (first + lane).toI32();
      Exprs row{b, h, box.tokenOf(query).toIndex() - origin.query};
      e.when(box.isReal(query),
             [&] { winner ? copyWinner(row, lane) : finish(row, lane); });
    });
  }

  /// Loads the block's queries, of head `h`, and sets the state before any key.
  void start(KeyWalk &walk, Expr h) {
    Expr source = repeatsQueries(op)
                      ? (origin.batch + batch) % e.dim(op.getQuery(), kBatch)
                      : batch;
    generic(e, {}, Indexed::leading(queries), [&](ArrayRef<Expr>) {
      Expr row = block.box.tokenOf(queryOfLane(1)).toIndex() - origin.query;
      return Exprs{
          e.read(op.getQuery(), {source, h, row, loopIndex(e, 0)}).toF32()};
    });
    generic(e, {}, {Indexed::leading(runningMax), Indexed::leading(runningSum)},
            [&](ArrayRef<Expr>) {
              auto [maximum, sum] = walk.initialMaxAndSum(queryOfLane(0));
              return Exprs{maximum, sum};
            });
    if (winner)
      perLane({}, winner, [&](ArrayRef<Expr>) { return e.i32(-1); });
    else
      fill(accumulator, 0);
    if (op.getVotes()) {
      perLane(runningMax, maxBefore, [](ArrayRef<Expr> x) { return x[0]; });
      fill(tileMax, -INFINITY);
    }
  }

  /// Advances the state over one block of keys.
  void absorb(KeyWalk &walk, const KeyBlock &keys) {
    Value realScores = leadingRows(
        scores, max(walk.getLastOf(keys) - keys.first + 1, 0).toIndex());
    score(walk, keys, realScores);
    if (winner)
      return search(keys, realScores);
    fill(blockMax, -INFINITY);
    generic(e, Indexed::leading(realScores), {{blockMax, {1}}},
            [&](ArrayRef<Expr> x) { return Exprs{max(x[0], x[1])}; });
    if (op.getVotes())
      vote(walk, keys);
    exponentiate(realScores);
    if (!op.getWeight().empty())
      perLane({}, realScores, [&](ArrayRef<Expr> x) {
        return x[0] * walk.weight(pairOfElement(walk, keys));
      });
    accumulate(realScores, rowsOf(op.getValue(), keys), partial, accumulator,
               decay);
  }

  Expr queryOfLane(unsigned loop) {
    return min(block.first + loopIndex(e, loop).toI32(), block.last);
  }

  Expr keyOfRow(const KeyBlock &keys) {
    return keys.first + loopIndex(e, 0).toI32();
  }

  Pair pairOfElement(const KeyWalk &walk, const KeyBlock &keys) {
    return walk.pairOf(keys, queryOfLane(1), keyOfRow(keys));
  }

  /// The block's part of k or v.
  OtherRows rowsOf(Value tokens, const KeyBlock &keys) {
    if (op.getAddress().empty())
      return readRows(tokens, batch, keyHead, keys.first, keys.box);
    return readRows(tokens, keys.runs.front().batch, keyHead,
                    keys.runs.front().row, {});
  }

  void score(KeyWalk &walk, const KeyBlock &keys, Value out) {
    multiply(queries, rowsOf(op.getKey(), keys), out);
    perLane({}, out, [&](ArrayRef<Expr> x) {
      return walk.score(x[0] * scale, pairOfElement(walk, keys));
    });
    if (!op.getMask().empty() || keys.box.exists())
      e.when(walk.needsMask(keys), [&] {
        perLane({}, out, [&](ArrayRef<Expr> x) {
          return select(keys.box.isReal(keyOfRow(keys)) &&
                            walk.isVisible(pairOfElement(walk, keys)),
                        x[0], -INFINITY);
        });
      });
  }

  void search(const KeyBlock &keys, Value candidates) {
    generic(e, Indexed::leading(candidates), {{runningMax, {1}}, {winner, {1}}},
            [&](ArrayRef<Expr> x) {
              auto [largest, key] =
                  better({x[0], keyOfRow(keys)}, {x[1], x[2]});
              return Exprs{largest, key};
            });
  }

  void copyWinner(const Exprs &row, Expr lane) {
    Expr key = e.read(winner, lane);
    if (op.getIndex())
      e.write(key, op.getIndex(), row);
    e.loop(0, e.dim(op.getValue(), kChannel), [&](Expr channel) {
      Expr element = e.choose(
          key >= 0,
          [&] { return e.read(op.getValue(), {batch, keyHead, key, channel}); },
          [&] {
            return e.materialize(0, getElementTypeOrSelf(op.getValue()));
          });
      e.write(element, op.getOut(), {row[0], row[1], row[2], channel});
    });
  }

  void vote(KeyWalk &walk, const KeyBlock &keys) {
    perLane(blockMax, tileMax,
            [&](ArrayRef<Expr> x) { return max(x[0], x[1]); });
    e.when(keys.closesTile, [&] {
      e.loop(0, e.index(lanes), [&](Expr lane) {
        walk.vote(keys, /*isRealRow=*/e.i1(true), e.read(tileMax, lane),
                  e.read(maxBefore, lane));
      });
      perLane(tileMax, maxBefore,
              [&](ArrayRef<Expr> x) { return max(x[0], x[1]); });
      fill(tileMax, -INFINITY);
    });
  }

  /// Turns scores into weights, and advances the maximum and the sum.
  void exponentiate(Value weights) {
    generic(e, Indexed::leading(blockMax),
            {Indexed::leading(runningMax), Indexed::leading(shift),
             Indexed::leading(decay)},
            [&](ArrayRef<Expr> x) {
              Expr maximum = max(x[0], x[1]);
              Expr finite = select(maximum == -INFINITY, 0, maximum);
              return Exprs{maximum, finite, exp(x[1] - finite)};
            });
    fill(partial, 0);
    generic(e, {{shift, {1}}}, Indexed::leading(weights),
            [&](ArrayRef<Expr> x) { return Exprs{exp(x[1] - x[0])}; });
    generic(e, Indexed::leading(weights), {{partial, {1}}},
            [&](ArrayRef<Expr> x) { return Exprs{x[0] + x[1]}; });
    perLane({decay, partial}, runningSum,
            [&](ArrayRef<Expr> x) { return x[2] * x[0] + x[1]; });
  }

  void finish(const Exprs &row, Expr lane) {
    Expr sum = e.read(runningSum, lane);
    if (op.getLse())
      e.write(e.read(runningMax, lane) + log(sum), op.getLse(), row);
    e.loop(0, e.dim(op.getValue(), kChannel), [&](Expr channel) {
      Expr mean =
          select(sum == 0, 0, e.read(accumulator, {channel, lane}) / sum);
      Exprs inWhole{origin.batch + row[0], origin.head + row[1],
                    origin.query + row[2], channel};
      for (auto [value, array] :
           llvm::zip(finishElement(op, inWhole, mean), op.getStoredArrays()))
        e.write(value, array, {row[0], row[1], row[2], channel});
    });
  }

  OnlineOp op;
  int64_t blockKeys;
  Origin origin;
  Expr scale;
  BoxShapes shapes;
  Value queries, accumulator, scores;
  Value runningMax, runningSum, blockMax, shift, decay, partial, tileMax,
      maxBefore, winner;

  /// The block that is being written.
  QueryBlock block;
  Expr batch, keyHead;
};

} // namespace

LogicalResult decompose(OnlineOp op, int64_t lanes, int64_t others) {
  Forward(op, lanes, op.getPaged() ? kRunKeys : others).build();
  return success();
}

} // namespace mlir::attn
