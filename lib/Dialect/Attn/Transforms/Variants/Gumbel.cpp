//===- Gumbel.cpp - attn.gumbel as attn.online ----------------------------===//

#include "Noise.h"
#include "Positions.h"
#include "Variants.h"

#include "attn/Dialect/Attn/Transforms/Backward/Rules.h"
#include "attn/Support/Generic.h"

#include <cmath>

namespace mlir::attn {

/// The largest norm of a head's tokens, or more: `[B,H]`, squared.
static Value largestSquares(Emitter &e, Value tokens) {
  Value squares = dotAlongRows(e, tokens, tokens);
  return reduceLastAxis(
      e, squares, /*ways=*/512, [](Expr a, Expr b) { return max(a, b); },
      [&](ArrayRef<Expr> at) {
        // The addition makes up for squares that underflow.
        Expr square = e.read(squares, at);
        return select(square != square, INFINITY, square + 1e-30);
      });
}

/// But for the slope, no two scores of a head differ by more than
/// `2 |scale| max|q| max|k| + noiseRange`. So once the slope has cost that much
/// and `margin`, a key is at least `margin` below the nearest one. Returns how
/// far from its query a key may be, and not be that: i32 `[B,H]`.
template <typename Op>
static Value findReach(Emitter &e, Op op, Expr noiseRange, Expr margin) {
  Value q = op.getQuery(), k = op.getKey();
  Value ofQueries = largestSquares(e, q), ofKeys = largestSquares(e, k);
  Expr scale = abs(getScale(e, op));
  Expr longest = (e.dim(q, kToken) + e.dim(k, kToken)).toF32();
  // The nearest key is the query's own position, unless queries outnumber keys.
  Expr toNearest = max(e.dim(q, kToken) - e.dim(k, kToken), 0).toF32();
  Value reach = allocate(e, Storage::Tensor, e.dims(ofQueries), e.getI32Type());
  return tabulate(e, reach, [&](ArrayRef<Expr> at) {
    Expr keyHead = at[1] / getGroupSize(e, q, k);
    Expr product =
        sqrt(e.read(ofQueries, at)) * sqrt(e.read(ofKeys, {at[0], keyHead}));
    Expr slope = readPerHead(e, op.getSlopes(), at[0], at[1]);
    // The factor covers the rounding of products, and the last terms that of
    // distances and of scores far down a slope.
    Expr keys =
        (2 * product * scale + noiseRange + margin + 1e-30) * 1.01 / slope +
        toNearest + longest * 0x1p-21 + 1;
    return select(slope > 0 && keys < kMaxLength, keys, kMaxLength);
  });
}

/// A stretch of keys scores no more than its largest product would at its
/// nearest key, with the most noise. That rules out many keys within the reach,
/// which has to allow for the largest and smallest products that norms permit.
static void addCeiling(OnlineBuilder &online, Value slopes, Expr shift,
                       Expr amount) {
  online.setCeiling([=](Expr s, const Stretch &keys) {
    Emitter &e = s.getEmitter();
    Expr slope = readPerHead(e, slopes, keys.batch, keys.head);
    Expr position = keys.query + shift;
    Expr nearest = max(max(keys.first - position, position - keys.last), 0);
    // The factor covers the rounding of long distances. All other steps round
    // as the score's do, which keeps their order.
    Expr sloped = fma(-slope, nearest.toF32() * (1 - 0x1p-20), s);
    Expr noise = select(amount >= 0, e.f32(Noise::kHighest), Noise::kLowest);
    return select(slope >= 0, fma(amount, noise, sloped), INFINITY);
  });
}

template <typename Op>
static OnlineBuilder describe(Emitter &e, Op op, Expr margin) {
  OnlineBuilder online(e, op);
  online.takeBest();
  Expr shift = getShift(e, op);
  if (op.getCausal())
    online.keysUpTo(shift);
  Expr amount = op.getNoise() ? e(op.getNoise()) : e.f32(op.getSeed() ? 1 : 0);

  if (op.getSlopes()) {
    addSlopes(online, op.getSlopes(), [=](Expr) { return shift; });
    Value reach = findReach(
        e, op, abs(amount) * (Noise::kHighest - Noise::kLowest), margin);
    online.keysWithin([=, &e](Expr batch, Expr head) {
      Expr keys = e.read(reach, {batch, head});
      return Band{shift - keys, shift + keys};
    });
    addCeiling(online, op.getSlopes(), shift, amount);
  }

  if (op.getSeed()) {
    Noise noise(e, op.getSeed(), e.dims(op.getQuery()));
    Expr rises = amount >= 0;
    online.score(
        [=](Expr s, const Pair &p) { return fma(amount, noise.gumbel(p), s); },
        [=](Expr s, const Pair &p) {
          return fma(amount, noise.gumbelBound(p, rises), s);
        });
  }
  return online;
}

SmallVector<Value> generalize(Emitter &e, GumbelOp op) {
  return describe(e, op, /*margin=*/e.f32(0)).build(op.getOutputs());
}

SmallVector<Value> generalize(Emitter &e, GumbelBackwardOp op) {
  Expr tau = op.getTau() ? e(op.getTau()) : e.f32(1);
  SmallVector<Value> wrt;
  if (op.getSlopesGrad())
    wrt.push_back(op.getSlopes());
  return describe(e, op, kNegligible * tau).buildBackward(op, wrt, op.getTau());
}

SmallVector<Value> generalize(Emitter &e, GumbelNoiseOp op) {
  Value out = op.getOutputs().front();
  Noise noise(e, op.getSeed(), e.dims(out));
  return {tabulate(e, out, [&](ArrayRef<Expr> at) {
    return noise.gumbel(
        {at[0].toI32(), at[1].toI32(), at[2].toI32(), at[3].toI32()});
  })};
}

} // namespace mlir::attn
