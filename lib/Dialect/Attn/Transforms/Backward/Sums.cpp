//===- Sums.cpp - A gradient that many threads add to ---------------------===//

#include "attn/Dialect/Attn/Transforms/Backward/Sums.h"

#include "attn/Support/Generic.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <cmath>

namespace mlir::attn {

static constexpr int64_t kInfinityBits = 0x7F800000;

/// Copies are made up to 2^9, and up to 2^20 elements in all. They are added up
/// in two rounds, the first of which leaves `kParts` sums.
static constexpr int64_t kCopyBits = 9, kElementBits = 20, kParts = 16;

static Exprs inCopy(Expr copy, ArrayRef<Expr> element) {
  Exprs place{copy.toIndex()};
  llvm::append_range(place, element);
  return place;
}

/// An f64, from an i64.
static Expr powerOfTwo(Expr exponent) {
  return ((exponent + 1023) << 52).as(exponent.getEmitter().getF64Type());
}

Sums::Sums(Emitter &e, Value gradient, bool deterministic, Expr countBits,
           bool crowded)
    : e(e), gradient(gradient), crowded(crowded), copies(e.i32(1)) {
  Exprs shape = e.dims(gradient);
  Expr elements = e.i64(1);
  for (Expr size : shape)
    elements = elements * size.to(e.getI64Type());
  nonEmpty = elements > 0;
  if (crowded)
    copies =
        1 << clamp(kElementBits - bitLength(elements), 0, kCopyBits).toI32();
  shape = inCopy(copies, shape);
  sums = allocateZeros(e, shape,
                       deterministic ? Type(e.getI64Type()) : e.getF32Type());
  if (!deterministic)
    return;
  largest = allocateZeros(e, shape, e.getI32Type());
  // The sweeps may round a term differently, so one bit is spare.
  precision = max(61 - countBits, 0);
}

Expr Sums::exponentOfUnit(Expr largestBits) const {
  // An f32 whose exponent field is x is below 2^(x - 126).
  return (largestBits >> 23).to(e.getI64Type()) - 126 - precision;
}

void Sums::offer(Sweep sweep, ArrayRef<Expr> element, Expr term,
                 Expr lot) const {
  Exprs place = inCopy(lot && copies - 1, element);
  if (!largest) {
    if (sweep == Sweep::First)
      addAtomically(term, sums, place);
    return;
  }
  // Magnitudes order as their bits do, and NaN comes last.
  if (sweep == Sweep::First) {
    memref::AtomicRMWOp::create(e, arith::AtomicRMWKind::maxs,
                                abs(term).as(e.getI32Type()), largest,
                                toValues(place));
    return;
  }
  Expr units = term.to(e.getF64Type()) *
               powerOfTwo(-exponentOfUnit(e.read(largest, place)));
  Expr limit = powerOfTwo(precision + 1);
  Expr rounded = e(math::RoundEvenOp::create(e, clamp(units, -limit, limit)));
  addAtomically(rounded.to(e.getI64Type()), sums, place);
}

void Sums::finish(Expr factor) const {
  auto sumAt = [&](ArrayRef<Expr> place) {
    Expr sum = e.read(sums, place);
    if (!largest)
      return sum;
    Expr bits = e.read(largest, place);
    Expr exact = sum.to(e.getF64Type()) * powerOfTwo(exponentOfUnit(bits));
    return select(bits >= kInfinityBits, NAN, exact.toF32());
  };
  if (!crowded) {
    tabulate(e, gradient, [&](ArrayRef<Expr> element) {
      return sumAt(inCopy(e.index(0), element)) * factor;
    });
    return;
  }
  Expr count = min(copies, kParts);
  Value parts = tabulate(
      e,
      allocate(e, Storage::Buffer, inCopy(count, e.dims(gradient)),
               e.getF32Type()),
      [&](ArrayRef<Expr> at) {
        return sumOver(copies / count, [&](Expr n) {
          return sumAt(inCopy(n * count + at[0].toI32(), at.drop_front()));
        });
      });
  tabulate(e, gradient, [&](ArrayRef<Expr> element) {
    return factor * sumOver(count, [&](Expr n) {
             return e.read(parts, inCopy(n, element));
           });
  });
}

} // namespace mlir::attn
