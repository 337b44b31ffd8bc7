//===- Forward.cpp - The tile program of attn.online ----------------------===//

#include "Forward.h"
#include "TileEmitter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlir::attn {

using llvm::numbers::log2e;
using tile::Combiner;

/// A product steps through its inner axis by this much.
static constexpr int64_t kChannelStep = 16;

/// The width at which a sum needs no exchange between threads.
static constexpr int64_t kPartialSums = 8;

/// The shift follows the maximum only once that has grown by this many powers
/// of two, so that the output is seldom rescaled. Weights stay within 256,
/// which f16 holds.
static constexpr double kHeadroom = 8;

/// Up to here, rounding a shift to powers of two changes a weight by under
/// 2^-15. A larger one is subtracted first.
static constexpr double kLargeShift = 256;

SoftmaxScale::SoftmaxScale(Emitter &e, OnlineOp op) : scale(getScale(e, op)) {
  before = select(scale > 0, 1, scale);
  after = select(scale > 0, scale, 1);
}

namespace {

/// What a loop over keys carries, each a tile.
enum Carried : uint8_t {
  kOutput,
  /// What is taken from a score before the exponential: about the maximum.
  kShift,
  kSum,
  /// For a vote: the true maximum, before this tile of the table and within it.
  kMaxBefore,
  kTileMax,
};

class Forward {
public:
  Forward(Emitter &e, OnlineOp op, const Schedule &schedule,
          const TokenBuffers &buffers, const SoftmaxScale &scale,
          const QueryBlock &queries, Expr keyHead)
      : e(e), op(op), schedule(schedule), buffers(buffers), scale(scale),
        queries(queries), keyHead(keyHead),
        element(getElementTypeOrSelf(op.getQuery())),
        folded(op.getScore().empty()), walk(e, op, queries, schedule.keys) {}

  void emit() {
    Value q = load(buffers.q, queries.head, queries.first, schedule.queries,
                   schedule.queryStages);
    // One step that sees nothing is cheaper than a way around the loop.
    Exprs state = e.loop(0, max(walk.getNumSteps(), 1), initialState(),
                         [&](Expr step, ArrayRef<Expr> carried) {
                           return advance(q, walk.at(step), Exprs(carried));
                         });
    finish(state);
  }

private:
  tile::RegsType rowsOf(int64_t columns) {
    return tile::RegsType::get(e.getContext(), schedule.queries, columns,
                               e.getF32Type(), tile::Split::Rows);
  }

  static int64_t channelsOf(Value tokens) {
    return llvm::divideCeilSigned(getHeadSize(tokens), kChannelStep) *
           kChannelStep;
  }

  Value load(Value tokens, Expr head, Expr first, int64_t rows,
             int64_t stages) {
    auto type = tile::SharedType::get(e.getContext(), rows, channelsOf(tokens),
                                      element);
    return tile::LoadOp::create(
        e, type, tokens, ValueRange{queries.batch, head, first, e.i32(0)},
        stages);
  }

  Value loadKeys(Value tokens, const KeyBlock &keys) {
    return load(tokens, keyHead, keys.first, schedule.keys, schedule.keyStages);
  }

  /// For a map whose rows are queries.
  Corner byQuery() const { return {queries.first, nullptr}; }

  // The shift counts powers of two where the scale is folded, so that a weight
  // is one fma and one exponential. A region's score may be so large that this
  // would overflow, as a bias of -FLT_MAX is, so there the shift is a score
  // itself.

  Expr shiftOfScore(Expr score) { return folded ? score * log2e : score; }
  Expr scoreOfShift(Expr shift) {
    return folded ? shift * llvm::numbers::ln2 : shift;
  }
  Expr shiftOfElement(Expr x) { return folded ? x * (scale.after * log2e) : x; }
  Expr powersOfTwo(Expr shift) { return folded ? shift : shift * log2e; }

  Value weightsOf(Value scores, Value shift) {
    if (folded)
      return map(e, {scores, shift}, [&](Element x) {
        return fastExp2(fma(x[0], scale.after * log2e, -x[1]));
      });
    ValueRange parts = mapAll(e, rowsOf(1), shift, {}, [&](Element x) {
      Expr large = abs(x[0]) > kLargeShift;
      return Exprs{select(large, -x[0], 0), select(large, 0, x[0] * -log2e)};
    });
    return map(e, {adjustRows(e, Combiner::Add, scores, parts[0]), parts[1]},
               [&](Element x) { return fastExp2(fma(x[0], log2e, x[1])); });
  }

  Exprs initialState() {
    ValueRange initial = mapAll(e, rowsOf(1), {}, byQuery(), [&](Element x) {
      auto [maximum, sum] = walk.initialMaxAndSum(x.row);
      return Exprs{shiftOfScore(maximum), sum, maximum, e.f32(-INFINITY)};
    });
    Value sums =
        mapAll(e, rowsOf(kPartialSums), initial[1], {}, [&](Element x) {
          return Exprs{select(x.column == 0, x[0], 0)};
        })[0];
    Value output = tile::ZerosOp::create(e, rowsOf(channelsOf(buffers.v)));
    Exprs state = e.all({output, initial[0], sums});
    if (op.getVotes())
      state.append({e(initial[2]), e(initial[3])});
    return state;
  }

  Value scoresOf(Value q, const KeyBlock &keys) {
    Value scores = tile::MatmulOp::create(
        e, rowsOf(schedule.keys), q, loadKeys(buffers.k, keys),
        /*accumulator=*/Value(), /*transpose_a=*/false,
        /*transpose_b=*/true);
    Corner corner{queries.first, keys.first};
    if (!folded)
      scores = map(e, scores, corner, [&](Element x) {
        return walk.score(x[0] * scale.scale, x.row, x.column);
      });
    // Most steps branch once, past both maps, and an edge seldom needs the
    // first.
    Expr rescales = folded ? scale.before != 1 : e.i1(false);
    return changeIf(walk.needsMask(keys) || rescales, scores, [&] {
      Value real = changeIf(walk.isRagged(keys) || rescales, scores, [&] {
        return map(e, scores, corner, [&](Element x) {
          return select(walk.isReal(x.column),
                        folded ? x[0] * scale.before : x[0], -INFINITY);
        });
      });
      if (op.getMask().empty())
        return real;
      return map(e, real, corner, [&](Element x) {
        return select(walk.isVisible(x.row, x.column), x[0], -INFINITY);
      });
    });
  }

  Value changeIf(Expr condition, Value tile, function_ref<Value()> changed) {
    return e.choose(condition, changed, [&] { return tile; });
  }

  void vote(const KeyBlock &keys, Value blockMax, Exprs &state) {
    Value tileMax = map(e, {blockMax, state[kTileMax]},
                        [](Element x) { return max(x[0], x[1]); });
    Value before = state[kMaxBefore];
    auto branch = scf::IfOp::create(
        e, keys.closesTile,
        [&](OpBuilder &, Location) {
          Value score = map(e, tileMax, [&](Element x) {
            return folded ? x[0] * scale.after : x[0];
          });
          forEach(e, {score, before}, byQuery(), [&](Element x) {
            walk.vote(keys, x.row <= queries.last, x[0], x[1]);
          });
          scf::YieldOp::create(
              e, mapAll(e, rowsOf(1), {score, before}, {}, [&](Element x) {
                return Exprs{max(x[0], x[1]), e.f32(-INFINITY)};
              }));
        },
        [&](OpBuilder &, Location) {
          scf::YieldOp::create(e, ValueRange{before, tileMax});
        });
    state[kMaxBefore] = e(branch.getResult(0));
    state[kTileMax] = e(branch.getResult(1));
  }

  Exprs advance(Value q, const KeyBlock &keys, Exprs state) {
    Value scores = scoresOf(q, keys);
    Value blockMax = reduce(e, Combiner::Max, scores, 1);
    ValueRange rows =
        mapAll(e, rowsOf(1), {blockMax, state[kShift]}, {}, [&](Element x) {
          Expr candidate = shiftOfElement(x[0]), old = x[1];
          Expr grew = powersOfTwo(candidate - old) > kHeadroom;
          Expr shift = select(grew, candidate, old);
          return Exprs{shift, select(shift == -INFINITY, 0, shift),
                       select(grew, fastExp2(powersOfTwo(old - candidate)), 1)};
        });
    Value finiteShift = rows[1], decay = rows[2];
    state[kShift] = e(rows[0]);
    if (op.getVotes())
      vote(keys, blockMax, state);

    Value weights = weightsOf(scores, finiteShift);
    state[kSum] = e(map(
        e,
        {state[kSum], decay, reduce(e, Combiner::Add, weights, kPartialSums)},
        [](Element x) { return fma(x[0], x[1], x[2]); }));
    weights = convert(e, weights, element);
    Value output = adjustRows(e, Combiner::Mul, state[kOutput], decay);
    state[kOutput] = e(tile::MatmulOp::create(
        e, output.getType(), weights, loadKeys(buffers.v, keys), output));
    return state;
  }

  void finish(const Exprs &state) {
    Value sum = reduce(e, Combiner::Add, state[kSum], 1);
    Value inverse = map(e, sum, [&](Element x) {
      Expr quotient = e(
          arith::DivFOp::create(e, e.f32(1), x[0], arith::FastMathFlags::afn));
      return select(x[0] == 0, 0, quotient);
    });
    Value out = map(e, {state[kOutput], inverse},
                    [](Element x) { return x[0] * x[1]; });
    out = convert(e, out, element);
    tile::StoreOp::create(
        e, out, buffers.out,
        ValueRange{queries.batch, queries.head, queries.first, e.i32(0)},
        /*through=*/Value(), schedule.stagedOutput);
    if (op.getLse())
      forEach(e, {state[kShift], sum}, byQuery(), [&](Element x) {
        e.when(x.row <= queries.last, [&] {
          e.write(scoreOfShift(x[0]) + log(x[1]), op.getLse(),
                  {queries.batch, queries.head, x.row});
        });
      });
  }

  Emitter &e;
  OnlineOp op;
  const Schedule &schedule;
  const TokenBuffers &buffers;
  const SoftmaxScale &scale;
  const QueryBlock &queries;
  Expr keyHead;
  Type element;
  /// Whether the scale is applied inside the exponential.
  bool folded;
  KeyWalk walk;
};

} // namespace

void emitForward(Emitter &e, OnlineOp op, const Schedule &schedule,
                 const TokenBuffers &buffers, const SoftmaxScale &scale,
                 const QueryBlock &queries, Expr keyHead) {
  Forward(e, op, schedule, buffers, scale, queries, keyHead).emit();
}

} // namespace mlir::attn
