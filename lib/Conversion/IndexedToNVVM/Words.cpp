//===- Words.cpp - Elements in 32-bit registers ---------------------------===//

#include "Words.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Mma.h"

#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

static constexpr int64_t kWordBytes = 4, kAccessWords = 4;

int64_t bytesOf(Type element) {
  return llvm::divideCeilSigned(element.getIntOrFloatBitWidth(), 8);
}

Exprs packWords(ArrayRef<Expr> elements, Type element) {
  Emitter &e = elements[0].getEmitter();
  Type bits = e.getIntegerType(element.getIntOrFloatBitWidth());
  int64_t bytes = bytesOf(element), perWord = kWordBytes / bytes;
  Exprs words;
  for (; !elements.empty(); elements = elements.drop_front(perWord)) {
    if (perWord == 1) {
      words.push_back(elements[0].to(element).as(bits));
    } else if (perWord == 2 && elements[0].getType().isF32()) {
      words.push_back(roundPair(element, elements[0], elements[1]));
    } else if (perWord == 2) {
      // As a vector, it takes one byte permute, and not a mask and a shift.
      Value pair = LLVM::PoisonOp::create(e, VectorType::get(2, bits));
      for (int64_t n : {0, 1})
        pair = LLVM::InsertElementOp::create(e, pair, elements[n].as(bits),
                                             e.i32(n));
      words.push_back(e(LLVM::BitcastOp::create(e, e.getI32Type(), pair)));
    } else {
      Expr &word = words.emplace_back(e.i32(0));
      for (int64_t n : llvm::seq(perWord))
        word = word || elements[n].as(bits).unsignedTo(e.getI32Type())
                           << 8 * bytes * n;
    }
  }
  return words;
}

Exprs unpackWords(ArrayRef<Expr> words, Type element) {
  Type bits =
      IntegerType::get(element.getContext(), element.getIntOrFloatBitWidth());
  Exprs elements;
  for (Expr word : words)
    for (int64_t byte = 0; byte < kWordBytes; byte += bytesOf(element))
      elements.push_back((word >> 8 * byte).to(bits).as(element));
  return elements;
}

Expr lastStrideOf(Emitter &e, Value array) {
  auto layout = memref::ExtractStridedMetadataOp::create(e, array);
  return e(layout.getStrides().back()).to(e.getI64Type()) *
         bytesOf(getElementTypeOrSelf(array));
}

Expr addressOf(Value array, ArrayRef<Expr> at, Expr lastStride) {
  Emitter &e = at[0].getEmitter();
  Type i64 = e.getI64Type();
  int64_t bytes = bytesOf(getElementTypeOrSelf(array));
  auto layout = memref::ExtractStridedMetadataOp::create(e, array);
  Expr address = (e(memref::ExtractAlignedPointerAsIndexOp::create(e, array)) +
                  e(layout.getOffset()) * bytes)
                     .to(i64);
  for (auto [index, stride] : llvm::zip(at.drop_back(), layout.getStrides()))
    address = address + index.unsignedTo(i64) * (e(stride).to(i64) * bytes);
  return address + at.back().unsignedTo(i64) *
                       (lastStride.exists() ? lastStride : e.i64(bytes));
}

Expr hasAlignedSpans(Emitter &e, Value array, int64_t count) {
  int64_t bytes = bytesOf(getElementTypeOrSelf(array));
  int64_t unit = std::min(count * bytes, kAccessWords * kWordBytes);
  auto layout = memref::ExtractStridedMetadataOp::create(e, array);
  Exprs strides = e.all(layout.getStrides());
  Expr bits = addressOf(array, Exprs(strides.size(), e.i32(0))).toIndex();
  for (Expr stride : ArrayRef(strides).drop_back())
    bits = bits || stride * bytes;
  return bits % unit == 0 && strides.back() == 1 &&
         e.dims(array).back() % count == 0;
}

Exprs loadWords(Expr address, int64_t count) {
  Emitter &e = address.getEmitter();
  Exprs words;
  for (int64_t n = 0; n < count; n += kAccessWords)
    for (Expr word : loadVector(e, globalPointer(address + n * kWordBytes),
                                std::min(count, kAccessWords)))
      words.push_back(word.as(e.getI32Type()));
  return words;
}

void storeWords(ArrayRef<Expr> words, Expr address) {
  auto count = static_cast<int64_t>(words.size());
  for (int64_t n = 0; n < count; n += kAccessWords)
    storeVector(address.getEmitter(), globalPointer(address + n * kWordBytes),
                toValues(words.slice(n, std::min(count, kAccessWords))));
}

} // namespace mlir::attn
