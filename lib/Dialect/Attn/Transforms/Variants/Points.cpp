//===- Points.cpp - attn.deformable_points as attn.gather -----------------===//

#include "Taps.h"
#include "Variants.h"

#include "attn/Support/Generic.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlir::attn {

static constexpr double kEpsilon = 1e-6;

/// The first stage of a sum over all samples has enough threads to fill a GPU,
/// and leaves the second 128 terms a thread.
static constexpr int64_t kSumWays = 128, kSumParts = kSumWays * kSumWays;

static Value emptyF32(Emitter &e, ArrayRef<Expr> sizes) {
  return allocate(e, Storage::Tensor, sizes, e.getF32Type());
}

/// Element `p` of the head that `at` starts with.
static Expr ofPoint(Value samples, ArrayRef<Expr> at, Expr p) {
  return p.getEmitter().read(samples, {at[0], at[1], at[2], p}).toF32();
}

/// A function of `[B,Q,H]`, for a reduction over the points of a head.
static Value perHead(Emitter &e, Value samples,
                     function_ref<Expr(ArrayRef<Expr>)> element) {
  return tabulate(e, emptyF32(e, ArrayRef<Expr>(e.dims(samples)).drop_back()),
                  element);
}

static Value softmax(Emitter &e, Value logits) {
  Exprs sizes = e.dims(logits);
  Value largest = perHead(e, logits, [&](ArrayRef<Expr> at) {
    return e.loop(0, sizes.back(), e.f32(-INFINITY),
                  [&](Expr p, ArrayRef<Expr> soFar) {
                    return Exprs{max(soFar[0], ofPoint(logits, at, p))};
                  })[0];
  });
  auto power = [&](ArrayRef<Expr> at, Expr p) {
    return exp(ofPoint(logits, at, p) - e.read(largest, at.take_front(3)));
  };
  Value sums = perHead(e, logits, [&](ArrayRef<Expr> at) {
    return sumOver(sizes.back(), [&](Expr p) { return power(at, p); });
  });
  return tabulate(e, emptyF32(e, sizes), [&](ArrayRef<Expr> at) {
    return power(at, at.back()) / e.read(sums, at.drop_back());
  });
}

static Value softmaxBackward(Emitter &e, Value shares, Value sharesGrad,
                             Value logitsGrad) {
  Expr points = e.dim(logitsGrad, kSample);
  Value means = perHead(e, logitsGrad, [&](ArrayRef<Expr> at) {
    return sumOver(points, [&](Expr p) {
      return ofPoint(shares, at, p) * ofPoint(sharesGrad, at, p);
    });
  });
  return tabulate(e, logitsGrad, [&](ArrayRef<Expr> at) {
    return e.read(shares, at) *
           (e.read(sharesGrad, at) - e.read(means, at.drop_back()));
  });
}

/// Of f32 samples with these `sizes`, in a fixed order.
static Value sumAll(Emitter &e, Value samples, ArrayRef<Expr> sizes) {
  Value flat = tensor::CollapseShapeOp::create(
      e, samples, ArrayRef<ReassociationIndices>{{0, 1, 2, 3}});
  Expr count = sizes[0] * sizes[1] * sizes[2] * sizes[3];
  Value empty = emptyF32(e, min(count, kSumParts));
  Value parts = tabulate(e, empty, [&](ArrayRef<Expr> at) {
    return sumOver(ceilDiv(count - at[0], kSumParts),
                   [&](Expr n) { return e.read(flat, n * kSumParts + at[0]); });
  });
  return reduceLastAxis(
      e, empty, kSumWays, [](Expr a, Expr b) { return a + b; },
      [&](ArrayRef<Expr> at) { return e.read(parts, at); });
}

/// A sample's elements are its offset and its share of the softmax over logits.
template <typename Op>
static Taps nearestKeys(Emitter &e, Op op, const SampleArguments &s, Expr tau) {
  auto coordinate = [&](Value positions, Expr token, int64_t axis) {
    return e.read(positions, {s.batch, token, e.index(axis)}).toF32();
  };
  Expr x = coordinate(op.getQueryPos(), s.query, 0) + s.elements[0],
       y = coordinate(op.getQueryPos(), s.query, 1) + s.elements[1];
  Expr height = e(op.getHeight()).toI32(), width = e(op.getWidth()).toI32();
  Expr cell = cellAt(y + 0.5, height) * width + cellAt(x + 0.5, width);

  struct Key {
    Expr row, dx, dy, distance = {}, power = {};
  };
  auto squared = [](Expr dx, Expr dy) {
    return fma(dx, dx, fma(dy, dy, kEpsilon));
  };
  std::array<Key, 4> keys;
  Expr lastRow = e.dim(op.getValues(), kRow).toI32() - 1, finite = e.i1(true);
  for (int64_t n : llvm::seq(4)) {
    Expr row =
        clamp(e.read(op.getNearest(), {s.batch, cell, e.index(n)}), 0, lastRow);
    keys[n] = {row, coordinate(op.getKeyPos(), row, 0) - x,
               coordinate(op.getKeyPos(), row, 1) - y};
    finite = finite && squared(keys[n].dx, keys[n].dy) < INFINITY;
  }

  Expr least, sum;
  for (Key &key : keys) {
    // A sample that adds nothing must not put NaN in a gradient either.
    key.distance =
        sqrt(squared(select(finite, key.dx, 0), select(finite, key.dy, 0)));
    least = least.exists() ? min(least, key.distance) : key.distance;
  }
  // Unlike a maximum, this gives tau its whole gradient at 0.
  Expr rate = select(tau < 0, 0, tau) + kEpsilon;
  for (Key &key : keys) {
    key.power = exp(rate * (least - key.distance));
    sum = sum.exists() ? sum + key.power : key.power;
  }
  Expr scale = s.elements[2] / sum;
  return llvm::map_to_vector<4>(keys, [&](const Key &key) {
    return tapIf(finite, key.row, key.power * scale);
  });
}

SmallVector<Value> generalize(Emitter &e, DeformablePointsOp op) {
  Value offsets = asPairs(e, op.getOffsets());
  return {gather(e, op, op.getValues(), {offsets, softmax(e, op.getLogits())},
                 op.getOutputs().front(), [&](const SampleArguments &s) {
                   return nearestKeys(e, op, s, e.scalar(op.getTau()));
                 })};
}

SmallVector<Value> generalize(Emitter &e, DeformablePointsBackwardOp op) {
  ValueRange outputs = op.getOutputs();
  Value offsets = asPairs(e, op.getOffsets());
  Exprs sizes = e.dims(op.getLogits());
  Value shares = softmax(e, op.getLogits());
  // Each sample has a tau of its own, so that it gets a gradient.
  Value taus = tabulate(e, emptyF32(e, sizes),
                        [&](ArrayRef<Expr>) { return e.scalar(op.getTau()); });
  // The gradient of query_pos adds up those of offsets before they are rounded.
  bool rounds = !getElementTypeOrSelf(offsets).isF32();
  SmallVector<Value> gradients = gatherBackward(
      e, op, op.getValues(), {offsets, shares, taus}, op.getOutGrad(),
      op.getDeterministic(),
      ValueRange{outputs[3], rounds ? emptyF32(e, e.dims(offsets)) : outputs[1],
                 emptyF32(e, sizes), emptyF32(e, sizes)},
      [&](const SampleArguments &s) {
        return nearestKeys(e, op, s, s.elements[3]);
      });

  auto copy = [&](Value from, Value to) {
    return tabulate(e, to, [&](ArrayRef<Expr> at) { return e.read(from, at); });
  };
  Value queriesGrad = tabulate(e, outputs[0], [&](ArrayRef<Expr> at) {
    return sumOver(sizes[kRowHead], [&](Expr h) {
      return sumOver(sizes[kSample], [&](Expr p) {
        return e.read(gradients[1], {at[0], at[1], h, p, at[2]});
      });
    });
  });
  return {queriesGrad, rounds ? copy(gradients[1], outputs[1]) : gradients[1],
          softmaxBackward(e, shares, gradients[2], outputs[2]), gradients[0],
          copy(sumAll(e, gradients[3], sizes), outputs[4])};
}

} // namespace mlir::attn
