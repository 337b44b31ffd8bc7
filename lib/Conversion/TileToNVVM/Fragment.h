//===- Fragment.h - Which thread holds which element ------------*- C++ -*-===//
//
// One layout serves wgmma and mma.sync, as accumulator and as A operand. A warp
// owns one or more consecutive bands of 16 rows. Of every 8 columns of a band,
// lane l holds columns 2(l%4) and 2(l%4)+1, first of row l/4 and then of row
// l/4+8. A tile of one column is held by all four lanes of a row, and 16-bit
// elements are packed two to a register. Where warpgroups split the columns,
// each lays out its own as if it were alone.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_TILETONVVM_FRAGMENT_H
#define ATTN_CONVERSION_TILETONVVM_FRAGMENT_H

#include "Kernel.h"
#include "Unroller.h"

#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::attn::tile {

/// A thread's part of a tile in registers.
class Fragment {
public:
  Fragment(const Kernel &kernel, RegsType type)
      : kernel(kernel), byColumns(type.getSplit() == Split::Columns),
        columns(llvm::divideCeilSigned(type.getColumns(),
                                       byColumns ? kernel.warpgroups : 1)),
        bands(type.getRows() /
              ((byColumns ? kWarpsPerGroup : kernel.getWarps()) * kBandRows)),
        packed(type.isPacked()) {}

  /// The columns that one warp has a part of.
  int64_t getColumns() const { return columns; }

  int64_t getBands() const { return bands; }

  /// The elements that a thread holds: of one band, and of all.
  int64_t perBand() const { return columns == 1 ? 2 : columns / 2; }
  int64_t size() const { return bands * perBand(); }

  int64_t getNumRegisters() const { return packed ? size() / 2 : size(); }

  /// Which of the thread's rows element `n` is in. They are 8 apart.
  int64_t rowOf(int64_t n) const {
    return columns == 1 ? n : n / perBand() * 2 + n / 2 % 2;
  }

  /// How far element `n` lies from the thread's first column.
  int64_t columnOf(int64_t n) const { return n % perBand() / 4 * 8 + n % 2; }

  /// The element of this tile that lies at element `n` of `wider`, or is
  /// broadcast to it.
  int64_t under(const Fragment &wider, int64_t n) const {
    return columns == 1 ? wider.rowOf(n) : n;
  }

  Expr firstRowOfWarp(Emitter &e) const {
    Expr warp = e(kernel.warp);
    return (byColumns ? warp % kWarpsPerGroup : warp) * (bands * kBandRows);
  }
  Expr firstRowOfGroup(Emitter &e) const {
    return byColumns ? e.i32(0)
                     : e(kernel.warp) / kWarpsPerGroup *
                           (kWarpsPerGroup * bands * kBandRows);
  }
  Expr firstColumnOfGroup(Emitter &e) const {
    return byColumns ? e(kernel.warp) / kWarpsPerGroup * columns : e.i32(0);
  }

  /// The place of element `n`, in a tile that starts at `first`.
  Offset row(Expr lane, Expr first, int64_t n) const {
    Emitter &e = first.getEmitter();
    return {first + (firstRowOfWarp(e) + lane / 4), 8 * rowOf(n),
            isZeroInteger(Value(first))};
  }
  Offset column(Expr lane, Expr first, int64_t n) const {
    if (columns == 1)
      return {first, 0};
    return {first + firstColumnOfGroup(first.getEmitter()) + lane % 4 * 2,
            columnOf(n), isZeroInteger(Value(first))};
  }

private:
  const Kernel &kernel;
  bool byColumns;
  int64_t columns, bands;
  bool packed;
};

/// Calls `use` on each of a tile's elements. Those of a map with several
/// results are used right where they are made, or all would be in registers at
/// once.
void consume(Emitter &e, Value tile, ValueRange elements,
             function_ref<void(int64_t, Expr)> use);

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_FRAGMENT_H
