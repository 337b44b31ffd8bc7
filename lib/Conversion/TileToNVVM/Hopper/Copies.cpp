//===- Copies.cpp - TMA copies of some rows of a tile ---------------------===//

#include "Copies.h"
#include "../Rows.h"
#include "lib/Conversion/GPUCommon/Memory.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

/// A box that starts at this row lies outside its tensor, and reads as zeros.
static constexpr int64_t kNowhere = -256;

/// Calls `copy` with the address and the coordinates, innermost first, of each
/// panel of a tile.
static void forEachPanel(SharedType type, Expr address, ArrayRef<Expr> corner,
                         function_ref<void(Value, ValueRange)> copy) {
  for (int64_t panel : llvm::seq(type.getNumPanels())) {
    SmallVector<Value> coordinates(corner.rbegin(), corner.rend());
    coordinates.front() = corner.back() + panel * type.getPanelColumns();
    copy(sharedPointer(address + panel * type.getPanelBytes()), coordinates);
  }
}

static Exprs withRow(ArrayRef<Expr> corner, Expr row) {
  Exprs moved(corner);
  moved.end()[-2] = row;
  return moved;
}

/// Lines that leave L2 first spare what it holds. Past this many elements that
/// no longer makes up for memory serving them about 3% slower.
static constexpr int64_t kLongestStream = int64_t{1} << 26;

static Value streamingPolicy(Emitter &e, Value source) {
  Expr elements = e.index(1);
  for (Expr size : e.dims(source))
    elements = elements * size;
  return ptx::EvictFirstOp::create(e, e.getI64Type(),
                                   elements <= kLongestStream);
}

void copyIn(HopperKernel &kernel, FillOp op, Expr address, Expr barrier) {
  Emitter &e = address.getEmitter();
  SharedType type = op.getTileType();
  Value policy;
  if (kernel.function->hasAttr(kStreamsAttr))
    policy = streamingPolicy(e, op.getSource());
  auto copy = [&](ArrayRef<int64_t> sides, Expr to, ArrayRef<Expr> corner) {
    Value map = kernel.getTensorMap(op.getSource(), sides);
    forEachPanel(type, to, corner, [&](Value panel, ValueRange at) {
      NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
          e, panel, map, at, sharedPointer(barrier),
          /*im2colOffsets=*/ValueRange(), /*multicastMask=*/Value(), policy,
          NVVM::TMALoadMode::TILE,
          /*isCTAOnly=*/true, /*group=*/nullptr, /*predicate=*/Value());
    });
  };
  Exprs indices = e.all(op.getIndices()), counts = e.all(op.getCounts());
  if (counts.empty())
    return copy(Rows(op, type.getRows()).getSides(), address, indices);

  // Some rows go in one box if all or none are real, and otherwise in parts.
  std::function<void(int64_t, Expr, ArrayRef<Expr>, Expr)> copyRows =
      [&](int64_t rows, Expr to, ArrayRef<Expr> corner, Expr real) {
        Expr first = corner.end()[-2], isWhole = real <= 0 || real >= rows;
        e.when(isWhole, [&] {
          copy(rows, to, withRow(corner, select(real > 0, first, kNowhere)));
        });
        if (rows == 1)
          return;
        int64_t part = rows > kBandRows ? kBandRows : 1;
        // A count that only the kernel knows keeps the loop from being
        // unrolled.
        e.loop(0, select(isWhole, e.i32(0), rows / part), [&](Expr n) {
          copyRows(part, to + n * (part * SharedType::kRowBytes),
                   withRow(corner, first + n * part), real - n * part);
        });
      };
  size_t rank = indices.size() / counts.size();
  int64_t rows = type.getRows() / static_cast<int64_t>(counts.size());
  for (auto [run, count] : llvm::enumerate(counts))
    copyRows(rows,
             address + static_cast<int64_t>(run) * rows * SharedType::kRowBytes,
             ArrayRef(indices).slice(run * rank, rank), count);
}

void copyRowsOut(HopperKernel &kernel, StoreOp op, Expr firstRow, int64_t rows,
                 Expr address) {
  Emitter &e = address.getEmitter();
  auto type = cast<SharedType>(op.getThrough().getType().getSlot());
  auto copy = [&](ArrayRef<int64_t> sides, Expr from, ArrayRef<Expr> corner) {
    Value map = kernel.getTensorMap(op.getTarget(), sides);
    forEachPanel(type, from, corner, [&](Value panel, ValueRange at) {
      NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp::create(
          e, map, panel, at, /*l2CacheHint=*/Value(), NVVM::TMAStoreMode::TILE,
          /*predicate=*/Value());
    });
  };
  Rows all(op, type.getRows());
  Exprs corner = all.indicesOf(firstRow, op.getIndices());
  if (!op.getCount())
    return copy(all.getSidesOfFirst(rows), address, corner);
  Expr real = e(op.getCount()) - firstRow;
  e.when(real >= rows, [&] { copy(rows, address, corner); });
  e.loop(0, select(real >= rows, 0, real), [&](Expr n) {
    copy(1, address + n * SharedType::kRowBytes,
         withRow(corner, corner.end()[-2] + n));
  });
}

} // namespace mlir::attn::tile
