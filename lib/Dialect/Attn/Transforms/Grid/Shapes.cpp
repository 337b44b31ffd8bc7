//===- Shapes.cpp - The shapes of boxes that fit a window -----------------===//

#include "attn/Dialect/Attn/Transforms/Grid/Shapes.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"
#include "mlir/IR/IRMapping.h"

#include <cmath>
#include <map>

namespace mlir::attn {

/// The queries that are tried: a few spans in the middle of a long axis.
static constexpr int64_t kLongAxis = int64_t{1} << 28, kSamples = 4;

/// What a window is taken for if it is known only at run time.
static constexpr int64_t kUnknownReach = 16;

/// In keys: what a step costs, and masking each key on one axis.
static constexpr double kStepCost = 24, kMaskCost = 0.12;

namespace {

/// What `visit` yields.
using Ranges = std::array<int64_t, 4>;

/// For one span of queries, on average.
struct Visits {
  double steps = 0, onEdge = 0;
};

class Estimator {
public:
  Estimator(OnlineOpInterface op, KeyBoxes start) : op(op), start(start) {}

  double costOf(ArrayRef<int64_t> queries, ArrayRef<int64_t> keys) {
    double steps = 1, masks = 0, volume = 1;
    for (size_t axis : llvm::seq(queries.size())) {
      Visits visits = count(sample(axis, queries[axis]), keys[axis]);
      steps *= visits.steps;
      masks += visits.onEdge / visits.steps;
      volume *= static_cast<double>(keys[axis]);
    }
    return steps * (volume * (1 + kMaskCost * masks) + kStepCost);
  }

private:
  /// Folds a copy of the region.
  Ranges evaluate(size_t axis, int64_t first, int64_t last) {
    Ranges unknown{first - kUnknownReach, last + kUnknownReach + 1,
                   last - kUnknownReach, first + kUnknownReach + 1};
    if (op.getVisit().empty())
      return unknown;
    Block scratch, &body = op.getVisit().front();
    Emitter e(op.getLoc(), op.getContext());
    e.setInsertionPointToEnd(&scratch);
    IRMapping values;
    values.map(body.getArguments(),
               toValues({e.i32(static_cast<int64_t>(axis)), e.i32(kLongAxis),
                         e.i32(first), e.i32(last)}));
    for (Operation &each : body.without_terminator())
      if (SmallVector<Value> folded;
          succeeded(e.tryFold(e.clone(each, values), folded)))
        values.map(each.getResults(), folded);

    Ranges ranges;
    for (auto [bound, yielded] :
         llvm::zip(ranges, body.getTerminator()->getOperands())) {
      std::optional<int64_t> known =
          getConstantIntValue(values.lookupOrDefault(yielded));
      if (!known)
        return unknown;
      bound = std::clamp<int64_t>(*known, 0, kLongAxis);
    }
    return ranges;
  }

  ArrayRef<Ranges> sample(size_t axis, int64_t side) {
    SmallVector<Ranges> &found = samples[{axis, side}];
    for (int64_t first = kLongAxis / 2 / side * side; found.size() < kSamples;
         first += side)
      found.push_back(evaluate(axis, first, first + side - 1));
    return found;
  }

  Visits count(ArrayRef<Ranges> all, int64_t side) const {
    Visits visits;
    for (auto [begin, end, clearBegin, clearEnd] : all) {
      int64_t origin = start == KeyBoxes::AtCorner ? begin : all.front()[0];
      auto down = [&](int64_t x) {
        return llvm::divideFloorSigned(x - origin, side);
      };
      int64_t steps = std::max<int64_t>(down(end + side - 1) - down(begin), 1);
      int64_t clear = std::clamp<int64_t>(
          down(clearEnd) - down(clearBegin + side - 1), 0, steps);
      visits.steps += static_cast<double>(steps) / kSamples;
      visits.onEdge += static_cast<double>(steps - clear) / kSamples;
    }
    return visits;
  }

  OnlineOpInterface op;
  KeyBoxes start;
  std::map<std::pair<size_t, int64_t>, SmallVector<Ranges>> samples;
};

} // namespace

/// Every box of `volume`, those with the longest rows first.
static SmallVector<Sides> shapesOf(size_t axes, int64_t volume) {
  if (axes == 1)
    return {Sides{volume}};
  SmallVector<Sides> all;
  for (int64_t last = volume & -volume; last > 0; last /= 2)
    for (const Sides &leading : shapesOf(axes - 1, volume / last))
      all.emplace_back(leading).push_back(last);
  return all;
}

BoxShapes chooseBoxes(OnlineOpInterface op, int64_t queries, int64_t keys,
                      KeyBoxes start) {
  size_t axes = op.getGrid().size();
  if (axes == 0)
    return {};
  Estimator estimator(op, start);
  BoxShapes best{{}, {}, INFINITY};
  for (const Sides &ofQueries : shapesOf(axes, queries))
    for (const Sides &ofKeys : shapesOf(axes, keys))
      if (double cost = estimator.costOf(ofQueries, ofKeys);
          cost < 0.999 * best.cost)
        best = {ofQueries, ofKeys, cost};
  return best;
}

} // namespace mlir::attn
