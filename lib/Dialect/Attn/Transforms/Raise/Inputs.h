//===- Inputs.h - q, k and v before they are prepared -----------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_INPUTS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_INPUTS_H

#include "Frame.h"

namespace mlir::attn::raising {

struct Inputs {
  Tensors tensors;
  /// What the product of these q and k lacks.
  double factor = 1;
};

/// Looks behind constant factors on q and k. It also looks behind casts that
/// widen all three tensors, if `out` is only rounded back to their type.
Inputs findInputs(const Tensors &tensors, Value out);

} // namespace mlir::attn::raising

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_INPUTS_H
