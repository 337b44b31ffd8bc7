//===- Rings.h - Creating rings ---------------------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_RINGS_H
#define ATTN_DIALECT_TILE_TRANSFORMS_RINGS_H

#include "attn/Dialect/Tile/IR/Tile.h"

namespace mlir::attn::tile {

/// A new ring for `user`, after the others at the start of its kernel.
Value createRing(Operation *user, int64_t depth, Type slot);

/// Replaces `load` by a fill of a ring of its own, an acquisition right after
/// it, and a release after the tile's last use. Returns the fill.
FailureOr<FillOp> loadThroughRing(LoadOp load);

/// Gives `share` a ring of its own.
LogicalResult shareThroughRing(ShareOp share, int64_t depth);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_RINGS_H
