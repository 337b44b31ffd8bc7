//===- Approximations.h - Quicker arithmetic in regions ---------*- C++ -*-===//
//
// A region runs for every pair, and its result is soon rounded to 16 bits. So a
// quotient, an exponential or a tanh may be off by a few parts in a million,
// unless it is compared or rounded to a whole number.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_APPROXIMATIONS_H
#define ATTN_CONVERSION_ATTNTOTILE_APPROXIMATIONS_H

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Support/Expr.h"

namespace mlir::attn {

/// Rewrites the op's regions. A tanh is only marked, so that it keeps its short
/// derivative.
void allowApproximations(OnlineOpInterface op);

/// Where a tile program scales each element and then divides it, as a soft cap
/// does, it multiplies once.
void joinFactors(Operation *root);

/// Writes out each marked tanh of the tile programs so far. The hardware's own
/// promises 11 bits, which is enough beside bf16 weights but not beside f16.
void refineTanh(Operation *root);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_APPROXIMATIONS_H
