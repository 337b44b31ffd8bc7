//===- Sorted.cpp - The gradient of values, the same on every run ---------===//
//
// The sort leaves a row's taps in any order, so they are summed as integers, in
// units of 2^-30 of the row's largest term.
//
//===----------------------------------------------------------------------===//

#include "Sorted.h"

#include "attn/Support/Bins.h"
#include "attn/Support/Generic.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace mlir::attn {

static constexpr int64_t kPrecision = 30, kInfinityBits = 0x7F800000,
                         kTapsAtOnce = 4;

/// Two f32 factors of 2^exponent, which f32 itself may not hold.
static std::pair<Expr, Expr> splitPowerOfTwo(Expr exponent) {
  Type f32 = exponent.getEmitter().getF32Type();
  Expr biased = exponent + 2 * 127, half = biased >> 1;
  return {(half << 23).as(f32), ((biased - half) << 23).as(f32)};
}

void scatterSorted(Emitter &e, const Gather &gather, Team &team, Value dout,
                   Value dvalues) {
  Type i32 = e.getI32Type(), i64 = e.getI64Type(), f32 = e.getF32Type();
  // Magnitudes order as their bits do, and NaN comes last.
  Value largest = reduceLastAxis(
      e, dout, /*ways=*/8,
      [&](Expr a, Expr b) { return max(a.as(i32), b.as(i32)).as(f32); },
      [&](ArrayRef<Expr> at) { return abs(e.read(dout, at).toF32()); });

  Exprs sizes = e.dims(gather.samples.front());
  sizes.truncate(4);
  Expr heads = sizes[kRowHead];
  auto groupOf = [&](RowPlace place) {
    return place.batch.toIndex() * heads + place.head.toIndex();
  };
  Bins bins(e, sizes[kBatch] * heads, e.dim(dvalues, kRow),
            sizes[kRow] * sizes.back() * gather.getNumTaps(), /*words=*/2,
            sizes, [&](ArrayRef<Expr> at, Bins::Put put) {
              RowPlace query{at[0].toI32(), at[1].toI32(), at[2].toI32()};
              for (const Tap &tap : Sample(gather, query, at[3].toI32()).taps)
                put(groupOf(query), tap.row.toIndex(),
                    {query.row, tap.weight.as(i32)});
            });

  team.launch("sorted", dvalues, [&](RowPlace row) {
    // Each step takes several taps, so that their loads are in flight together.
    auto overTaps = [&](ArrayRef<Expr> initial,
                        function_ref<void(RowPlace, Expr, Exprs &)> visit) {
      Expr group = groupOf(row);
      std::pair<Expr, Expr> range = bins.rangeOf(group, row.row.toIndex());
      Expr count = range.second - range.first;
      return e.loop(
          0, ceilDiv(count, kTapsAtOnce), initial,
          [&](Expr step, ArrayRef<Expr> carried) {
            auto taps =
                llvm::map_to_vector(llvm::seq(kTapsAtOnce), [&](int64_t n) {
                  Expr number = step * kTapsAtOnce + n;
                  Exprs words =
                      bins.entryAt(group, range.first + min(number, count - 1));
                  return Tap{words[0],
                             select(number < count, words[1].as(f32), 0)};
                });
            Exprs state(carried);
            for (const Tap &tap : taps)
              visit({row.batch, tap.row, row.head}, tap.weight, state);
            return state;
          });
    };
    Expr bound =
        overTaps(e.i32(0), [&](RowPlace query, Expr weight, Exprs &soFar) {
          Expr term =
              weight * e.read(largest, {query.batch, query.row, query.head});
          soFar[0] = max(soFar[0], abs(term).as(i32));
        })[0];
    Expr exponent = kPrecision + 126 - (bound >> 23);
    std::pair<Expr, Expr> up = splitPowerOfTwo(exponent),
                          down = splitPowerOfTwo(-exponent);

    Exprs sums = overTaps(
        Exprs(team.getLaneChannels(), e.i64(0)),
        [&](RowPlace query, Expr weight, Exprs &soFar) {
          for (auto [sum, x] : llvm::zip(soFar, team.load(dout, query))) {
            // The clamp is for padding, and for rows that come out as NaN.
            Expr units =
                clamp(weight * x * up.first * up.second, -0x1p30, 0x1p30);
            sum = sum + e(math::RoundEvenOp::create(e, units)).toI32().to(i64);
          }
        });
    for (Expr &sum : sums)
      sum = select(bound >= kInfinityBits, NAN,
                   sum.toF32() * down.first * down.second);
    team.store(sums, dvalues, row);
  });
}

} // namespace mlir::attn
