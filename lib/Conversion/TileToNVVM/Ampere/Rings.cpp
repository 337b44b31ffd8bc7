//===- Rings.cpp - Rings as cp.async and barriers -------------------------===//
//
// Each thread copies a share of every tile, and an acquisition is a barrier of
// the whole block.
//
//===----------------------------------------------------------------------===//

#include "../Warp.h"
#include "Ampere.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn::tile::ampere {
namespace {

/// Eight threads copy one row of a panel. The tile is one group of copies.
struct LowerFill : KernelPattern<FillOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, FillOp op, Adaptor) const override {
    constexpr int64_t kThreadsPerRow = SharedType::kRowBytes / kChunkBytes;
    auto type = cast<SharedType>(op.getRing().getType().getSlot());
    Value source = op.getSource();
    int64_t rowAxis = op.getSource().getType().getRank() - 2;
    Expr slot = kernel.slotAddress(
        op.getRing(), kernel.advance(e, op.getRing(), /*filling=*/true));
    // Unpinned, each address is computed before the loop and held in a
    // register.
    Expr thread = e(pin(e, kernel.thread)[0]);
    Expr row = thread / kThreadsPerRow, chunk = thread % kThreadsPerRow;

    Exprs at = e.all(op.getIndices());
    at[rowAxis] = at[rowAxis] + row;
    at.back() = at.back() + chunk * kChunkColumns;
    Expr rowsLeft = e.dim(source, rowAxis).toI32() - at[rowAxis];
    Expr columnsLeft = e.dim(source, rowAxis + 1).toI32() - at.back();
    Expr address = globalAddress(e, source, at);
    int64_t rowsAtOnce = kernel.getThreads() / kThreadsPerRow;
    Expr step = e(memref::ExtractStridedMetadataOp::create(e, source)
                      .getStrides()[rowAxis]) *
                (2 * rowsAtOnce);

    for (int64_t rows = 0; rows < type.getRows(); rows += rowsAtOnce) {
      for (int64_t panel : llvm::seq(type.getNumPanels())) {
        // What is not read of the 16 bytes is filled with zeros.
        Expr bytes = 2 * clamp(columnsLeft - panel * type.getPanelColumns(), 0,
                               kChunkColumns);
        NVVM::CpAsyncOp::create(
            e,
            sharedPointer(slot + swizzledOffset(type, row, chunk, rows,
                                                panel * kThreadsPerRow)),
            globalPointer(address + panel * SharedType::kRowBytes), kChunkBytes,
            NVVM::LoadCacheModifierKind::CG, select(rowsLeft > rows, bytes, 0));
      }
      // Unpinned, each row's offset is kept in two registers through the loop.
      address = pinIndex(address + step);
    }
    NVVM::CpAsyncCommitGroupOp::create(e);
    return {};
  }

  static Expr pinIndex(Expr index) {
    Emitter &e = index.getEmitter();
    return e(pin(e, Value(index.to(e.getI64Type())))[0]).toIndex();
  }
};

struct LowerAcquire : KernelPattern<AcquireOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, AcquireOp op, Adaptor) const override {
    NVVM::CpAsyncWaitGroupOp::create(e, op.getLeaving().value_or(0));
    NVVM::Barrier0Op::create(e);
    Value slot = kernel.slotAddress(
        op.getRing(), kernel.advance(e, op.getRing(), /*filling=*/false));
    return {{slot, e.i32(0)}};
  }
};

/// The next acquisition's barrier does the work.
struct LowerRelease : KernelPattern<ReleaseOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &, ReleaseOp, Adaptor) const override { return {}; }
};

} // namespace

void populateRingPatterns(RewritePatternSet &patterns,
                          const TypeConverter &converter, Kernel &kernel) {
  patterns.add<LowerAcquire, LowerFill, LowerRelease>(converter, kernel);
}

} // namespace mlir::attn::tile::ampere
