//===- EarlyReads.h - A map's read, under its product -----------*- C++ -*-===//
//
// A bias does not depend on the scores, but ptxas moves no load above the wait
// for them. Read by a map of its own, it arrives while the product runs.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_EARLYREADS_H
#define ATTN_DIALECT_TILE_TRANSFORMS_EARLYREADS_H

#include "attn/Dialect/Tile/IR/Tile.h"

namespace mlir::attn::tile {

/// If `map` comes just after products, moves before their start the first read
/// whose place depends on the column and on no input. Schedules leave registers
/// for one.
void readEarly(MapOp map);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_EARLYREADS_H
