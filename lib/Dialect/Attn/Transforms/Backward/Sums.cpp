//===- Sums.cpp - A gradient that many threads add to ---------------------===//

#include "attn/Dialect/Attn/Transforms/Backward/Sums.h"

#include "attn/Support/Generic.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

#include <cmath>

namespace mlir::attn {

static constexpr int64_t kInfinityBits = 0x7F800000;

static void update(arith::AtomicRMWKind how, Expr operand, Value buffer,
                   ArrayRef<Expr> place) {
  memref::AtomicRMWOp::create(operand.getEmitter(), how, operand, buffer,
                              toValues(place));
}

static Expr powerOfTwo(Expr exponent) {
  return ((exponent + 1023) << 52).as(exponent.getEmitter().getF64Type());
}

Sums::Sums(Emitter &e, Value gradient, bool deterministic, Expr countBits)
    : e(e), gradient(gradient), nonEmpty(e.i1(true)) {
  Exprs shape = e.dims(gradient);
  for (Expr size : shape)
    nonEmpty = nonEmpty && size > 0;
  sums = allocateZeros(e, shape,
                       deterministic ? Type(e.getI64Type()) : e.getF32Type());
  if (!deterministic)
    return;
  largest = allocateZeros(e, shape, e.getI32Type());
  // The sweeps may round a term differently, so one bit is spare.
  precision = max(61 - countBits, 0);
}

Expr Sums::exponentOfUnit(Expr largestBits) const {
  return (largestBits >> 23).to(e.getI64Type()) - 126 - precision;
}

void Sums::offer(Sweep sweep, ArrayRef<Expr> place, Expr term) const {
  using How = arith::AtomicRMWKind;
  if (!largest) {
    if (sweep == Sweep::First)
      update(How::addf, term, sums, place);
    return;
  }
  // Magnitudes order as their bits do, and NaN comes last.
  if (sweep == Sweep::First)
    return update(How::maxs, abs(term).as(e.getI32Type()), largest, place);
  Expr units = term.to(e.getF64Type()) *
               powerOfTwo(-exponentOfUnit(e.read(largest, place)));
  Expr limit = powerOfTwo(precision + 1);
  Expr rounded = e(math::RoundEvenOp::create(e, clamp(units, -limit, limit)));
  update(How::addi, rounded.to(e.getI64Type()), sums, place);
}

void Sums::finish(Expr factor) const {
  tabulate(e, gradient, [&](ArrayRef<Expr> at) {
    Expr sum = e.read(sums, at);
    if (largest) {
      Expr bits = e.read(largest, at);
      Expr exact = sum.to(e.getF64Type()) * powerOfTwo(exponentOfUnit(bits));
      sum = select(bits >= kInfinityBits, NAN, exact.toF32());
    }
    return sum * factor;
  });
}

} // namespace mlir::attn
