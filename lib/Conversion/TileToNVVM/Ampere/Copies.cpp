//===- Copies.cpp - A thread's share of a fill ----------------------------===//

#include "../Rows.h"
#include "../Swizzle.h"
#include "Ampere.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn::tile::ampere {
namespace {

/// Eight threads copy one row of a panel, or fewer if the tile is narrow.
class Copier {
public:
  Copier(const Kernel &kernel, FillOp op, Expr slot)
      : e(slot.getEmitter()), op(op), type(op.getTileType()), slot(slot),
        runs(std::max<size_t>(op.getCounts().size(), 1)),
        all(op, type.getRows(), runs) {
    int64_t threadsPerRow = kChunksPerRow;
    if (runs == 1)
      threadsPerRow =
          std::min(threadsPerRow, static_cast<int64_t>(llvm::PowerOf2Ceil(
                                      type.getColumns() / kChunkColumns)));
    rowsAtOnce = kernel.getThreads() / threadsPerRow;
    // Unpinned, each address is computed before the loop and held in a
    // register.
    Expr thread = pin(e(kernel.thread));
    row = thread / threadsPerRow;
    chunk = thread % threadsPerRow;
  }

  void copy() {
    if (op.getAcross())
      return copyAcross();
    int64_t rows = type.getRows() / static_cast<int64_t>(runs);
    for (size_t run : llvm::seq(runs))
      copyRows(static_cast<int64_t>(run) * rows, rows, cornerOf(run),
               chunk * kChunkColumns,
               op.getCounts().empty() ? Expr() : e(op.getCounts()[run]), {});
  }

private:
  Exprs cornerOf(size_t run) {
    size_t rank = op.getIndices().size() / runs;
    return e.all(op.getIndices().slice(run * rank, rank));
  }

  /// A thread's chunk lies in one run, whichever row it is of.
  void copyAcross() {
    int64_t columns = type.getColumns() / static_cast<int64_t>(runs);
    Expr column = chunk * kChunkColumns, count = e(op.getCounts().front());
    Exprs corner = cornerOf(0);
    for (size_t run : llvm::seq<size_t>(1, runs)) {
      Expr isLater = column >= static_cast<int64_t>(run) * columns;
      for (auto [index, other] : llvm::zip(corner, cornerOf(run)))
        index = select(isLater, other, index);
      count = select(isLater, op.getCounts()[run], count);
    }
    copyRows(0, type.getRows(), corner, column % columns, {}, count);
  }

  /// `count` rows from `first` on. Either limit may be absent.
  void copyRows(int64_t first, int64_t count, ArrayRef<Expr> corner,
                Expr column, Expr realRows, Expr realColumns) {
    Value source = op.getSource();
    Exprs at = all.indicesOf(row, toValues(corner));
    at.back() = at.back() + column;
    Expr columnsLeft = e.dims(source).back().toI32() - at.back();
    if (realColumns.exists())
      columnsLeft = min(columnsLeft, realColumns - column);
    Expr address = globalAddress(e, source, at);
    Exprs strides =
        e.all(memref::ExtractStridedMetadataOp::create(e, source).getStrides());

    for (int64_t rows = 0; rows < count; rows += rowsAtOnce) {
      Expr isReal = all.isInside(source, at, rows);
      if (realRows.exists())
        isReal = isReal && realRows - row > rows;
      auto copyPanels = [&] {
        for (int64_t panel : llvm::seq(type.getNumPanels())) {
          // What is not read of the 16 bytes is filled with zeros.
          Expr bytes = 2 * clamp(columnsLeft - panel * type.getPanelColumns(),
                                 0, kChunkColumns);
          NVVM::CpAsyncOp::create(
              e,
              sharedPointer(slot + swizzledOffset(type, row, chunk,
                                                  first + rows,
                                                  panel * kChunksPerRow)),
              globalPointer(address + panel * SharedType::kRowBytes),
              kChunkBytes, NVVM::LoadCacheModifierKind::CG,
              select(isReal, bytes, 0));
        }
      };
      if (rows + rowsAtOnce > count) {
        e.when(row < count - rows, copyPanels);
        return reconverge(e);
      }
      copyPanels();
      Expr step = e.index(0);
      for (size_t axis : all.getAxes())
        step =
            step + strides[axis] * (2 * (all.offsetOf(rows + rowsAtOnce, axis) -
                                         all.offsetOf(rows, axis)));
      // Unpinned, each row's offset is kept in two registers through the loop.
      address = pin((address + step).to(e.getI64Type())).toIndex();
    }
  }

  Emitter &e;
  FillOp op;
  SharedType type;
  Expr slot;
  size_t runs;
  Rows all;
  int64_t rowsAtOnce;
  Expr row, chunk;
};

} // namespace

void copyIn(const Kernel &kernel, FillOp op, Expr address) {
  Copier(kernel, op, address).copy();
}

} // namespace mlir::attn::tile::ampere
