//===- Calls.cpp - Building calls of the runtime --------------------------===//

#include "Calls.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::attn {

FailureOr<BlockSize> getBlockSize(gpu::LaunchFuncOp launch) {
  Value shared = launch.getDynamicSharedMemorySize();
  std::optional<int64_t> threads = getConstantIntValue(launch.getBlockSizeX());
  std::optional<int64_t> bytes = shared ? getConstantIntValue(shared) : 0;
  SmallVector<OpFoldResult> others{launch.getGridSizeY(), launch.getGridSizeZ(),
                                   launch.getBlockSizeY(),
                                   launch.getBlockSizeZ()};
  if (!threads || !bytes || !areAllConstantIntValue(others, 1))
    return launch.emitOpError(
        "must have one axis, and constant threads and shared memory");
  return BlockSize{*threads, *bytes};
}

Value createI64(ImplicitLocOpBuilder &b, int64_t value) {
  return LLVM::ConstantOp::create(b, b.getI64Type(), value);
}

LLVM::GlobalOp createBytes(ModuleOp module, StringRef name, StringRef bytes) {
  OpBuilder b(module.getContext());
  auto global = LLVM::GlobalOp::create(
      b, module.getLoc(),
      LLVM::LLVMArrayType::get(b.getI8Type(), bytes.size() + 1),
      /*isConstant=*/true, LLVM::Linkage::Internal, name,
      b.getStringAttr(bytes.str() + '\0'),
      /*alignment=*/16);
  SymbolTable(module).insert(global, module.getBody()->begin());
  return global;
}

Value allocateOnStack(ImplicitLocOpBuilder &b, Type type, int64_t count,
                      unsigned alignment) {
  OpBuilder::InsertionGuard guard(b);
  b.setInsertionPointToStart(&b.getBlock()->getParent()->front());
  return LLVM::AllocaOp::create(b, LLVM::LLVMPointerType::get(b.getContext()),
                                type, createI64(b, count), alignment);
}

Value slotAddress(ImplicitLocOpBuilder &b, Value slots, size_t n) {
  return LLVM::GEPOp::create(b, slots.getType(), b.getI64Type(), slots,
                             ArrayRef<LLVM::GEPArg>{static_cast<int32_t>(n)});
}

Value packIntoSlots(ImplicitLocOpBuilder &b, ValueRange values) {
  Value slots =
      allocateOnStack(b, b.getI64Type(), static_cast<int64_t>(values.size()));
  for (auto [n, value] : llvm::enumerate(values))
    LLVM::StoreOp::create(b, value, slotAddress(b, slots, n));
  return slots;
}

Value callRuntime(ImplicitLocOpBuilder &b, StringRef name, ValueRange arguments,
                  Type result) {
  auto module = b.getBlock()->getParent()->getParentOfType<ModuleOp>();
  auto callee = module.lookupSymbol<LLVM::LLVMFuncOp>(name);
  if (!callee) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(module.getBody());
    callee = LLVM::LLVMFuncOp::create(
        b, name,
        LLVM::LLVMFunctionType::get(
            result ? result : LLVM::LLVMVoidType::get(b.getContext()),
            llvm::to_vector(arguments.getTypes())));
  }
  return LLVM::CallOp::create(b, callee, arguments).getResult();
}

} // namespace mlir::attn
