//===- Rules.cpp - The backward rule of each reducer ----------------------===//

#include "attn/Dialect/Attn/Transforms/Backward/Rules.h"

#include "attn/Support/Adjoint.h"
#include "attn/Support/Generic.h"
#include "mlir/IR/IRMapping.h"

#include <cmath>

namespace mlir::attn {

using llvm::numbers::log2e;

BackwardRule::BackwardRule(Emitter &e, OnlineBackwardOp op,
                           ArrayRef<Read> found, RuleOptions given)
    : reads(e, op, found, given.early), e(e), op(op), options(given),
      blockQueries(given.blocks ? given.blocks->getSize() : 1),
      numStatistics(op.getArgmax() ? kWinner + 1 : kWinner),
      isRegular(!given.blocks || given.blocks->isRegular()),
      tau(op.getTau() ? e(op.getTau()) : e.f32(1)), inverseTau(1 / tau),
      exponentScale(options.approximate ? inverseTau * log2e : inverseTau),
      factor(getScale(e, op) * inverseTau), outGrad(op.getOutGrad()) {
  if (!op.getOutput().empty())
    outGrad = tabulate(e, emptyLike(e, outGrad), [&](ArrayRef<Expr> at) {
      IRMapping copies;
      return throughOutput(op, at, op.getOutput().getArguments().back(),
                           copies)[0];
    });
  if (!op.getArgmax())
    dots = dotAlongRows(e, outGrad, op.getSaved()[0]);

  Exprs q = e.dims(op.getQuery());
  Exprs shape{q[kBatch], q[kHead],
              options.blocks ? options.blocks->getCount() : q[kToken],
              e.index(numStatistics), e.index(blockQueries)};
  statistics = tabulate(
      e, allocate(e, Storage::Buffer, shape, e.getF32Type()),
      [&](ArrayRef<Expr> at) {
        Expr query = at[2] * blockQueries + at[4], isReal = query < q[kToken];
        if (!isRegular) {
          QueryBlock block =
              options.blocks->at(at[0].toI32(), at[1].toI32(), at[2].toI32());
          Expr row = block.first + at[4].toI32();
          query = block.box.tokenOf(row);
          isReal = block.isReal(row);
        }
        return e.choose(
            isReal, [&] { return ofRealQuery(at[3], {at[0], at[1], query}); },
            [&] { return select(at[3] == int{kShift}, e.f32(INFINITY), 0); });
      });
}

Expr BackwardRule::ofRealQuery(Expr statistic, const Exprs &row) const {
  OnlineBackwardOp backward = op;
  if (backward.getArgmax())
    return select(statistic == int{kWinner},
                  e.read(backward.getSaved()[0], row).as(e.getF32Type()), 0);
  Expr lse = e.read(backward.getSaved()[1], row), delta = e.read(dots, row);
  if (backward.getLseGrad())
    delta = delta - e.read(backward.getLseGrad(), row);
  Expr shift = options.binaryShift ? lse * log2e : lse;
  return select(statistic == int{kShift},
                select(lse == -INFINITY, INFINITY, shift),
                select(lse == -INFINITY, 0, delta));
}

Exprs BackwardRule::placeOf(const Pair &pair, int64_t statistic) const {
  return {pair.batch, pair.head, pair.query / blockQueries, e.index(statistic),
          pair.query % blockQueries};
}

Exprs BackwardRule::readStatistics(const Pair &pair) const {
  return llvm::map_to_vector(llvm::seq(numStatistics), [&](int64_t statistic) {
    // To find a token's block would take longer than to compute this again.
    return isRegular ? e.read(statistics, placeOf(pair, statistic))
                     : ofRealQuery(e.index(statistic),
                                   {pair.batch, pair.head, pair.query});
  });
}

void BackwardRule::writeStatistics(const Pair &pair, Expr largest, Expr sum,
                                   Expr sumOfDots) const {
  e.write(select(sum == 0, INFINITY, fma(tau, log(sum), largest)), statistics,
          placeOf(pair, kShift));
  e.write(select(sum == 0, 0, sumOfDots / sum), statistics,
          placeOf(pair, kDelta));
}

Expr BackwardRule::weightOf(Expr difference) const {
  Expr exponent = difference * exponentScale;
  return options.approximate ? fastExp2(exponent) : exp(exponent);
}

PairGradient BackwardRule::differentiate(const Pair &pair, Expr scaledProduct,
                                         Expr hidden, Expr dot,
                                         ArrayRef<Expr> ofQuery) {
  Region &score = op.getScore(), &weight = op.getWeight();
  Exprs arguments = pair.getArguments(scaledProduct);
  IRMapping copies;
  Expr z = score.empty() ? scaledProduct
                         : inlineRegion(e, score, arguments, copies)[0];
  Expr w = weight.empty()
               ? e.f32(1)
               : inlineRegion(e, weight, ArrayRef(arguments).drop_front(),
                              copies)[0];
  Expr p = weightOf(select(hidden, -INFINITY, z) - ofQuery[kShift]);
  Expr dz = p * (weight.empty() ? dot - ofQuery[kDelta]
                                : fma(w, dot, -ofQuery[kDelta]));

  // A region may have no finite derivative at a hidden pair.
  Exprs adjoints;
  auto through = [&](Region &region, Expr seed, ValueRange inputs) {
    for (Expr adjoint : emitAdjoints(e, region.front(), copies, seed, inputs))
      adjoints.push_back(Value(adjoint) == Value(seed)
                             ? seed
                             : select(seed == 0, 0, adjoint.toF32()));
  };
  if (score.empty()) {
    adjoints.push_back(dz);
  } else {
    SmallVector<Value> inputs = getValuesRead(reads.getPairReads(), score);
    inputs.insert(inputs.begin(), score.getArgument(0));
    through(score, dz, inputs);
  }
  if (!weight.empty())
    through(weight, p * dot, getValuesRead(reads.getPairReads(), weight));

  Expr part =
      op.getArgmax()
          ? select(ofQuery[kWinner].as(e.getI32Type()) == pair.key, e.f32(1), 0)
          : p * w;
  return {part, adjoints.front(), Exprs(ArrayRef(adjoints).drop_front())};
}

void BackwardRule::endSweep(Sweep sweep) {
  reads.offerRows(
      sweep, [&](const Pair &pair) { return readStatistics(pair)[kDelta]; });
  if (sweep == Sweep::Second)
    reads.finish(inverseTau);
}

} // namespace mlir::attn
