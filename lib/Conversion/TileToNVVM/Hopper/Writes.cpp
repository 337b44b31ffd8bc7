//===- Writes.cpp - Tiles from registers to shared memory, and on ---------===//
//
// On the way to global memory, each warp writes its own part of a slot and
// copies it out, so that no warp waits for another.
//
//===----------------------------------------------------------------------===//

#include "../Sums.h"
#include "../Swizzle.h"
#include "Copies.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

/// Writes a warp's registers to its rows of a tile, which lie at `rows`, from
/// chunk `chunk` on.
static void writeRows(Expr lane, SharedType type, Expr rows, Expr chunk,
                      ValueRange registers) {
  Emitter &e = lane.getEmitter();
  // One stmatrix writes 16 columns, and each lane names 8 of them in one row.
  for (int64_t n = 0; n < static_cast<int64_t>(registers.size()); n += 4)
    NVVM::StMatrixOp::create(
        e,
        sharedPointer(rows + swizzledOffset(type, lane % kBandRows,
                                            lane / kBandRows + chunk, 0,
                                            n / 2)),
        registers.slice(n, 4), NVVM::MMALayout::row,
        NVVM::LdStMatrixShapeAttr::get(e.getContext(), 8, 8),
        NVVM::LdStMatrixEltType::B16);
}

/// The last copy must have read the slot. Only one lane has any to wait for.
static void waitForSlot(Emitter &e) {
  NVVM::CpAsyncBulkWaitGroupOp::create(e, 0, /*read=*/e.getUnitAttr());
  reconverge(e);
}

/// Has one lane start `copies`, after the writes of all.
static void copyOut(Emitter &e, function_ref<void()> copies) {
  fenceProxy(e);
  reconverge(e);
  e.when(isElected(e), [&] {
    copies();
    NVVM::CpAsyncBulkCommitGroupOp::create(e);
  });
  reconverge(e);
}

namespace {

struct LowerStore : HopperPattern<StoreOp> {
  using KernelPattern::KernelPattern;

  bool takes(StoreOp op) const override { return op.getThrough() != nullptr; }

  Lowered lower(Emitter &e, StoreOp op, Adaptor operands) const override {
    auto type = cast<SharedType>(op.getThrough().getType().getSlot());
    Fragment fragment(kernel, op.getValue().getType());
    Expr lane = kernel.pinnedLane(e), firstRow = fragment.firstRowOfWarp(e);
    Expr rows = kernel.slotAddress(op.getThrough(), e.i32(0)) +
                firstRow * SharedType::kRowBytes;
    waitForSlot(e);
    int64_t perBand = fragment.getNumRegisters() / fragment.getBands();
    for (int64_t band : llvm::seq(fragment.getBands()))
      writeRows(lane, type, rows + band * kBandRows * SharedType::kRowBytes,
                e.i32(0), operands.getValue().slice(band * perBand, perBand));

    copyOut(e, [&] {
      copyRowsOut(kernel, op, firstRow, fragment.getBands() * kBandRows, rows);
    });
    return {};
  }
};

struct LowerAccumulate : HopperPattern<AccumulateOp> {
  using KernelPattern::KernelPattern;

  bool takes(AccumulateOp op) const override {
    return op.getThrough() != nullptr;
  }

  Lowered lower(Emitter &e, AccumulateOp op, Adaptor operands) const override {
    SumLayout layout(kernel, op.getValue().getType());
    Expr run =
        kernel.slotAddress(op.getThrough(), e.i32(0)) + layout.offsetOfWarp(e);
    waitForSlot(e);
    layout.forEachGroup(run, [&](int64_t first, Expr address) {
      storeVector(e, sharedPointer(address),
                  operands.getValue().slice(first, kernel.atomicWidth));
    });
    copyOut(e, [&] {
      Expr sums = layout.addressOfWarp(e, op.getTarget(), op.getIndices());
      ptx::BulkAddOp::create(e, sums.to(e.getI64Type()), run,
                             layout.getWarpBytes());
    });
    return {};
  }
};

struct LowerShare : HopperPattern<ShareOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ShareOp op, Adaptor operands) const override {
    Fragment fragment(kernel, op.getValue().getType());
    Expr slot = kernel.nextSlotAddress(e, op.getThrough(), /*filling=*/true);
    auto [panel, chunk] =
        findChunk(op.getType(), fragment.firstColumnOfGroup(e));
    writeRows(kernel.pinnedLane(e), op.getType(),
              slot + panel + fragment.firstRowOfWarp(e) * SharedType::kRowBytes,
              chunk, operands.getValue());
    fenceProxy(e);
    kernel.synchronize(e);
    return {{slot, e.i32(0)}};
  }
};

} // namespace

void populateWritePatterns(RewritePatternSet &patterns,
                           const TypeConverter &converter,
                           HopperKernel &kernel) {
  patterns.add<LowerAccumulate, LowerShare, LowerStore>(converter, kernel);
}

} // namespace mlir::attn::tile
