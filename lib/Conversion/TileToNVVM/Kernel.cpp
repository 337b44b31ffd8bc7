//===- Kernel.cpp - What the patterns of one kernel share -----------------===//

#include "Kernel.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

static Expr shuffle(Expr value, NVVM::ShflKind kind, int64_t argument) {
  Emitter &e = value.getEmitter();
  return e(NVVM::ShflOp::create(e, value.getType(), e.i32(-1), value,
                                e.i32(argument), e.i32(kWarpThreads - 1), kind,
                                UnitAttr()));
}

Expr exchange(Expr value, int64_t bits) {
  return shuffle(value, NVVM::ShflKind::bfly, bits);
}

Expr uniform(Expr value) { return shuffle(value, NVVM::ShflKind::idx, 0); }

void reconverge(Emitter &e) { NVVM::SyncWarpOp::create(e, e.i32(-1)); }

Expr isElected(Emitter &e) {
  return e(NVVM::ElectSyncOp::create(e, e.getI1Type(), /*membermask=*/Value()));
}

Value sharedPointer(Expr address) {
  Emitter &e = address.getEmitter();
  return LLVM::IntToPtrOp::create(
      e,
      LLVM::LLVMPointerType::get(
          e.getContext(), static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared)),
      Value(address));
}

Kernel::Kernel(gpu::GPUFuncOp function, Value sharedMemory)
    : function(function),
      warpgroups(
          function->getAttrOfType<IntegerAttr>(kWarpgroupsAttr).getInt()) {
  Emitter e(sharedMemory.getDefiningOp()->getNextNode());
  thread = NVVM::ThreadIdXOp::create(e, e.getI32Type());
  lane = e(thread) % kWarpThreads;
  warp = uniform(e(thread) / kWarpThreads) - kWarpsPerGroup;
  shared = LLVM::PtrToIntOp::create(e, e.getI32Type(), sharedMemory);
}

Value Kernel::getTensorMap(Value memory, int64_t rows) {
  Value &map = tensorMaps[{cast<BlockArgument>(memory).getArgNumber(), rows}];
  if (!map)
    map = function.front().addArgument(
        LLVM::LLVMPointerType::get(function.getContext()), memory.getLoc());
  return map;
}

} // namespace mlir::attn::tile
