//===- Softmax.h - The spellings of a softmax -------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_SOFTMAX_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_SOFTMAX_H

#include "Formula.h"

namespace mlir::attn::raising {

/// The scores of which `weights` is the softmax over the keys, or null. A row
/// with no finite score may be set to zeros.
const Formula *matchSoftmax(const Formula &weights);

} // namespace mlir::attn::raising

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_SOFTMAX_H
