//===- Polynomials.h - Functions that libdevice makes too slow --*- C++ -*-===//

#ifndef ATTN_CONVERSION_LOOPSTOTASKS_POLYNOMIALS_H
#define ATTN_CONVERSION_LOOPSTOTASKS_POLYNOMIALS_H

#include "mlir/IR/Operation.h"

namespace mlir::attn {

/// Rewrites erf in f32, and sin and cos of a widened f16, as short code with no
/// branch. Each stays within three units in the last place of f32.
void usePolynomials(Operation *root);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_LOOPSTOTASKS_POLYNOMIALS_H
