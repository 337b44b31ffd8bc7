//===- Rings.h - Creating rings ---------------------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_RINGS_H
#define ATTN_DIALECT_TILE_TRANSFORMS_RINGS_H

#include "attn/Dialect/Tile/IR/Tile.h"

namespace mlir::attn::tile {

/// A new ring for `user`, after the others at the start of its kernel.
inline Value createRing(Operation *user, int64_t depth, Type slot) {
  Block &entry = user->getParentOfType<gpu::GPUFuncOp>().front();
  OpBuilder builder(&*llvm::find_if_not(entry, llvm::IsaPred<RingOp>));
  return RingOp::create(builder, user->getLoc(),
                        RingType::get(user->getContext(), depth, slot),
                        /*slots=*/IntegerAttr(), /*barriers=*/IntegerAttr());
}

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_TRANSFORMS_RINGS_H
