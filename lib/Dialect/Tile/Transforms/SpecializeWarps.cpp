//===- SpecializeWarps.cpp - A producer and its consumers -----------------===//

#include "Rings.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Support/Simplify.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/UB/IR/UBOps.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::attn::tile {

#define GEN_PASS_DEF_SPECIALIZEWARPSPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"

/// Lets the producer send one value while the consumers have yet to take the
/// last.
static constexpr int64_t kScalarRingDepth = 2;

/// Replaces the consumers' `wanted` by the producer's `made`, which is sent
/// after `sender`.
static void send(Operation *sender, Value made, OpResult wanted,
                 int64_t depth) {
  Value ring = createRing(sender, depth, made.getType());
  ImplicitLocOpBuilder builder(wanted.getLoc(), wanted.getOwner());
  wanted.replaceAllUsesWith(ReceiveOp::create(builder, made.getType(), ring));
  builder.setInsertionPointAfter(sender);
  SendOp::create(builder, ring, made);
}

/// Their rings are as deep as any, so that they never hold the fills back.
static void sendRelays(RolesOp roles, const IRMapping &inProducer) {
  int64_t depth = 1;
  for (RingOp ring : roles->getBlock()->getOps<RingOp>())
    depth = std::max(depth, ring.getType().getDepth());
  roles.getConsumers().walk([&](RelayOp relay) {
    // The producer runs no body for an element.
    if (relay->getParentOfType<ArgmaxOp>() || relay->getParentOfType<MapOp>())
      return;
    auto original = cast<RelayOp>(inProducer.lookup(relay.getOperation()));
    send(original, original.getValue(), relay->getResult(0), depth);
    original.replaceAllUsesWith(original.getValue());
    relay.erase();
  });
}

/// Gives the producer the scalar ops that write, since each must run once.
static LogicalResult moveWritesToProducer(RolesOp roles,
                                          const IRMapping &inProducer) {
  WalkResult walk = roles.getConsumers().walk<WalkOrder::PreOrder>(
      [&](Operation *op) -> WalkResult {
        if (isa_and_nonnull<TileDialect>(op->getDialect()))
          return WalkResult::skip();
        if (!hasEffect<MemoryEffects::Write>(op))
          return WalkResult::advance();
        Operation *original = inProducer.lookup(op);
        for (auto [wanted, made] :
             llvm::zip(op->getResults(), original->getResults())) {
          if (!made.getType().isSignlessInteger(32))
            return op->emitOpError("gives a value that the producer cannot "
                                   "send, as it is not an i32");
          send(original, made, wanted, kScalarRingDepth);
        }
        op->erase();
        return WalkResult::skip();
      });
  return failure(walk.wasInterrupted());
}

/// Leaves poison for the tiles, which canonicalisation then drops from loops.
static void keepTileOps(Region &role, function_ref<bool(Operation *)> keeps) {
  role.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa_and_nonnull<TileDialect>(op->getDialect()) || keeps(op))
      return WalkResult::advance();
    OpBuilder builder(op);
    for (Value result : op->getResults())
      result.replaceAllUsesWith(
          ub::PoisonOp::create(builder, op->getLoc(), result.getType()));
    op->erase();
    return WalkResult::skip();
  });
}

/// The ops that acquire and release the shared tiles of `issue`, and itself.
static SetVector<Operation *> opsOf(Operation *issue) {
  SetVector<Operation *> ops;
  ops.insert(issue);
  for (Value tile : issue->getOperands()) {
    if (auto acquire = tile.getDefiningOp<AcquireOp>()) {
      ops.insert(acquire);
      ops.insert_range(
          llvm::make_filter_range(tile.getUsers(), llvm::IsaPred<ReleaseOp>));
    }
  }
  return ops;
}

static void moveIssuesToIssuers(RolesOp roles,
                                MutableArrayRef<IssueOp> issues) {
  SetVector<Operation *> moved;
  for (auto [issue, role] : llvm::zip(issues, roles.getIssuers())) {
    IRMapping inRole;
    roles.getConsumers().cloneInto(&role, inRole);
    SetVector<Operation *> own = opsOf(inRole.lookup(issue.getOperation()));
    keepTileOps(role, [&](Operation *op) {
      return own.contains(op) || isa<ReceiveOp>(op);
    });
    moved.set_union(opsOf(issue));
  }
  keepTileOps(roles.getConsumers(),
              [&](Operation *op) { return !moved.contains(op); });
}

/// A turn lasts from a start to the last start before the next wait.
static void takeTurns(Block *block) {
  StartOp last;
  for (Operation &op : *block) {
    if (auto start = dyn_cast<StartOp>(op)) {
      OpBuilder builder(start);
      if (!std::exchange(last, start))
        TakeTurnOp::create(builder, op.getLoc());
    } else if (last && isa<WaitOp>(op)) {
      OpBuilder builder(std::exchange(last, nullptr)->getNextNode());
      PassTurnOp::create(builder, op.getLoc());
    }
  }
}

/// A kernel that only moves registers to and from global memory has none.
static bool needsProducer(gpu::GPUFuncOp kernel) {
  return !kernel->hasAttr(kAlikeAttr) &&
         !llvm::all_of(kernel.front(), [](Operation &op) {
           return isa<CollectOp, StoreOp>(op) ||
                  (isMemoryEffectFree(&op) && !isa<MatmulOp>(op));
         });
}

static LogicalResult specialize(gpu::GPUFuncOp kernel) {
  WalkResult early = kernel.walk([](Operation *op) -> WalkResult {
    if (isa<ItemsOp, LoadOp, MatmulOp, RolesOp>(op))
      return op->emitOpError(
          "cannot be specialised: the input must come from --tile-pipeline");
    return WalkResult::advance();
  });
  if (early.wasInterrupted())
    return failure();

  Block &entry = kernel.front();
  OpBuilder builder(entry.getTerminator());
  SmallVector<IssueOp> issues = collect<IssueOp>(kernel);
  auto roles = RolesOp::create(builder, kernel.getLoc(), issues.size());
  Block &consumers = roles.getConsumers().emplaceBlock();
  for (Operation &op : llvm::make_early_inc_range(entry.without_terminator()))
    if (!isa<RingOp, RolesOp>(op))
      op.moveBefore(&consumers, consumers.end());
  IRMapping inProducer;
  builder.createBlock(&roles.getProducer());
  for (Operation &op : consumers)
    builder.clone(op, inProducer);

  sendRelays(roles, inProducer);
  if (failed(moveWritesToProducer(roles, inProducer)))
    return failure();
  keepTileOps(roles.getProducer(), llvm::IsaPred<FillOp, SendOp>);
  roles.getConsumers().walk([](FillOp fill) { fill.erase(); });
  moveIssuesToIssuers(roles, issues);
  if (kernel->hasAttr(kTakeTurnsAttr))
    roles.getConsumers().walk(takeTurns);
  canonicalize(kernel);
  return success();
}

namespace {

struct SpecializeWarps : impl::SpecializeWarpsPassBase<SpecializeWarps> {
  void runOnOperation() override {
    getOperation()->walk([&](gpu::GPUFuncOp kernel) {
      if (isTileProgram(kernel) && needsProducer(kernel) &&
          failed(specialize(kernel)))
        signalPassFailure();
    });
  }
};

} // namespace
} // namespace mlir::attn::tile
