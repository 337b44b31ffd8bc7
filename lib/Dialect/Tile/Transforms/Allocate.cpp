//===- Allocate.cpp - Rings in shared and tensor memory -------------------===//

#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"

namespace mlir::attn::tile {

#define GEN_PASS_DEF_ALLOCATEPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"

/// A swizzle repeats every eight rows, counted from address 0.
static constexpr int64_t kTileAlignment = 8 * SharedType::kRowBytes;
static constexpr int64_t kCopyAlignment = SharedType::kRowBytes;

/// Returns the bytes used. Swizzled tiles come first, so that none needs
/// padding.
static int64_t place(ArrayRef<RingOp> all) {
  auto holdsPanels = [](RingOp ring) {
    auto tile = dyn_cast<SharedType>(ring.getType().getSlot());
    return tile && tile.hasPanels();
  };
  SmallVector<RingOp> rings = llvm::filter_to_vector(all, holdsPanels);
  llvm::copy_if(all, std::back_inserter(rings), std::not_fn(holdsPanels));
  int64_t end = 0;
  for (RingOp ring : rings) {
    if (ring.getType().getTmemSlot())
      continue;
    if (isa<SharedType>(ring.getType().getSlot())) {
      int64_t alignment = holdsPanels(ring) ? kTileAlignment : kCopyAlignment;
      end = llvm::divideCeilSigned(end, alignment) * alignment;
    }
    ring.setSlots(end);
    end += ring.getType().getDepth() * ring.getType().getSlotBytes();
  }
  for (RingOp ring : rings) {
    ring.setBarriers(end);
    end += ring.getType().getBarrierBytes();
  }
  return end;
}

/// Returns the cells used of each row.
static int64_t placeInTmem(ArrayRef<RingOp> rings) {
  int64_t end = 0;
  for (RingOp ring : rings) {
    if (ring.getType().getTmemSlot())
      ring.setSlots(end);
    end += ring.getCells();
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
      SmallVector<RingOp> rings(kernel.getOps<RingOp>());
      int64_t bytes = place(rings), cells = placeInTmem(rings);
      kernel->setAttr(kSharedBytesAttr,
                      Builder(kernel).getI64IntegerAttr(bytes));
      if (bytes > capacity) {
        kernel.emitError("needs ")
            << bytes << " bytes of shared memory, but a block has "
            << capacity.getValue();
        signalPassFailure();
      }
      if (cells > TmemType::kCells) {
        kernel.emitError("needs ")
            << cells << " cells in each row of tensor memory, which has "
            << TmemType::kCells;
        signalPassFailure();
      }
    });
  }
};

} // namespace
} // namespace mlir::attn::tile
