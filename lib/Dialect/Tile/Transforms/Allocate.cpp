//===- Allocate.cpp - Rings in shared memory ------------------------------===//

#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"

namespace mlir::attn::tile {

#define GEN_PASS_DEF_ALLOCATEPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"

/// A swizzle repeats every eight rows, counted from address 0.
static constexpr int64_t kTileAlignment = 8 * SharedType::kRowBytes;

/// Returns the bytes used. Tiles come first, so that none needs padding.
static int64_t place(ArrayRef<RingOp> all) {
  auto holdsTiles = [](RingOp ring) {
    return isa<SharedType>(ring.getType().getSlot());
  };
  SmallVector<RingOp> rings = llvm::filter_to_vector(all, holdsTiles);
  llvm::copy_if(all, std::back_inserter(rings), std::not_fn(holdsTiles));
  int64_t end = 0;
  for (RingOp ring : rings) {
    if (holdsTiles(ring))
      end = llvm::divideCeilSigned(end, kTileAlignment) * kTileAlignment;
    ring.setSlots(end);
    end += ring.getType().getDepth() * ring.getType().getSlotBytes();
  }
  for (RingOp ring : rings) {
    ring.setBarriers(end);
    end += ring.getType().getBarrierBytes();
  }
  return end;
}

namespace {

struct Allocate : impl::AllocatePassBase<Allocate> {
  using AllocatePassBase::AllocatePassBase;

  void runOnOperation() override {
    getOperation()->walk([&](gpu::GPUFuncOp kernel) {
      if (!isTileProgram(kernel))
        return;
      int64_t bytes = place(llvm::to_vector(kernel.getOps<RingOp>()));
      kernel->setAttr(kSharedBytesAttr,
                      Builder(kernel).getI64IntegerAttr(bytes));
      if (bytes > capacity) {
        kernel.emitError("needs ")
            << bytes << " bytes of shared memory, but a block has "
            << capacity.getValue();
        signalPassFailure();
      }
    });
  }
};

} // namespace
} // namespace mlir::attn::tile
