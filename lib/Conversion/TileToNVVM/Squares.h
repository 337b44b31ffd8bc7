//===- Squares.h - Operands from shared memory, by ldmatrix -----*- C++ -*-===//

#ifndef ATTN_CONVERSION_TILETONVVM_SQUARES_H
#define ATTN_CONVERSION_TILETONVVM_SQUARES_H

#include "Fragment.h"

namespace mlir::attn::tile {

/// Reads squares of 16 by 16 elements from a shared tile, as four registers.
class SquareReader {
public:
  enum Use : uint8_t { AsA, AsTransposedA, AsB, AsTransposedB };

  SquareReader(Expr lane, Expr address, SharedType type, Use use);

  /// A reader of the 16 columns from `column` on.
  SquareReader from(Expr column) const;

  SmallVector<Value> read(int64_t firstRow, int64_t firstColumn) const;

private:
  Expr address, row, chunk;
  SharedType type;
  Use use;
};

/// The registers of a product's left operand, which is `lowered` and not
/// transposed. Any columns of a shared one that it holds are read right after
/// the tile arrives.
class LeftOperand {
public:
  LeftOperand(Emitter &e, const Kernel &kernel, Value tile, ValueRange lowered,
              const Fragment &result, int64_t held);

  /// All that are in registers already, by band.
  SmallVector<Value> registers;

  /// Those of the square from `column` on, or none if it is in shared memory.
  ArrayRef<Value> find(int64_t band, int64_t column) const;

private:
  int64_t columns;
};

/// A reader of the rows of `tile`, at `address`, that this warp multiplies.
SquareReader readOwnRows(Expr lane, Expr address, SharedType tile,
                         const Fragment &result);

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_SQUARES_H
