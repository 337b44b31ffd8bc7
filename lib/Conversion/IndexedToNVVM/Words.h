//===- Words.h - Elements in 32-bit registers -------------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_INDEXEDTONVVM_WORDS_H
#define ATTN_CONVERSION_INDEXEDTONVVM_WORDS_H

#include "attn/Support/Expr.h"

namespace mlir::attn {

/// An i1 takes a byte.
int64_t bytesOf(Type element);

/// Elements of any one type, converted to `element`, as i32 words.
Exprs packWords(ArrayRef<Expr> elements, Type element);
Exprs unpackWords(ArrayRef<Expr> words, Type element);

/// In bytes, as an i64.
Expr lastStrideOf(Emitter &e, Value array);

/// The address of an element, as an i64. The indices are i32s that are not
/// negative. Without `lastStride`, a row's elements lie together.
Expr addressOf(Value array, ArrayRef<Expr> at, Expr lastStride = {});

/// Whether each span of `count` elements of a row is whole, lies together and
/// is aligned for the accesses below.
Expr hasAlignedSpans(Emitter &e, Value array, int64_t count);

/// The address is a multiple of the size, or of 16 if that is less.
Exprs loadWords(Expr address, int64_t count);
void storeWords(ArrayRef<Expr> words, Expr address);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_INDEXEDTONVVM_WORDS_H
