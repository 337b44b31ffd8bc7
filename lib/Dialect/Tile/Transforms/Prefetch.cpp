//===- Prefetch.cpp - Loads ahead of their use, by all warps --------------===//

#include "Rings.h"
#include "Rotation.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Support/Expr.h"
#include "attn/Support/Walk.h"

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

/// Clones `slice` for a step, which is clamped to the last: loading that again
/// is cheaper than a branch around the copies. `known` stands in for some
/// results.
static void cloneForStep(Expr step, scf::ForOp loop,
                         const SetVector<Operation *> &slice,
                         IRMapping &known) {
  Emitter &e = step.getEmitter();
  known.map(loop.getInductionVar(),
            Value(min(step, e(loop.getUpperBound()) - 1)));
  for (Operation *op : slice)
    if (op->getNumResults() == 0 || !known.contains(op->getResult(0)))
      e.clone(*op, known);
}

/// Reads the scalars that indices depend on one step early, and carries them,
/// so that a fill does not wait for global memory. The body starts with an
/// acquisition. Returns what each read gives in this step and in the next.
static std::array<IRMapping, 2>
readEarly(scf::ForOp &loop, ArrayRef<SetVector<Operation *>> slices) {
  SetVector<Operation *> reads, slice;
  for (const SetVector<Operation *> &ofFill : slices)
    reads.insert_range(
        llvm::make_filter_range(ofFill, llvm::IsaPred<memref::LoadOp>));
  if (reads.empty())
    return {};
  for (Operation *read : reads)
    (void)addSlice(read, loop, slice);

  Emitter e(loop);
  IRMapping first, next;
  cloneForStep(e(loop.getLowerBound()), loop, slice, first);
  e.setInsertionPointAfter(&loop.getBody()->front());
  cloneForStep(e(loop.getInductionVar()) + 1, loop, slice, next);
  auto resultsIn = [&](const IRMapping &values) {
    return llvm::map_to_vector(reads, [&](Operation *read) {
      return values.lookup(read->getResult(0));
    });
  };
  IRRewriter rewriter(loop);
  loop = cast<scf::ForOp>(**loop.replaceWithAdditionalYields(
      rewriter, resultsIn(first), /*replaceInitOperandUsesInLoop=*/false,
      [&](OpBuilder &, Location, ArrayRef<BlockArgument>) {
        return resultsIn(next);
      }));

  std::array<IRMapping, 2> known;
  for (auto [read, carried] :
       llvm::zip(reads, loop.getRegionIterArgs().take_back(reads.size()))) {
    known[0].map(read->getResult(0), Value(carried));
    known[1].map(read->getResult(0), next.lookup(read->getResult(0)));
  }
  return known;
}

static void useEarlyReads(const IRMapping &inThisStep) {
  for (auto [read, carried] : inThisStep.getValueMap())
    Value(read).replaceAllUsesWith(carried);
}

using Slices = ArrayRef<SetVector<Operation *>>;

/// For a loop that holds one tile at a time. Each acquisition's barrier shows
/// that the tile before it is free, and is followed by the fill of that slot.
static void fillInTurn(scf::ForOp loop, ArrayRef<AcquireOp> acquisitions,
                       Slices slices, int64_t depth) {
  auto count = static_cast<int64_t>(slices.size());
  int64_t ahead = count * depth - 1;
  SmallVector<Operation *> uses = llvm::map_to_vector(
      acquisitions, [](AcquireOp op) { return op->getNextNode(); });
  acquisitions.front()->moveBefore(&loop.getBody()->front());
  std::array<IRMapping, 2> known = readEarly(loop, slices);
  Emitter e(loop);
  for (int64_t n : llvm::seq(ahead)) {
    IRMapping nothing;
    cloneForStep(e(loop.getLowerBound()) + n / count, loop, slices[n % count],
                 nothing);
  }
  for (int64_t position : llvm::seq(count)) {
    AcquireOp(acquisitions[position]).setLeaving(ahead - 1);
    e.setInsertionPoint(uses[position]);
    int64_t n = position + ahead, steps = n / count;
    IRMapping values = steps < 2 ? known[steps] : IRMapping();
    cloneForStep(e(loop.getInductionVar()) + steps, loop, slices[n % count],
                 values);
  }
  useEarlyReads(known[0]);
}

/// The first barrier after the body's last release; there is one from now on.
static Operation *barrierAfterReleases(scf::ForOp loop) {
  Operation *last = llvm::to_vector(loop.getOps<ReleaseOp>()).back();
  for (ShareOp share : loop.getOps<ShareOp>())
    if (last->isBeforeInBlock(share))
      return share;
  OpBuilder builder(last->getNextNode());
  return BarrierOp::create(builder, last->getLoc());
}

/// For a loop that holds several tiles at once. One barrier acquires them all.
/// With one stage, their slots are free again only after another.
static void fillTogether(scf::ForOp loop, ArrayRef<AcquireOp> acquisitions,
                         Slices slices, int64_t depth) {
  for (AcquireOp acquisition : llvm::reverse(acquisitions))
    acquisition->moveBefore(&loop.getBody()->front());
  int64_t ahead = std::max<int64_t>(depth - 1, 1);
  AcquireOp(acquisitions.front()).setLeaving((ahead - 1) * slices.size());
  std::array<IRMapping, 2> known = readEarly(loop, slices);
  SetVector<Operation *> all;
  for (const SetVector<Operation *> &slice : slices)
    all.insert_range(slice);

  Emitter e(loop);
  for (int64_t step : llvm::seq(ahead)) {
    IRMapping nothing;
    cloneForStep(e(loop.getLowerBound()) + step, loop, all, nothing);
  }
  e.setInsertionPointAfter(depth > 1 ? acquisitions.back()
                                     : barrierAfterReleases(loop));
  IRMapping values = ahead == 1 ? known[1] : IRMapping();
  cloneForStep(e(loop.getInductionVar()) + ahead, loop, all, values);
  useEarlyReads(known[0]);
}

/// Moves the loop's fills as far ahead as its rings allow.
static LogicalResult prefetch(scf::ForOp loop) {
  auto fills = llvm::to_vector(loop.getOps<FillOp>());
  if (fills.empty())
    return success();
  auto count = static_cast<int64_t>(fills.size());
  int64_t depth = fills.front().getRing().getType().getDepth();
  SmallVector<SetVector<Operation *>> slices(count);
  for (auto [fill, slice] : llvm::zip(fills, slices))
    if (fill.getRing().getType().getDepth() != depth ||
        failed(addSlice(fill, loop, slice)))
      return emitError(fill.getLoc(),
                       "the loads of a loop need equal stages, and indices "
                       "that follow from its counter");
  if (count * depth < 2 || !runsAtLeastOnce(loop) ||
      getConstantIntValue(loop.getStep()) != 1)
    return loop.emitError("a loop that loads must count from 0 by 1, provably "
                          "run, and have room for two tiles");

  // Either way a step starts with a barrier, so that the work on indices runs
  // in the shadow of a product.
  (holdsOneTileAtATime(loop) ? fillInTurn : fillTogether)(
      loop, llvm::map_to_vector(fills, acquisitionOf), slices, depth);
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
  for (; !uses(next) && !isa<scf::ForOp>(next); next = next->getNextNode())
    later += isa<FillOp>(next);
  acquisition->moveBefore(next);
  acquisition.setLeaving(later);
}

static LogicalResult prefetch(gpu::GPUFuncOp kernel) {
  // Each fill below comes from a load, and so is followed by its acquisition.
  if (SmallVector<FillOp> fills = collect<FillOp>(kernel); !fills.empty())
    return fills.front().emitOpError(
        "must not be in a program that still has a tile.load");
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
  // The barrier that starts a step shows that the last one's tile is free.
  for (ShareOp share : collect<ShareOp>(kernel)) {
    if (isa<scf::ForOp>(share->getParentOp()) &&
        share->getBlock()->getOps<FillOp>().empty())
      return share.emitOpError("must not be in a loop that loads nothing");
    if (failed(shareThroughRing(share, 1)))
      return failure();
  }
  for (scf::ForOp loop : llvm::to_vector(kernel.getOps<scf::ForOp>()))
    if (failed(prefetch(loop)))
      return failure();
  llvm::for_each(llvm::reverse(outermost), waitLate);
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
