//===- Mma.h - mma.sync, and its operands -----------------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_GPUCOMMON_MMA_H
#define ATTN_CONVERSION_GPUCOMMON_MMA_H

#include "attn/Support/Expr.h"

namespace mlir::attn {

/// Two f32s, rounded to the 16-bit float `element`, as one i32.
Expr roundPair(Type element, Expr low, Expr high);

/// The fields of a struct of four registers.
SmallVector<Value> unpackFour(Emitter &e, Value four);

/// `sums += a * b`, as m16n8k16. `a` is four i32s, `b` two, and `sums` four
/// f32s.
void mmaSync(Emitter &e, Type element, ArrayRef<Value> a, ArrayRef<Value> b,
             MutableArrayRef<Value> sums);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_GPUCOMMON_MMA_H
