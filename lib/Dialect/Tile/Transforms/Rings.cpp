//===- Rings.cpp - Creating rings -----------------------------------------===//

#include "Rings.h"

namespace mlir::attn::tile {

Value createRing(Operation *user, int64_t depth, Type slot) {
  Block &entry = user->getParentOfType<gpu::GPUFuncOp>().front();
  OpBuilder builder(&*llvm::find_if_not(entry, llvm::IsaPred<RingOp>));
  return RingOp::create(builder, user->getLoc(),
                        RingType::get(user->getContext(), depth, slot),
                        /*slots=*/IntegerAttr(), /*barriers=*/IntegerAttr(),
                        /*overlaid=*/UnitAttr());
}

LogicalResult shareThroughRing(ShareOp share, int64_t depth) {
  for (Operation *user : share->getUsers())
    if (!isa<MatmulOp>(user) || user->getBlock() != share->getBlock())
      return share.emitOpError("must be used by products of its own block");
  share.getThroughMutable().assign(createRing(share, depth, share.getType()));
  return success();
}

FailureOr<FillOp> loadThroughRing(LoadOp load) {
  Operation *lastUse = load;
  for (Operation *user : load->getUsers()) {
    if (!isa<MapOp, MatmulOp>(user))
      return user->emitOpError(
          "uses a loaded tile, which only tile.matmul and tile.map may");
    user = load->getBlock()->findAncestorOpInBlock(*user);
    if (!user)
      return load.emitOpError("must be used in its own block");
    if (lastUse->isBeforeInBlock(user))
      lastUse = user;
  }
  Value ring =
      createRing(load, static_cast<int64_t>(load.getStages()), load.getType());
  ImplicitLocOpBuilder builder(load.getLoc(), load);
  auto fill = FillOp::create(builder, ring, load.getSource(), load.getIndices(),
                             load.getCounts(), load.getAcross(), load.getBox(),
                             load.getStep());
  Value tile = AcquireOp::create(builder, load.getType(), ring,
                                 /*leaving=*/IntegerAttr());
  builder.setInsertionPointAfter(lastUse);
  ReleaseOp::create(builder, tile);
  load.replaceAllUsesWith(tile);
  load.erase();
  return fill;
}

} // namespace mlir::attn::tile
