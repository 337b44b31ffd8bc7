//===- Stores.cpp - Tiles from registers to global memory -----------------===//

#include "Fragment.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn::tile {

static constexpr int64_t kChunkBytes = 16, kChunkColumns = 8;

/// Each warp writes its own rows to the ring and copies them out, so that no
/// warp waits for another.
static void storeThroughRing(Emitter &e, Kernel &kernel, StoreOp op,
                             ValueRange registers) {
  auto ring = op.getThrough().getDefiningOp<RingOp>();
  auto type = cast<SharedType>(ring.getType().getSlot());
  Expr lane = e(kernel.lane), firstRow = e(kernel.warp) * kRowsPerWarp;
  Expr rows = e(kernel.shared) + static_cast<int64_t>(*ring.getSlots()) +
              firstRow * SharedType::kRowBytes;

  // The last copy must have read the slot. Only one lane has any to wait for.
  NVVM::CpAsyncBulkWaitGroupOp::create(e, 0, /*read=*/e.getUnitAttr());
  reconverge(e);

  // One stmatrix writes 16 columns, and each lane names 8 of them in one row.
  // The swizzle moves chunk c of row r to chunk c ^ (r % 8).
  int64_t chunksPerRow = SharedType::kRowBytes / kChunkBytes;
  for (int64_t first = 0; first < type.getColumns() / kChunkColumns;
       first += 2) {
    Expr chunk = (lane / kRowsPerWarp + first % chunksPerRow) ^ lane % 8;
    Expr address = rows + lane % kRowsPerWarp * SharedType::kRowBytes +
                   chunk * kChunkBytes +
                   first / chunksPerRow * type.getPanelBytes();
    NVVM::StMatrixOp::create(
        e, sharedPointer(address), registers.slice(2 * first, 4),
        NVVM::MMALayout::row,
        NVVM::LdStMatrixShapeAttr::get(e.getContext(), 8, 8),
        NVVM::LdStMatrixEltType::B16);
  }
  NVVM::FenceProxyOp::create(
      e, NVVM::ProxyKind::async_shared,
      NVVM::SharedSpaceAttr::get(e.getContext(),
                                 NVVM::SharedSpace::shared_cta));
  reconverge(e);

  Value map = kernel.getTensorMap(op.getTarget(), kRowsPerWarp);
  e.when(isElected(e), [&] {
    for (int64_t panel : llvm::seq(type.getNumPanels())) {
      SmallVector<Value> corner =
          llvm::to_vector_of<Value>(llvm::reverse(op.getIndices()));
      corner[0] = e(corner[0]) + panel * type.getPanelColumns();
      corner[1] = e(corner[1]) + firstRow;
      NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
          e, map, sharedPointer(rows + panel * type.getPanelBytes()), corner,
          /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE,
          /*predicate=*/Value());
    }
    NVVM::CpAsyncBulkCommitGroupOp::create(e);
  });
}

/// Transposes four registers among the four lanes of a row, so that each lane
/// ends with all 8 columns of one chunk.
static void transposeAmongLanes(Expr lane, MutableArrayRef<Expr> pairs) {
  for (int64_t bit : {1, 2}) {
    Expr upper = (lane && bit) != 0;
    for (int64_t low : {int64_t{0}, 3 - bit}) {
      Expr &first = pairs[low], &second = pairs[low + bit];
      Expr received = exchange(select(upper, first, second), bit);
      first = select(upper, received, first);
      second = select(upper, second, received);
    }
  }
}

static void storeFromRegisters(Emitter &e, const Kernel &kernel, StoreOp op,
                               ValueRange registers) {
  Value target = op.getTarget();
  int64_t rank = op.getTarget().getType().getRank();
  auto layout = memref::ExtractStridedMetadataOp::create(e, target);
  Expr base = e(memref::ExtractAlignedPointerAsIndexOp::create(e, target));
  auto chunkType = VectorType::get(4, e.getI32Type());
  Fragment fragment(op.getValue().getType());
  Expr lane = e(kernel.lane);

  auto chunks = static_cast<int64_t>(registers.size() / 2);
  for (int64_t half : {0, 1}) {
    Exprs at = e.all(op.getIndices());
    at[rank - 2] = fragment.row(kernel, at[rank - 2], 2 * half);
    Expr offset = e(layout.getOffset());
    for (int64_t axis : llvm::seq(rank - 1))
      offset = offset + at[axis].toIndex() * layout.getStrides()[axis];

    for (int64_t first = 0; first < chunks; first += 4) {
      Exprs pairs;
      for (int64_t chunk : llvm::seq(first, first + 4))
        pairs.push_back(chunk < chunks ? e(registers[2 * chunk + half])
                                       : e.i32(0));
      transposeAmongLanes(lane, pairs);
      Expr chunk = lane % 4 + first, column = at.back() + chunk * kChunkColumns;
      Expr inside = chunk < chunks &&
                    column < e.dim(target, rank - 1).toI32() &&
                    at[rank - 2] < e.dim(target, rank - 2).toI32();
      e.when(inside, [&] {
        Value data = LLVM::PoisonOp::create(e, chunkType);
        for (int64_t n : llvm::seq(4))
          data = LLVM::InsertElementOp::create(e, data, pairs[n], e.i32(n));
        Value address =
            (base + (offset + column.toIndex()) * 2).to(e.getI64Type());
        auto global = LLVM::LLVMPointerType::get(
            e.getContext(),
            static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
        LLVM::StoreOp::create(
            e, data, LLVM::IntToPtrOp::create(e, global, address), kChunkBytes);
      });
    }
  }
}

namespace {

struct LowerStore : KernelPattern<StoreOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, StoreOp op, Adaptor operands) const override {
    if (op.getThrough())
      storeThroughRing(e, kernel, op, operands.getValue());
    else
      storeFromRegisters(e, kernel, op, operands.getValue());
    reconverge(e);
    return {};
  }
};

} // namespace

void populateStorePatterns(RewritePatternSet &patterns,
                           const TypeConverter &converter, Kernel &kernel) {
  patterns.add<LowerStore>(converter, kernel);
}

} // namespace mlir::attn::tile
