//===- FixedPoint.cpp - Sums that no order changes ------------------------===//

#include "FixedPoint.h"
#include "lib/Conversion/GPUCommon/Memory.h"

#include "attn/Support/Generic.h"

#include <cmath>

namespace mlir::attn {

static constexpr int64_t kPrecision = 30;
static constexpr int64_t kFractionBits = 23, kBias = 127, kNotFinite = 255;

/// Counting dout as at least this keeps a scaled weight finite.
static constexpr double kLeastGradient = 0x1p-90;

static Exprs indicesOf(RowPlace row) {
  return {row.batch, row.head, row.row + 1};
}

/// The power of two that is the unit. Both it and its inverse are normal.
static Expr logOfUnit(Expr exponent) {
  return max(exponent - (kBias - 1 + kPrecision), 1 - kBias);
}

static Expr powerOfTwo(Expr n) {
  return ((n + kBias) << kFractionBits).as(n.getEmitter().getF32Type());
}

FixedPoint::FixedPoint(Emitter &e, Value values) {
  Exprs shape = e.dims(values);
  exponents = allocateZeros(
      e, {shape[kBatch], shape[kRowHead], shape[kRow] + 1}, e.getI32Type());
}

Expr FixedPoint::exponentOf(RowPlace row) const {
  return row.row.getEmitter().read(exponents, indicesOf(row));
}

void FixedPoint::observe(RowPlace query, ArrayRef<Tap> taps,
                         Expr largest) const {
  Emitter &e = largest.getEmitter();
  Expr gradient = select(largest < kLeastGradient, kLeastGradient, largest);
  // Few taps raise an exponent. A stale read only costs a needless atomic.
  Exprs known = llvm::map_to_vector(taps, [&](const Tap &tap) {
    return exponentOf({query.batch, tap.row, query.head});
  });
  for (size_t n : llvm::seq(taps.size())) {
    Expr exponent =
        abs(taps[n].weight * gradient).as(e.getI32Type()) >> kFractionBits;
    e.when(exponent > known[n], [&] {
      Expr address = globalAddress(
          e, exponents, indicesOf({query.batch, taps[n].row, query.head}));
      updateAtomically(LLVM::AtomicBinOp::max, globalPointer(address),
                       exponent);
    });
  }
}

Expr FixedPoint::scale(Expr weight, RowPlace row) const {
  return weight * powerOfTwo(-logOfUnit(exponentOf(row)));
}

Expr FixedPoint::toInteger(Expr term) {
  return term.toI32().to(term.getEmitter().getI64Type());
}

Exprs FixedPoint::toFloats(ArrayRef<Expr> sums, RowPlace row) const {
  Expr exponent = exponentOf(row), unit = powerOfTwo(logOfUnit(exponent));
  return llvm::map_to_vector(sums, [&](Expr sum) {
    return select(exponent == kNotFinite, NAN, sum.toF32() * unit);
  });
}

} // namespace mlir::attn
