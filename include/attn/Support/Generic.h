//===- Generic.h - linalg.generic from expressions --------------*- C++ -*-===//

#ifndef ATTN_SUPPORT_GENERIC_H
#define ATTN_SUPPORT_GENERIC_H

#include "attn/Support/Expr.h"

namespace mlir::attn {

/// An operand of a generic op, and the loop that indexes each of its axes.
struct Indexed {
  Value array;
  SmallVector<unsigned, 4> loops;

  /// Indexed by the first loops, in order.
  static Indexed leading(Value array);
};

/// Builds a `linalg.generic` on tensors or on buffers. `body` takes an element
/// of each input, then of each output, and returns one for each output. A loop
/// that does not index the first output is a reduction.
ValueRange generic(Emitter &e, ArrayRef<Indexed> inputs,
                   ArrayRef<Indexed> outputs,
                   function_ref<Exprs(ArrayRef<Expr>)> body);

/// The counter of a loop of the generic op that is being built.
Expr loopIndex(Emitter &e, unsigned loop);

} // namespace mlir::attn

#endif // ATTN_SUPPORT_GENERIC_H
