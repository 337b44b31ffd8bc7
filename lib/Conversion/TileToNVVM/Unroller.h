//===- Unroller.h - The body of a map, once for each register ---*- C++ -*-===//
//
// A thread's rows and columns differ by constants, and a body mostly uses their
// difference. Keeping the constants apart shows that `i - j` has 34 values
// among 64 elements, and turns each conversion of it to f32, and each
// comparison, into one instruction with an immediate. LLVM finds none of this.
// Likewise for the quotient and remainder that give a place in a box.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_TILETONVVM_UNROLLER_H
#define ATTN_CONVERSION_TILETONVVM_UNROLLER_H

#include "attn/Support/Expr.h"

namespace mlir::attn::tile {

/// The i32 `base + constant`.
struct Offset {
  Expr base;
  int64_t constant = 0;
  /// Whether both are known to be small, and not negative.
  bool isNatural = false;
};

/// Clones `body` for one element, and returns what it yields. A sum of a row or
/// column must not wrap around where it is compared or converted, and past 2^24
/// a conversion may round twice.
SmallVector<Value> unrollElement(Emitter &e, Block &body, Offset row,
                                 Offset column, ValueRange elements);

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_UNROLLER_H
