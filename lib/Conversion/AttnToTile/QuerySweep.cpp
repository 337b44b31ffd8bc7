//===- QuerySweep.cpp - The tile programs of backward that own queries ----===//

#include "QueryProgram.h"

namespace mlir::attn {
namespace {

using tile::Combiner;

class QuerySweep : QueryProgram {
public:
  QuerySweep(Emitter &e, const Operands &operands, const QueryItem &item,
             BackwardRule &rule)
      : QueryProgram(e, operands, item), rule(rule), q(loadQueries(operands.q)),
        dout(loadQueries(operands.out)) {}

  /// A streaming softmax of the dots. It follows the true maximum, whose weight
  /// is then exactly 1: near one-hot, dz is a small difference from their mean.
  void findStatistics(const std::optional<Spans> &spans) {
    Expr none = e(mapAll(e, rowsOf(1), {}, {},
                         [&](Element) { return Exprs{e.f32(-INFINITY)}; })[0]);
    Expr zeros = e(tile::ZerosOp::create(e, rowsOf(kPartialSums)));
    Exprs initial{none, zeros, zeros};
    if (spans)
      initial.append(spanOfWinner());
    Exprs found =
        forEachKeyBlock(initial, [&](const KeyBlock &keys, Exprs state) {
          return addToStatistics(keys, std::move(state));
        });
    Value sumOfDots = reduce(e, Combiner::Add, found[kWeightedDots], 1);
    forEachQuery(
        {found[kMaximum], reduce(e, Combiner::Add, found[kWeights], 1),
         sumOfDots},
        [&](Element x) { rule.writeStatistics(queryOf(x), x[0], x[1], x[2]); });
    if (spans)
      forEachQuery({sumOfDots, found[kBegin], found[kEnd]}, [&](Element x) {
        // What is not finite reaches every key that the query sees.
        Expr isFinite = abs(x[0]) < INFINITY;
        spans->include(queryOf(x), select(isFinite, x[1], 0),
                       select(isFinite, x[2], kMaxLength));
      });
  }

  void findGradient(const Tokens &dq) {
    ValueRange statistics = mapAll(e, rowsOf(1), {}, byQuery(), [&](Element x) {
      return rule.readStatistics(queryOf(x));
    });
    Expr zeros = e(tile::ZerosOp::create(e, rowsOf(channelsOf(operands.q))));
    Value sums =
        forEachKeyBlock(zeros, [&](const KeyBlock &keys, const Exprs &state) {
          PairTile pairs(operands, walk, keys, /*transposed=*/false);
          Value k = loadKeys(operands.k, keys);
          Value products =
              dotRows(e, rowsOf(schedule.keys), q, k, schedule.heldChannels);
          Value dots = multiply(dout, loadKeys(operands.v, keys));
          products = pairs.hide(products);
          PairTile::Gradients gradients =
              pairs.differentiate(rule, products, dots, statistics);
          pairs.offerReads(rule, Sweep::Second, products, gradients.reads);
          return Exprs{multiplyAdd(e, convert(e, gradients.products, element),
                                   k, state[0])};
        })[0];
    dq.store(scaleBy(e, sums, rule.getFactor()), ofQueries(),
             schedule.stagedOutput);
  }

private:
  /// What the loop of `findStatistics` carries. After the maximum come two
  /// sums, and then any span.
  enum Carried : uint8_t { kMaximum, kWeights, kWeightedDots, kBegin, kEnd };

  /// The winner has a part in dv, whatever it weighs.
  Exprs spanOfWinner() {
    return e.all(mapAll(e, rowsOf(1), {}, byQuery(), [&](Element x) {
      Expr winner =
          min(rule.readStatistics(queryOf(x))[kWinner].as(e.getI32Type()),
              kMaxLength);
      return Exprs{select(winner < 0, kMaxLength, winner), winner + 1};
    }));
  }

  /// The maximum so far is no more than the last, so this errs on the wide
  /// side.
  void widenSpan(const KeyBlock &keys, Value blockMax, Exprs &state) {
    ValueRange span = mapAll(
        e, rowsOf(1), {blockMax, state[kMaximum], state[kBegin], state[kEnd]},
        {}, [&](Element x) {
          Expr stays = rule.isNegligible(x[0] - x[1]);
          return Exprs{
              select(stays, x[2], min(x[2], keys.first)),
              select(stays, x[3], max(x[3], keys.first + schedule.keys))};
        });
    state[kBegin] = e(span[0]);
    state[kEnd] = e(span[1]);
  }

  Exprs addToStatistics(const KeyBlock &keys, Exprs state) {
    Value products = multiply(q, loadKeys(operands.k, keys));
    Value dots = multiply(dout, loadKeys(operands.v, keys));
    Value scores = map(e, hidePairs(products, keys), byPair(keys),
                       [&](Element x) { return scoreOf(keys, x); });
    Value blockMax = reduce(e, Combiner::Max, scores, 1);
    if (state.size() > kBegin)
      widenSpan(keys, blockMax, state);
    ValueRange rows =
        mapAll(e, rowsOf(1), {blockMax, state[kMaximum]}, {}, [&](Element x) {
          Expr largest = max(x[0], x[1]),
               shift = select(largest == -INFINITY, 0, largest);
          return Exprs{largest, shift, rule.weightOf(x[1] - shift)};
        });
    Value maximum = rows[0], finiteShift = rows[1], decay = rows[2];
    auto add = [&](Value sums, Value terms) {
      return e(map(e,
                   {sums, decay, reduce(e, Combiner::Add, terms, kPartialSums)},
                   [](Element x) { return fma(x[0], x[1], x[2]); }));
    };

    Value weights = map(e, {scores, finiteShift},
                        [&](Element x) { return rule.weightOf(x[0] - x[1]); });
    state[kWeights] = add(state[kWeights], weights);
    Value weightedDots =
        map(e, {weights, dots}, [](Element x) { return x[0] * x[1]; });
    state[kWeightedDots] = add(state[kWeightedDots], weightedDots);
    state[kMaximum] = e(maximum);
    return state;
  }

  Value multiply(Value own, Value other) {
    return dotRows(e, rowsOf(schedule.keys), own, other);
  }

  Pair queryOf(Element x) const {
    return {queries.batch,
            queries.head,
            queries.box.tokenOf(queries.sequence.exists()
                                    ? clamp(x.row, 0, max(queries.last, 0))
                                    : min(x.row, queries.last)),
            {}};
  }

  BackwardRule &rule;
  Value q, dout;
};

} // namespace

void emitStatistics(Emitter &e, const Operands &operands, const QueryItem &item,
                    BackwardRule &rule, const std::optional<Spans> &spans) {
  QuerySweep(e, operands, item, rule).findStatistics(spans);
}

void emitQueryGradient(Emitter &e, const Operands &operands,
                       const QueryItem &item, BackwardRule &rule,
                       const Tokens &dq) {
  QuerySweep(e, operands, item, rule).findGradient(dq);
}

} // namespace mlir::attn
