//===- Taps.h - Describing a variant of attn.gather -------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_TAPS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_TAPS_H

#include "attn/Dialect/Attn/Transforms/Sample.h"

namespace mlir::attn {

struct SampleArguments {
  Expr batch, query, head, index;
  /// Of each array of samples in turn.
  ArrayRef<Expr> elements;
};

inline Tap tapIf(Expr counts, Expr row, Expr weight) {
  return {select(counts, row, -1), weight};
}

using Taps = SmallVector<Tap, 4>;
using TapsOf = function_ref<Taps(const SampleArguments &)>;

/// Builds the `attn.gather` that stands for `source`, and returns out.
Value gather(Emitter &e, Operation *source, Value values, ValueRange samples,
             Value out, TapsOf tapsOf);

/// Likewise. `gradients` are for `values`, then for each of `samples`.
SmallVector<Value> gatherBackward(Emitter &e, Operation *source, Value values,
                                  ValueRange samples, Value outGrad,
                                  bool deterministic, ValueRange gradients,
                                  TapsOf tapsOf);

/// Samples whose fifth axis is 2, with that size in their type.
Value asPairs(Emitter &e, Value array);

/// `trunc(position)` clamped to `[0,size)`, as an i32. Any float will do.
Expr cellAt(Expr position, Expr size);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_TAPS_H
