//===- Pipeline.cpp - Overlap loads and products --------------------------===//

#include "EarlyReads.h"
#include "Rings.h"
#include "Rotation.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::attn::tile {

#define GEN_PASS_DEF_PIPELINEPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"

template <typename Op>
static void stageThroughRings(gpu::GPUFuncOp kernel) {
  for (Op write : collect<Op>(kernel)) {
    if (!write.getStaged())
      continue;
    write.getThroughMutable().assign(
        createRing(write, 1, getSharedType(write.getValue().getType())));
    write.setStaged(false);
  }
}

/// Starts each product where it stands. In a loop, it is awaited as late as may
/// be: before its first use, or at the end of the step. A tile that it reads is
/// released only then.
static void startAndWait(Block *block) {
  bool inLoop = isa<scf::ForOp>(block->getParentOp());
  SmallVector<WaitOp> inFlight;
  auto finishUpTo = [&](Operation *place, function_ref<bool(WaitOp)> needed) {
    // Products finish in order.
    auto end = llvm::find_if(llvm::reverse(inFlight), needed).base();
    for (WaitOp wait : llvm::make_range(inFlight.begin(), end))
      wait->moveBefore(place);
    inFlight.erase(inFlight.begin(), end);
  };

  SmallVector<std::pair<ReleaseOp, WaitOp>> releases;
  for (Operation *op : llvm::to_vector(llvm::make_pointer_range(*block))) {
    finishUpTo(op, [&](WaitOp wait) {
      return !inLoop || op->hasTrait<OpTrait::IsTerminator>() ||
             llvm::any_of(wait->getUsers(), [&](Operation *user) {
               return op->isAncestor(user);
             });
    });
    if (auto matmul = dyn_cast<MatmulOp>(op)) {
      OpBuilder builder(matmul);
      inFlight.push_back(
          WaitOp::create(builder, matmul.getLoc(), matmul.getType(),
                         startProduct(builder, matmul, IRMapping())));
      matmul.replaceAllUsesWith(inFlight.back().getResult());
      matmul.erase();
    } else if (auto release = dyn_cast<ReleaseOp>(op)) {
      auto reader = llvm::find_if(llvm::reverse(inFlight), [&](WaitOp wait) {
        return llvm::is_contained(
            wait.getProduct().getDefiningOp()->getOperands(),
            release.getTile());
      });
      if (reader != inFlight.rend())
        releases.emplace_back(release, *reader);
    }
  }
  for (auto [release, reader] : llvm::reverse(releases))
    release->moveAfter(reader);
}

/// A tile that lanes read themselves needs a fence before its release, and a
/// share ends in one.
static void releaseAfterShare(ReleaseOp release) {
  if (release.getTile().getType().hasPanels())
    return;
  for (ShareOp share : release->getBlock()->getOps<ShareOp>())
    if (release->isBeforeInBlock(share))
      return release->moveAfter(share);
}

/// Gives a ring to each op that passes data between warps. A warp that passes a
/// share has seen all others finish the step before, so with two slots it needs
/// no other barrier. A reduction that joins warpgroups is such a barrier too,
/// so where a block has both, a slot each is enough.
static LogicalResult exchangeThroughRings(gpu::GPUFuncOp kernel) {
  DenseSet<Block *> joined;
  int64_t warpgroups = getWarpgroups(kernel);
  for (ReduceOp reduce : collect<ReduceOp>(kernel)) {
    if (!reduce.crossesWarpgroups())
      continue;
    RegsType column = reduce.getType();
    Block *block = reduce->getBlock();
    reduce.getThroughMutable().assign(
        createRing(reduce, block->getOps<ShareOp>().empty() ? 2 : 1,
                   SharedType::get(kernel.getContext(), warpgroups,
                                   column.getRows(), column.getElement())));
    joined.insert(block);
  }
  for (ShareOp share : collect<ShareOp>(kernel))
    if (failed(shareThroughRing(share,
                                joined.contains(share->getBlock()) ? 1 : 2)))
      return failure();
  return success();
}

static LogicalResult pipeline(gpu::GPUFuncOp kernel) {
  for (LoadOp load : collect<LoadOp>(kernel))
    if (failed(loadThroughRing(load)))
      return failure();
  if (failed(exchangeThroughRings(kernel)))
    return failure();
  llvm::for_each(collect<ReleaseOp>(kernel), releaseAfterShare);
  stageThroughRings<AccumulateOp>(kernel);
  stageThroughRings<StoreOp>(kernel);

  DenseMap<Operation *, scf::ForOp> rotatedIn;
  for (scf::ForOp loop : collect<scf::ForOp>(kernel))
    if (loop.getOps<ShareOp>().empty())
      if (scf::ForOp rotated = rotateLoop(loop))
        rotatedIn[rotated->getParentOp()] = rotated;
  for (ItemsOp items : collect<ItemsOp>(kernel))
    expandItems(items, rotatedIn.lookup(items));

  kernel.walk(startAndWait);
  llvm::for_each(collect<MapOp>(kernel), readEarly);
  return success();
}

namespace {

struct Pipeline : impl::PipelinePassBase<Pipeline> {
  void runOnOperation() override {
    for (gpu::GPUFuncOp kernel : collect<gpu::GPUFuncOp>(getOperation()))
      if (isTileProgram(kernel) && !kernel->hasAttr(kAlikeAttr) &&
          failed(pipeline(kernel)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn::tile
