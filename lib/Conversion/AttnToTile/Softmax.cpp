//===- Softmax.cpp - The tile program of a softmax ------------------------===//

#include "Approximations.h"
#include "QueryProgram.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

#include <cmath>

namespace mlir::attn {

using llvm::numbers::log2e;
using tile::Combiner;

/// The shift follows the maximum only once that has grown by this many powers
/// of two, so that the output is seldom rescaled. Weights stay within 256,
/// which f16 holds, though perhaps not times a factor.
static constexpr double kHeadroom = 8;

/// Up to here, rounding a shift to powers of two changes a weight by under
/// 2^-15. A larger one is subtracted first.
static constexpr double kLargeShift = 256;

/// A tile holds f32s, which its store rounds.
static Expr beforeRounding(Expr x) {
  auto rounding = Value(x).getDefiningOp<arith::TruncFOp>();
  return rounding && rounding.getIn().getType().isF32() &&
                 !rounding.getRoundingmode()
             ? x.getEmitter()(rounding.getIn())
             : x.toF32();
}

namespace {

/// What a loop over keys carries, each a tile.
enum Carried : uint8_t {
  kOutput,
  /// What is taken from a score before the exponential: about the maximum.
  kRowShift,
  kSum,
  /// For a vote: the true maximum, before this tile of the table and within it.
  kMaxBefore,
  kTileMax,
};

class Softmax : QueryProgram {
public:
  Softmax(Emitter &e, const Operands &operands, const QueryItem &item)
      : QueryProgram(e, operands, item), op(cast<OnlineOp>(operands.op)),
        folded(scale.folded),
        headroom(element.isF16() && !op.getWeight().empty() ? 0 : kHeadroom),
        partials(kPartialSums * (sharesRows() ? schedule.warpgroups : 1)),
        channels(channelsOf(operands.out, sharesRows()
                                              ? schedule.warpgroups * kGroupSide
                                              : kChannelStep)),
        keyChannels(schedule.values == Schedule::Values::InKeys ? channels
                                                                : 0) {}

  void emit() {
    Value q = loadQueries(operands.q, keyChannels);
    finish(
        forEachKeyBlock(initialState(), [&](const KeyBlock &keys, Exprs state) {
          return advance(q, keys, std::move(state));
        }));
  }

private:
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
    Value sums = mapAll(e, rowsOf(partials), initial[1], {}, [&](Element x) {
      return Exprs{select(x.column == 0, x[0], 0)};
    })[0];
    Value output = tile::ZerosOp::create(e, rowsOf(channels));
    Exprs state = e.all({output, initial[0], sums});
    if (op.getVotes())
      state.append({e(initial[2]), e(initial[3])});
    return state;
  }

  Value scoresOf(Value q, Value k, const KeyBlock &keys) {
    Value scores =
        dotRows(e, rowsOf(schedule.keys), q, k, schedule.heldChannels);
    if (!folded)
      scores = map(e, scores, byPair(keys), [&](Element x) {
        return walk.score(x[0] * scale.scale,
                          walk.pairOf(keys, x.row, x.column));
      });
    return hidePairs(scores, keys);
  }

  void vote(const KeyBlock &keys, Value blockMax, Exprs &state) {
    Value tileMax = map(e, {blockMax, state[kTileMax]},
                        [](Element x) { return max(x[0], x[1]); });
    Value before = state[kMaxBefore];
    auto closeTile = [&] {
      Value score = map(e, tileMax, [&](Element x) {
        return folded ? x[0] * scale.after : x[0];
      });
      forEach(e, {score, before}, byQuery(), [&](Element x) {
        walk.vote(keys, x.row <= queries.last, x[0], x[1]);
      });
      return e.all(mapAll(e, rowsOf(1), {score, before}, {}, [&](Element x) {
        return Exprs{max(x[0], x[1]), e.f32(-INFINITY)};
      }));
    };
    Exprs maxima = e.chooseAll(keys.closesTile, closeTile,
                               [&] { return e.all({before, tileMax}); });
    state[kMaxBefore] = maxima[0];
    state[kTileMax] = maxima[1];
  }

  Exprs advance(Value q, const KeyBlock &keys, Exprs state) {
    Value k = loadKeys(operands.k, keys, keyChannels),
          scores = scoresOf(q, k, keys);
    Value blockMax = reduce(e, Combiner::Max, scores, 1);
    ValueRange rows =
        mapAll(e, rowsOf(1), {blockMax, state[kRowShift]}, {}, [&](Element x) {
          Expr candidate = shiftOfElement(x[0]), old = x[1];
          Expr grew = powersOfTwo(candidate - old) > headroom;
          Expr shift = select(grew, candidate, old);
          return Exprs{shift, select(shift == -INFINITY, 0, shift),
                       select(grew, fastExp2(powersOfTwo(old - candidate)), 1)};
        });
    Value finiteShift = rows[1], decay = rows[2];
    state[kRowShift] = e(rows[0]);
    if (op.getVotes())
      vote(keys, blockMax, state);

    Value weights = weightsOf(scores, finiteShift);
    state[kSum] = e(map(
        e, {state[kSum], decay, reduce(e, Combiner::Add, weights, partials)},
        [](Element x) { return fma(x[0], x[1], x[2]); }));
    if (!op.getWeight().empty())
      weights = map(e, weights, byPair(keys), [&](Element x) {
        return x[0] * walk.weight(walk.pairOf(keys, x.row, x.column));
      });
    SmallVector<Value, 2> terms = round(weights);
    Value output = adjustRows(e, Combiner::Mul, state[kOutput], decay);
    Value v = valuesOf(keys, k);
    for (Value term : terms)
      output = tile::MatmulOp::create(
          e, output.getType(), term, v, output, /*transpose_a=*/false,
          schedule.values == Schedule::Values::Transposed);
    state[kOutput] = e(output);
    return state;
  }

  /// The weights as left operands. In a split, a few queries leave the tensor
  /// cores time for a second product, with what bf16 cannot hold of them.
  SmallVector<Value, 2> round(Value weights) {
    auto toOperand = [&](Value x) {
      return asOperand(e, convert(e, x, element));
    };
    if (!element.isBF16() || !repeatsQueries(op) ||
        std::max(getHeadSize(op.getKey()), getHeadSize(op.getValue())) >
            kMaxHeadSize)
      return {toOperand(weights)};
    ValueRange halves =
        mapAll(e, rowsOf(schedule.keys), weights, {}, [&](Element x) {
          Expr high =
              (x[0].as(e.getI32Type()) && -(1 << 16)).as(e.getF32Type());
          return Exprs{high, x[0] - high};
        });
    return {toOperand(halves[0]), toOperand(halves[1])};
  }

  Value valuesOf(const KeyBlock &keys, Value k) {
    if (schedule.values == Schedule::Values::Transposed)
      return operands.v.loadTransposed(ofKeys(keys), channels, schedule.keys,
                                       schedule.keyStages);
    return schedule.values == Schedule::Values::InKeys
               ? k
               : loadKeys(operands.v, keys, channels);
  }

  void finish(const Exprs &state) {
    Value sum = reduce(e, Combiner::Add, state[kSum], 1);
    Value inverse = map(e, sum, [&](Element x) {
      return select(x[0] == 0, 0, fastReciprocal(x[0]));
    });
    ValueRange stored =
        mapAll(e, rowsOf(channels), {state[kOutput], inverse},
               op.getOutput().empty() ? Corner{} : byQuery(), [&](Element x) {
                 Exprs values =
                     finishElement(op,
                                   {queries.batch, queries.head,
                                    queries.box.tokenOf(x.row), x.column},
                                   x[0] * x[1]);
                 return llvm::map_to_vector(values, beforeRounding);
               });
    operands.out.store(stored[0], ofQueries(), schedule.stagedOutput);
    for (auto [tile, array] :
         llvm::zip(stored.drop_front(), operands.moreStored))
      array.store(tile, ofQueries());
    if (op.getLse())
      forEachQuery({state[kRowShift], sum}, [&](Element x) {
        e.write(scoreOfShift(x[0]) + log(x[1]), op.getLse(),
                {queries.batch, queries.head, x.row});
      });
  }

  OnlineOp op;
  bool folded;
  double headroom;
  /// The columns of the sums and of the output, and the fewest of q and k.
  int64_t partials, channels, keyChannels;
};

} // namespace

void emitSoftmax(Emitter &e, const Operands &operands, const QueryItem &item) {
  Softmax(e, operands, item).emit();
}

} // namespace mlir::attn
