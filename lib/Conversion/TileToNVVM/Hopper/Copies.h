//===- Copies.h - TMA copies of some rows of a tile -------------*- C++ -*-===//
//
// A tensor map knows only the end of its tensor. So where a count ends inside a
// tile, that is copied in smaller boxes, down to single rows.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_TILETONVVM_HOPPER_COPIES_H
#define ATTN_CONVERSION_TILETONVVM_HOPPER_COPIES_H

#include "Hopper.h"

namespace mlir::attn::tile {

/// Starts the copies that fill the tile at `address`, and complete at
/// `barrier`.
void copyIn(HopperKernel &kernel, FillOp op, Expr address, Expr barrier);

/// Starts those that store some rows, which lie at `address`.
void copyRowsOut(HopperKernel &kernel, StoreOp op, Expr firstRow, int64_t rows,
                 Expr address);

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_HOPPER_COPIES_H
