//===- Rows.h - Where a tile's rows lie in global memory --------*- C++ -*-===//

#ifndef ATTN_CONVERSION_TILETONVVM_ROWS_H
#define ATTN_CONVERSION_TILETONVVM_ROWS_H

#include "attn/Support/Expr.h"

namespace mlir::attn::tile {

/// The rows of a load or a store. Without a box, they lie along one axis.
class Rows {
public:
  template <typename Op>
  Rows(Op op, int64_t count, size_t runs = 1)
      : sides(op.getBox()), steps(op.getStep()), isBox(!sides.empty()) {
    if (!isBox) {
      sides = {count};
      steps = {1};
    }
    firstAxis = op.getIndices().size() / runs - 1 - sides.size();
  }

  /// Those of the memref.
  auto getAxes() const {
    return llvm::seq(firstAxis, firstAxis + sides.size());
  }
  ArrayRef<int64_t> getSides() const { return sides; }

  /// The sides of the first `count` rows, which is a power of two.
  SmallVector<int64_t, 3> getSidesOfFirst(int64_t count) const {
    SmallVector<int64_t, 3> part(sides);
    for (int64_t &side : llvm::reverse(MutableArrayRef(part).drop_front())) {
      side = std::min(side, count);
      count /= side;
    }
    part.front() = count;
    return part;
  }

  /// How far a row, a number or an Expr, lies from the first on an axis. Those
  /// of rows with no bit in common add up.
  template <typename Row>
  Row offsetOf(Row row, size_t axis) const {
    size_t n = axis - firstAxis;
    row = row / llvm::product_of(ArrayRef(sides).drop_front(n + 1));
    return (n == 0 ? row : row % sides[n]) * steps[n];
  }

  /// The indices of a row's first element, from those of the tile's.
  Exprs indicesOf(Expr row, ValueRange corner) const {
    Exprs at = row.getEmitter().all(corner);
    for (size_t axis : getAxes())
      at[axis] = at[axis] + offsetOf(row, axis);
    return at;
  }

  /// Whether `memory` has the row that lies `rows` past the one at `at`.
  Expr isInside(Value memory, ArrayRef<Expr> at, int64_t rows = 0) const {
    Emitter &e = at.front().getEmitter();
    Expr inside = e.i1(true);
    for (size_t axis : getAxes()) {
      Expr length = e.dim(memory, static_cast<int64_t>(axis)).toI32();
      int64_t offset = offsetOf(rows, axis);
      inside = inside && (isBox ? isBelow(at[axis] + offset, length)
                                : length - at[axis] > offset);
    }
    return inside;
  }

private:
  SmallVector<int64_t, 3> sides, steps;
  bool isBox;
  size_t firstAxis;
};

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_ROWS_H
