//===- Stores.cpp - Tiles from registers to global memory -----------------===//

#include "Fragment.h"
#include "Rows.h"
#include "Swizzle.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

namespace mlir::attn::tile {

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

namespace {

/// A lane's part of one row in global memory. The row's four lanes store
/// together, so that they fill whole sectors.
struct RowOfLane {
  /// Of 32-bit elements: each chunk's pair as it is. `registers` start at the
  /// row's first.
  void storeWide(ValueRange registers) const {
    Emitter &e = address.getEmitter();
    e.when(isReal, [&] {
      for (int64_t chunk : llvm::seq(chunks))
        e.when(columnsLeft > chunk * kChunkColumns, [&] {
          storeVector(e, globalPointer(address + chunk * 2 * kChunkBytes),
                      registers.slice(4 * chunk, 2));
        });
    });
  }

  /// Of 16-bit elements: one whole chunk of every four.
  void storePacked(Expr lane, ValueRange registers) const {
    Emitter &e = address.getEmitter();
    for (int64_t first = 0; first < chunks; first += 4) {
      Exprs pairs;
      for (int64_t chunk : llvm::seq(first, first + 4))
        pairs.push_back(chunk < chunks ? e(registers[2 * chunk]) : e.i32(0));
      transposeAmongLanes(lane, pairs);
      e.when(lane % 4 < chunks - first && columnsLeft > first * kChunkColumns &&
                 isReal,
             [&] {
               storeVector(e, globalPointer(address + first * kChunkBytes),
                           toValues(pairs));
             });
    }
  }

  /// The lane's first address, and the target's columns from there on.
  Expr address, columnsLeft;
  Expr isReal;
  /// The tile's groups of 8 columns.
  int64_t chunks;
};

struct LowerStore : KernelPattern<StoreOp> {
  using KernelPattern::KernelPattern;

  bool takes(StoreOp op) const override { return !op.getThrough(); }

  Lowered lower(Emitter &e, StoreOp op, Adaptor operands) const override {
    Fragment fragment(kernel, op.getValue().getType());
    Value target = op.getTarget();
    Rows rows(op, op.getValue().getType().getRows());
    int64_t lastAxis = op.getTarget().getType().getRank() - 1;
    int64_t chunks = fragment.getColumns() / kChunkColumns;
    Expr lane = kernel.pinnedLane(e);
    bool isPacked = op.getValue().getType().isPacked();

    for (int64_t row : llvm::seq(2 * fragment.getBands())) {
      int64_t firstElement = row / 2 * fragment.perBand() + row % 2 * 2;
      Offset place = fragment.row(lane, e.i32(0), firstElement);
      Exprs at = rows.indicesOf(place.base + place.constant, op.getIndices());
      at.back() = at.back() + fragment.firstColumnOfGroup(e) +
                  lane % 4 * (isPacked ? kChunkColumns : 2);
      Expr isReal = rows.isInside(target, at);
      if (op.getCount())
        isReal = isReal && place.base + place.constant < op.getCount();
      Expr address = globalAddress(e, target, at);
      Expr columnsLeft = e.dim(target, lastAxis).toI32() - at.back();

      RowOfLane stored{address, columnsLeft, isReal, chunks};
      if (isPacked)
        stored.storePacked(lane,
                           operands.getValue().drop_front(firstElement / 2));
      else
        stored.storeWide(operands.getValue().drop_front(firstElement));
    }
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
