//===- Mma.cpp - mma.sync, and its operands -------------------------------===//

#include "Mma.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn {

template <typename Convert>
static Value convertPair(Type element, Expr low, Expr high) {
  return Convert::create(low.getEmitter(), VectorType::get(2, element), high,
                         low, /*random_bits=*/Value(),
                         NVVM::FPRoundingMode::RN);
}

Expr roundPair(Type element, Expr low, Expr high) {
  Emitter &e = low.getEmitter();
  Value pair =
      element.isBF16()
          ? convertPair<NVVM::ConvertF32x2ToBF16x2Op>(element, low, high)
          : convertPair<NVVM::ConvertF32x2ToF16x2Op>(element, low, high);
  return e(LLVM::BitcastOp::create(e, e.getI32Type(), pair));
}

SmallVector<Value> unpackFour(Emitter &e, Value four) {
  return llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t n) -> Value {
    return LLVM::ExtractValueOp::create(e, four, n);
  });
}

void mmaSync(Emitter &e, Type element, ArrayRef<Value> a, ArrayRef<Value> b,
             MutableArrayRef<Value> sums) {
  // The op takes bf16 as i32, but f16 as vectors.
  auto typed = [&](ArrayRef<Value> registers) {
    return llvm::map_to_vector(registers, [&](Value x) -> Value {
      return element.isBF16()
                 ? x
                 : LLVM::BitcastOp::create(e, VectorType::get(2, element), x);
    });
  };
  NVVM::MMATypes type =
      element.isBF16() ? NVVM::MMATypes::bf16 : NVVM::MMATypes::f16;
  Type four = LLVM::LLVMStructType::getLiteral(
      e.getContext(), SmallVector<Type>(4, e.getF32Type()));
  SmallVector<Value> left = typed(a), right = typed(b);
  Value product = NVVM::MmaOp::create(
      e, four, left, right, ValueRange(sums), ArrayRef<int64_t>{16, 8, 16},
      /*b1Op=*/std::nullopt, /*intOverflow=*/std::nullopt,
      std::array{type, type},
      std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
  llvm::copy(unpackFour(e, product), sums.begin());
}

} // namespace mlir::attn
