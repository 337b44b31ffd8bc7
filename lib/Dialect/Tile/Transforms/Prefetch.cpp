//===- Prefetch.cpp - Loads ahead of their use, by all warps --------------===//

#include "Rings.h"
#include "Rotation.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Support/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::attn::tile {

#define GEN_PASS_DEF_PREFETCHPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"

static AcquireOp acquisitionOf(FillOp fill) {
  return cast<AcquireOp>(fill->getNextNode());
}

/// Adds the ops of the loop's body that `op` depends on to `slice`, then `op`.
/// Fails unless they follow from the loop's counter alone.
static LogicalResult addSlice(Operation *op, scf::ForOp loop,
                              SetVector<Operation *> &slice) {
  for (Value operand : op->getOperands()) {
    Operation *source = operand.getDefiningOp();
    if (operand.getParentBlock() != loop.getBody() ||
        operand == loop.getInductionVar() || slice.contains(source))
      continue;
    if (!source || source->getNumRegions() > 0 ||
        !(isMemoryEffectFree(source) || isa<memref::LoadOp>(source)) ||
        failed(addSlice(source, loop, slice)))
      return failure();
  }
  slice.insert(op);
  return success();
}

/// Whether each tile of the body is released before the next is acquired.
static bool holdsOneTileAtATime(scf::ForOp loop) {
  int64_t held = 0;
  return llvm::all_of(*loop.getBody(), [&](Operation &op) {
    held += isa<AcquireOp>(op) - isa<ReleaseOp>(op);
    return held <= 1;
  });
}

/// Moves the loop's fills as far ahead as its rings allow.
static LogicalResult prefetch(scf::ForOp loop) {
  auto fills = llvm::to_vector(loop.getOps<FillOp>());
  if (fills.empty())
    return success();
  auto count = static_cast<int64_t>(fills.size());
  int64_t depth = fills.front().getRing().getType().getDepth();
  int64_t ahead = count * depth - 1;
  SmallVector<SetVector<Operation *>> slices(count);
  for (auto [fill, slice] : llvm::zip(fills, slices))
    if (fill.getRing().getType().getDepth() != depth ||
        failed(addSlice(fill, loop, slice)))
      return emitError(fill.getLoc(),
                       "the loads of a loop need equal stages, and indices "
                       "that follow from its counter");
  if (ahead == 0 || !holdsOneTileAtATime(loop) || !runsAtLeastOnce(loop) ||
      getConstantIntValue(loop.getStep()) != 1)
    return loop.emitError(
        "a loop that loads must count from 0 by 1, provably run, hold one tile "
        "at a time, and have room for two");

  // Loading the last step again is cheaper than a branch around the copies.
  Emitter e(loop);
  auto emitFill = [&](int64_t n, Expr fromStep) {
    IRMapping mapping;
    mapping.map(loop.getInductionVar(),
                Value(min(fromStep + n / count, e(loop.getUpperBound()) - 1)));
    for (Operation *op : slices[n % count])
      e.clone(*op, mapping);
  };
  for (int64_t n : llvm::seq(ahead))
    emitFill(n, e(loop.getLowerBound()));
  // The barrier of an acquisition shows that the tile before it is free.
  SmallVector<AcquireOp> acquisitions =
      llvm::map_to_vector(fills, acquisitionOf);
  for (auto [n, acquisition] : llvm::enumerate(acquisitions)) {
    acquisition.setLeaving(ahead - 1);
    e.setInsertionPointAfter(acquisition);
    emitFill(static_cast<int64_t>(n) + ahead, e(loop.getInductionVar()));
  }
  for (FillOp fill : fills)
    fill.erase();
  return success();
}

/// Lets the fills before the tile's first use start first.
static void waitLate(AcquireOp acquisition) {
  int64_t later = 0;
  Operation *next = acquisition->getNextNode();
  auto uses = [&](Operation *op) {
    return llvm::any_of(acquisition->getUsers(),
                        [&](Operation *user) { return op->isAncestor(user); });
  };
  for (; !uses(next) && !isa<AcquireOp, scf::ForOp>(next);
       next = next->getNextNode())
    later += isa<FillOp>(next);
  acquisition->moveBefore(next);
  acquisition.setLeaving(later);
}

static LogicalResult prefetch(gpu::GPUFuncOp kernel) {
  SmallVector<AcquireOp> outermost;
  for (LoadOp load : collect<LoadOp>(kernel)) {
    Operation *parent = load->getParentOp();
    if (parent != kernel &&
        !(isa<scf::ForOp>(parent) && parent->getParentOp() == kernel))
      return load.emitOpError(
          "must be in the kernel's body, or in that of an outermost scf.for");
    FailureOr<FillOp> fill = loadThroughRing(load);
    if (failed(fill))
      return failure();
    if (parent == kernel)
      outermost.push_back(acquisitionOf(*fill));
  }
  for (scf::ForOp loop : kernel.getOps<scf::ForOp>())
    if (failed(prefetch(loop)))
      return failure();
  llvm::for_each(outermost, waitLate);
  return success();
}

namespace {

struct Prefetch : impl::PrefetchPassBase<Prefetch> {
  void runOnOperation() override {
    for (gpu::GPUFuncOp kernel : collect<gpu::GPUFuncOp>(getOperation()))
      if (isTileProgram(kernel) && !collect<LoadOp>(kernel).empty() &&
          failed(prefetch(kernel)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn::tile
