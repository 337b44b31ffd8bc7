//===- SharedMemory.cpp - A block's dynamic memory ------------------------===//

#include "SharedMemory.h"

#include "attn/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

static constexpr StringLiteral kSymbol = "shared_memory";
static constexpr auto kSpace =
    static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared);

Expr sharedMemoryBase(Emitter &e) {
  Value pointer = LLVM::AddressOfOp::create(
      e, LLVM::LLVMPointerType::get(e.getContext(), kSpace), kSymbol);
  return e(LLVM::PtrToIntOp::create(e, e.getI32Type(), pointer));
}

void declareSharedMemory(gpu::GPUModuleOp module) {
  if (module.lookupSymbol(kSymbol))
    return;
  auto b =
      ImplicitLocOpBuilder::atBlockBegin(module.getLoc(), module.getBody());
  LLVM::GlobalOp::create(b, LLVM::LLVMArrayType::get(b.getI8Type(), 0),
                         /*isConstant=*/false, LLVM::Linkage::External, kSymbol,
                         Attribute(), /*alignment=*/8 * SharedType::kRowBytes,
                         kSpace);
}

} // namespace mlir::attn::tile
