//===- Rings.cpp - Rings as cp.async and barriers -------------------------===//
//
// Each thread copies a share of every tile, and an acquisition is a barrier of
// the whole block.
//
//===----------------------------------------------------------------------===//

#include "../Fragment.h"
#include "../Swizzle.h"
#include "Ampere.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn::tile::ampere {
namespace {

struct LowerFill : KernelPattern<FillOp> {
  using KernelPattern::KernelPattern;

  bool takes(FillOp op) const override { return op.getTileType().hasPanels(); }

  Lowered lower(Emitter &e, FillOp op, Adaptor) const override {
    copyIn(kernel, op,
           kernel.nextSlotAddress(e, op.getRing(), /*filling=*/true));
    NVVM::CpAsyncCommitGroupOp::create(e);
    return {};
  }
};

/// Each of the first threads copies 16 bytes.
struct LowerWholeFill : KernelPattern<FillOp> {
  using KernelPattern::KernelPattern;

  bool takes(FillOp op) const override { return !op.getTileType().hasPanels(); }

  Lowered lower(Emitter &e, FillOp op, Adaptor) const override {
    Expr slot = kernel.nextSlotAddress(e, op.getRing(), /*filling=*/true);
    Expr offset = pin(e(kernel.thread)) * kChunkBytes;
    Expr source = globalAddress(e, op.getSource(), e.all(op.getIndices()));
    e.when(offset < op.getTileType().getBytes(), [&] {
      NVVM::CpAsyncOp::create(e, sharedPointer(slot + offset),
                              globalPointer(source + offset.toIndex()),
                              kChunkBytes, NVVM::LoadCacheModifierKind::CG,
                              e.i32(kChunkBytes));
    });
    reconverge(e);
    NVVM::CpAsyncCommitGroupOp::create(e);
    return {};
  }
};

struct LowerAcquire : KernelPattern<AcquireOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, AcquireOp op, Adaptor) const override {
    if (std::optional<uint32_t> leaving = op.getLeaving()) {
      NVVM::CpAsyncWaitGroupOp::create(e, *leaving);
      NVVM::Barrier0Op::create(e);
    }
    Value slot = kernel.nextSlotAddress(e, op.getRing(), /*filling=*/false);
    return {{slot, e.i32(0)}};
  }
};

/// The next acquisition's barrier does the work.
struct LowerRelease : KernelPattern<ReleaseOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &, ReleaseOp, Adaptor) const override { return {}; }
};

struct LowerBarrier : KernelPattern<BarrierOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, BarrierOp, Adaptor) const override {
    NVVM::Barrier0Op::create(e);
    return {};
  }
};

/// A barrier in a loop that never repeats. Within one basic block, ptxas would
/// put off the products before it, and hold all their operands across it.
void barrierInOwnBlock(Emitter &e) {
  Expr blocks = e(gpu::GridDimOp::create(e, gpu::Dimension::x)).toI32();
  scf::WhileOp::create(
      e, TypeRange(), ValueRange(),
      [&](OpBuilder &, Location, ValueRange) {
        NVVM::Barrier0Op::create(e);
        scf::ConditionOp::create(e, pin(blocks) == 0, ValueRange());
      },
      [&](OpBuilder &, Location, ValueRange) { scf::YieldOp::create(e); });
}

/// There is no stmatrix, so each register is stored on its own.
struct LowerShare : KernelPattern<ShareOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ShareOp op, Adaptor operands) const override {
    Fragment fragment(kernel, op.getValue().getType());
    Expr slot = kernel.nextSlotAddress(e, op.getThrough(), /*filling=*/true);
    Expr lane = kernel.pinnedLane(e);
    for (int64_t n : llvm::seq(fragment.getNumRegisters())) {
      Offset row = fragment.row(lane, e.i32(0), 2 * n);
      int64_t chunk =
          fragment.column(lane, e.i32(0), 2 * n).constant / kChunkColumns;
      Expr offset =
          swizzledOffset(op.getType(), row.base, e.i32(0), row.constant, chunk);
      LLVM::StoreOp::create(e, operands.getValue()[n],
                            sharedPointer(slot + lane % 4 * 4 + offset));
    }
    barrierInOwnBlock(e);
    return {{slot, e.i32(0)}};
  }
};

} // namespace

void populateRingPatterns(RewritePatternSet &patterns,
                          const TypeConverter &converter, Kernel &kernel) {
  patterns.add<LowerAcquire, LowerBarrier, LowerFill, LowerRelease, LowerShare,
               LowerWholeFill>(converter, kernel);
}

} // namespace mlir::attn::tile::ampere
