//===- Generic.h - Arrays, linalg.generic and sums --------------*- C++ -*-===//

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

/// Whether arrays are tensors or buffers.
enum class Storage : uint8_t { Tensor, Buffer };

/// A new array that holds nothing yet.
Value allocate(Emitter &e, Storage storage, ArrayRef<Expr> sizes, Type element);

/// A new array of the same kind, sizes and element type.
Value emptyLike(Emitter &e, Value array);

/// Adds float arrays in f32, and returns the array that holds the sum.
Value addUp(Emitter &e, ArrayRef<Value> terms, Value sum);

/// A new buffer of zeros.
Value allocateZeros(Emitter &e, ArrayRef<Expr> sizes, Type element);

/// Adds to an integer or float element of `buffer`, and returns what it held.
Expr addAtomically(Expr amount, Value buffer, ArrayRef<Expr> indices);

/// Sets each element of `array` to a function of its indices, and returns the
/// array that holds them.
Value tabulate(Emitter &e, Value array,
               function_ref<Expr(ArrayRef<Expr>)> element);

/// A loop that adds up an f32 `term` for each counter in [0, count).
Expr sumOver(Expr count, function_ref<Expr(Expr)> term);

/// Likewise over [begin, end), and in i32. A `term` that is a condition counts
/// 1 where it holds.
Expr countOver(Term begin, Expr end, function_ref<Expr(Expr)> term);

/// For each row of two arrays of one shape, their dot product in f32.
Value dotAlongRows(Emitter &e, Value a, Value b);

/// For each index of `like` but the last, an f32: `combine` over the last axis
/// of `term`, starting from 0. It is for few and long rows: `ways` GPU threads
/// share one, and take neighbouring elements.
Value reduceLastAxis(Emitter &e, Value like, int64_t ways,
                     function_ref<Expr(Expr, Expr)> combine,
                     function_ref<Expr(ArrayRef<Expr>)> term);

} // namespace mlir::attn

#endif // ATTN_SUPPORT_GENERIC_H
