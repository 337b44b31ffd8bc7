//===- Rotation.h - Software pipelining of two products ---------*- C++ -*-===//
//
// A step is `early; late`, where each half holds one product. Rotated, it is
//
//   early(0); for i in 1..n { early(i) beside late(i - 1) }; late(n - 1)
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_ROTATION_H
#define ATTN_DIALECT_TILE_TRANSFORMS_ROTATION_H

#include "attn/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn::tile {

/// Whether `loop` counts from 0 to a bound that is plainly positive.
bool runsAtLeastOnce(scf::ForOp loop);

/// Rotates `loop`, and returns the new one; or null if it does not qualify.
scf::ForOp rotateLoop(scf::ForOp loop);

/// Replaces `items` by a loop. If `rotated` is a loop of its body that came
/// from rotateLoop, what follows it overlaps what precedes it in the next item.
void expandItems(ItemsOp items, scf::ForOp rotated);

/// Starts `matmul` at the builder's insertion point.
StartOp startProduct(OpBuilder &builder, MatmulOp matmul,
                     const IRMapping &mapping);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_ROTATION_H
