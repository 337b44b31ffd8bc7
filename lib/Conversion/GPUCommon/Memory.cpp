//===- Memory.cpp - Global and shared memory, from one thread -------------===//

#include "Memory.h"

#include "attn/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn {

static constexpr StringLiteral kSharedSymbol = "shared_memory";
static constexpr auto kSharedSpace =
    static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared);

Expr globalAddress(Emitter &e, Value memory, ArrayRef<Expr> at) {
  auto layout = memref::ExtractStridedMetadataOp::create(e, memory);
  Expr offset = e(layout.getOffset());
  for (auto [index, stride] : llvm::zip(at.drop_back(), layout.getStrides()))
    offset = offset + index.toIndex() * stride;
  int64_t bytes =
      cast<MemRefType>(memory.getType()).getElementTypeBitWidth() / 8;
  return e(memref::ExtractAlignedPointerAsIndexOp::create(e, memory)) +
         (offset + at.back().toIndex()) * bytes;
}

Expr sharedMemoryBase(Emitter &e) {
  Value pointer = LLVM::AddressOfOp::create(
      e, LLVM::LLVMPointerType::get(e.getContext(), kSharedSpace),
      kSharedSymbol);
  return e(LLVM::PtrToIntOp::create(e, e.getI32Type(), pointer));
}

void declareSharedMemory(gpu::GPUModuleOp module) {
  if (module.lookupSymbol(kSharedSymbol))
    return;
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(module.getLoc(), module.getBody());
  LLVM::GlobalOp::create(
      b, LLVM::LLVMArrayType::get(b.getI8Type(), 0),
      /*isConstant=*/false, LLVM::Linkage::External, kSharedSymbol, Attribute(),
      /*alignment=*/8 * tile::SharedType::kRowBytes, kSharedSpace);
}

static Value pointer(Expr address, NVVM::NVVMMemorySpace space) {
  Emitter &e = address.getEmitter();
  return LLVM::IntToPtrOp::create(
      e,
      LLVM::LLVMPointerType::get(e.getContext(), static_cast<unsigned>(space)),
      Value(address));
}

Value sharedPointer(Expr address) {
  return pointer(address, NVVM::NVVMMemorySpace::Shared);
}

Value globalPointer(Expr address) {
  return pointer(address.to(address.getEmitter().getI64Type()),
                 NVVM::NVVMMemorySpace::Global);
}

Exprs loadVector(Emitter &e, Value pointer, int64_t count) {
  Value data = LLVM::LoadOp::create(e, VectorType::get(count, e.getF32Type()),
                                    pointer, 4 * count);
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t n) {
    return e(LLVM::ExtractElementOp::create(e, data, e.i32(n)));
  });
}

void storeVector(Emitter &e, Value pointer, ValueRange registers) {
  auto count = static_cast<int64_t>(registers.size());
  Value data =
      LLVM::PoisonOp::create(e, VectorType::get(count, registers[0].getType()));
  for (int64_t n : llvm::seq(count))
    data = LLVM::InsertElementOp::create(e, data, registers[n], e.i32(n));
  LLVM::StoreOp::create(e, data, pointer, 4 * count);
}

Expr updateAtomically(LLVM::AtomicBinOp kind, Value pointer, Expr operand) {
  Emitter &e = operand.getEmitter();
  return e(LLVM::AtomicRMWOp::create(e, kind, pointer, operand,
                                     LLVM::AtomicOrdering::monotonic,
                                     /*syncscope=*/"device"));
}

} // namespace mlir::attn
