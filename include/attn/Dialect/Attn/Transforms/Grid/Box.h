//===- Box.h - Boxes of tokens on a grid ------------------------*- C++ -*-===//
//
// On a grid, a block of tokens is a box in one of the grids that dilation
// interleaves. The lowerings number a box's tokens from 0 in row-major order,
// as its rows, and ask it for the rest.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_GRID_BOX_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_GRID_BOX_H

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Support/Divisor.h"

namespace mlir::attn {

/// Those of a box, by axis. All but the first are powers of two.
using Sides = SmallVector<int64_t, kMaxGridAxes>;

/// One axis of a box. Its expressions are i32.
struct Span {
  /// The last place that is real.
  Expr getLast() const { return min(first + side, length) - 1; }
  Expr inWhole(Expr place) const { return place * dilation + residue; }

  /// The length of the whole axis.
  Expr whole;
  int64_t dilation;
  /// Which of the interleaved grids the box is in, and its length.
  Expr residue, length;
  /// The box may reach past either end.
  Expr first;
  int64_t side;
  /// Its number on this axis of a Lattice, if it is from one.
  Expr number = {};
};

/// One without axes stands for no grid: there each row is real, and is its own
/// token.
struct Box {
  bool exists() const { return !axes.empty(); }

  Expr placeOn(size_t axis, Expr row) const;
  Exprs placeOf(Expr row) const;
  Expr isReal(Expr row) const;
  /// A row that is not real has a token that is.
  Expr tokenOf(Expr row) const;
  /// Whether some row is not real. The box must exist.
  Expr isRagged() const;

  /// Unless `condition` holds, a box with no real row.
  Box onlyIf(Expr condition) const;

  Sides getSides() const;
  Sides getDilations() const;

  SmallVector<Span, kMaxGridAxes> axes;
};

/// Boxes that cover an op's grid, without overlap.
class Lattice {
public:
  Lattice() = default;
  /// On the host. The first box starts `shifts` before 0, if there are any.
  /// Without sides, it does not exist.
  Lattice(Emitter &e, OnlineOpInterface op, ArrayRef<int64_t> sides,
          ArrayRef<Expr> shifts = {});

  bool exists() const { return !axes.empty(); }

  /// Indices: the number of boxes, and of spans on one axis.
  Expr getCount() const { return count; }
  Expr getCount(size_t axis) const { return axes[axis].count; }

  Box at(Expr number) const;
  Expr numberOf(const Box &box) const;

  /// Of those on an axis, every `dilation`-th span is in the same grid.
  Span spanAt(size_t axis, Expr number) const;
  /// Span `index` of the grid that `other` is in.
  Span spanBeside(size_t axis, const Span &other, Expr index) const;

private:
  struct Axis {
    Expr whole, shift, count;
    Divisor byCount;
    int64_t dilation, side;
  };

  SmallVector<Axis, kMaxGridAxes> axes;
  Expr count;
};

/// Counts through a box of boxes whose sizes only the kernel knows.
class Odometer {
public:
  Odometer() = default;
  /// i32s, which may be 0.
  explicit Odometer(ArrayRef<Expr> sizes);

  Expr getCount() const { return count; }
  Exprs read(Expr step) const;

private:
  /// The size of each axis but the first, and 2^31 over it.
  SmallVector<std::pair<Expr, Expr>, kMaxGridAxes> wheels;
  Expr count;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_GRID_BOX_H
