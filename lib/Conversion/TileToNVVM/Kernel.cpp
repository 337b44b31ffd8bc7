//===- Kernel.cpp - What the patterns of one kernel share -----------------===//

#include "Kernel.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

Kernel::Kernel(gpu::GPUFuncOp function)
    : function(function), warpgroups(getWarpgroups(function)),
      sharedBytes(
          function->getAttrOfType<IntegerAttr>(kSharedBytesAttr).getInt()) {}

void Kernel::begin() {
  Emitter e(&function.front().front());
  thread = NVVM::ThreadIdXOp::create(e, e.getI32Type());
  lane = e(thread) % kWarpThreads;
  warp =
      uniform(e(thread) / kWarpThreads) - getProducerGroups() * kWarpsPerGroup;
  declareSharedMemory(function->getParentOfType<gpu::GPUModuleOp>());
  shared = sharedMemoryBase(e);
  for (RingOp ring : function.getOps<RingOp>()) {
    for (Value &cursor : cursors[ring]) {
      cursor =
          LLVM::AllocaOp::create(e, LLVM::LLVMPointerType::get(e.getContext()),
                                 e.getI32Type(), e.i32(1));
      LLVM::StoreOp::create(e, e.i32(0), cursor);
    }
  }
  surround(e);
}

void Kernel::synchronize(Emitter &e) const { NVVM::Barrier0Op::create(e); }

Expr Kernel::pinnedLane(Emitter &e) const {
  return pin(e(thread)) % kWarpThreads;
}

Expr Kernel::advance(Emitter &e, Value ring, bool filling) const {
  Value cursor = cursors.at(ring)[filling];
  Expr count = e(LLVM::LoadOp::create(e, e.getI32Type(), cursor));
  LLVM::StoreOp::create(e, count + 1, cursor);
  return count;
}

Expr Kernel::slotAddress(Value ring, Expr count) const {
  auto op = ring.getDefiningOp<RingOp>();
  return count.getEmitter()(shared) + op.getSlotsAttr().getInt() +
         count % op.getType().getDepth() * op.getType().getSlotBytes();
}

} // namespace mlir::attn::tile
