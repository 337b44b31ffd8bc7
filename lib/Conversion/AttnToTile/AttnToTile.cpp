//===- AttnToTile.cpp - attn.online as a kernel ---------------------------===//

#include "Addressable.h"
#include "Forward.h"
#include "WorkOrder.h"
#include "attn/Conversion/Passes.h"
#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Support/Entries.h"
#include "attn/Support/Outline.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTATTNTOTILEPASS
#include "attn/Conversion/Passes.h.inc"

/// A dictionary on the op that overrides fields of its Schedule, for tuning.
static constexpr StringLiteral kScheduleAttr = "tile.schedule";

/// Items are counted in 32 bits, and each block counts once past the last.
static constexpr int64_t kMaxItems = int64_t{1} << 30;

/// Whether `region` reads a tensor at a place that depends on the key.
static bool readsPerKey(Region &region) {
  if (region.empty())
    return false;
  SetVector<Value> dependent;
  dependent.insert(region.getArguments().back());
  for (size_t n = 0; n < dependent.size(); ++n)
    for (Operation *user : dependent[n].getUsers()) {
      if (isa<memref::LoadOp>(user))
        return true;
      // What enters or leaves a nested region may reach any of its values.
      if (user->hasTrait<OpTrait::IsTerminator>() &&
          user->getParentRegion() != &region)
        user = user->getParentOp();
      dependent.insert_range(user->getResults());
      for (Region &nested : user->getRegions())
        dependent.insert_range(nested.getArguments());
    }
  return false;
}

static Demand demandOf(OnlineOp op) {
  if (readsPerKey(op.getScore()) || readsPerKey(op.getMask()))
    return Demand::Reads;
  if (op.getTable())
    return Demand::Table;
  if (!op.getScore().empty())
    return Demand::Score;
  return op.getMask().empty() ? Demand::Plain : Demand::Mask;
}

static FailureOr<Schedule> chooseSchedule(OnlineOp op, const Target &target) {
  Schedule schedule = target.getSchedule(
      std::max(getHeadSize(op.getQuery()), getHeadSize(op.getValue())),
      demandOf(op));
  // A schedule has registers for one tensor's elements beside the scores.
  if (readsPerKey(op.getScore()) && readsPerKey(op.getMask()))
    schedule.keys /= 2;
  auto overrides = op->getAttrOfType<DictionaryAttr>(kScheduleAttr);
  if (!overrides)
    return schedule;
  size_t known = 0;
  auto read = [&](StringRef name, auto &field) {
    if (auto value = overrides.getAs<IntegerAttr>(name)) {
      field = static_cast<int64_t>(value.getValue().getLimitedValue(INT32_MAX));
      ++known;
    }
  };
  read("warpgroups", schedule.warpgroups);
  read("queries", schedule.queries);
  read("keys", schedule.keys);
  read("query_stages", schedule.queryStages);
  read("key_stages", schedule.keyStages);
  read("staged_output", schedule.stagedOutput);
  read("take_turns", schedule.takeTurns);
  read("late_waits", schedule.lateWaits);
  read("cache_bytes", schedule.cacheBytes);
  if (known != overrides.size())
    return op.emitOpError(
               "has a schedule with a field that is unknown, or no integer: ")
           << overrides;
  TileShape tile = op.getTileShape();
  if (schedule.queries < 1 || schedule.keys < 1 ||
      (op.getTable() && (tile.queries % schedule.queries != 0 ||
                         tile.keys % schedule.keys != 0)))
    return op.emitOpError(
        "has a schedule whose tile is empty, or does not divide the table's");
  return schedule;
}

/// A counter for tile.items, if the items differ in cost.
static Value createCounter(Emitter &e, OnlineOp op) {
  if (op.getVisit().empty() && !op.getTable())
    return nullptr;
  Value counter =
      memref::AllocOp::create(e, MemRefType::get({}, e.getI32Type()));
  linalg::FillOp::create(e, Value(e.i32(0)), counter);
  return counter;
}

/// Leaves `e` in the body of a new tile.items, and returns the item.
static Expr enterItems(Emitter &e, Expr count, Value counter) {
  auto items = tile::ItemsOp::create(e, count, counter);
  return e(e.createBlock(&items.getRegion(), {}, e.getI32Type(), e.getLoc())
               ->getArgument(0));
}

static LogicalResult convertToKernel(OnlineOp op, const Target &target) {
  if (!op.hasPureBufferSemantics() || !op.getOrigin().empty())
    return op.emitOpError("must be whole and on buffers to become a kernel");
  if (!isa<func::FuncOp>(op->getParentOp()))
    return emitError(op.getLoc(), "on a GPU target, attention in 16 bits must "
                                  "be outside any loop or branch");
  if (ShapedType::isDynamic(getHeadSize(op.getQuery())) ||
      ShapedType::isDynamic(getHeadSize(op.getKey())) ||
      ShapedType::isDynamic(getHeadSize(op.getValue())) ||
      ShapedType::isDynamic(getHeadSize(op.getOut())))
    return op.emitOpError("needs static head sizes on ") << target.name;
  FailureOr<Schedule> schedule = chooseSchedule(op, target);
  if (failed(schedule))
    return failure();

  Emitter e(op);
  WorkOrder order(e, op, *schedule);
  cf::AssertOp::create(
      e, order.getCount() <= kMaxItems,
      "attention takes at most 2^30 tiles of queries in one call");
  Addressable out = Addressable::forWriting(e, op.getOut());
  TokenBuffers buffers{Addressable::forReading(e, op.getQuery()),
                       Addressable::forReading(e, op.getKey()),
                       Addressable::forReading(e, op.getValue()), out};
  SoftmaxScale scale(e, op);
  bool persistent = target.generation == Generation::Hopper;
  Value counter = persistent ? createCounter(e, op) : nullptr;
  Expr count = order.getCount().toI32(), blocks = order.getCount();
  if (persistent)
    blocks = min(blocks,
                 Value(tile::MultiprocessorsOp::create(e, e.getIndexType())));

  int64_t threads = schedule->warpgroups * tile::kWarpgroupThreads;
  gpu::LaunchFuncOp launch = outlineKernel(e, "online", blocks, threads, [&] {
    Operation *kernel = e.getBlock()->getParentOp();
    kernel->setAttr(tile::kWarpgroupsAttr,
                    e.getI64IntegerAttr(schedule->warpgroups));
    if (schedule->takeTurns)
      kernel->setAttr(tile::kTakeTurnsAttr, e.getUnitAttr());
    if (schedule->lateWaits)
      kernel->setAttr(tile::kLateWaitsAttr, e.getUnitAttr());
    OpBuilder::InsertionGuard guard(e);
    QueryBlock queries = order.at(
        persistent ? enterItems(e, count, counter)
                   : e(gpu::BlockIdOp::create(e, gpu::Dimension::x)).toI32());
    emitForward(e, op, *schedule, buffers, scale, queries,
                order.keyHeadOf(queries));
  });
  launch->setAttr(kTileAttr,
                  e.getDenseI64ArrayAttr({schedule->queries, schedule->keys}));
  out.writeBack(e);
  op.erase();
  return success();
}

namespace {

struct ConvertAttnToTile : impl::ConvertAttnToTilePassBase<ConvertAttnToTile> {
  using ConvertAttnToTilePassBase::ConvertAttnToTilePassBase;

  void runOnOperation() override {
    const Target *gpu = findGpuTarget(target, getOperation().getLoc());
    if (!gpu)
      return signalPassFailure();
    for (OnlineOp op : collect<OnlineOp>(getOperation()))
      if (!getElementTypeOrSelf(op.getQuery()).isF32() &&
          failed(convertToKernel(op, *gpu)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
