//===- Schedules.cpp - The schedule of an op ------------------------------===//

#include "Schedules.h"

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn {

/// Dictionaries on the op that override fields of its schedules, for tuning.
/// The second is for backward's sweeps by queries.
static constexpr StringLiteral kScheduleAttr = "tile.schedule",
                               kQueryScheduleAttr = "tile.query_schedule";

/// Whether `region` reads a tensor at a place that depends on the tile's
/// column: the key, or in a sweep by keys the query.
static bool readsPerColumn(Region &region, Walk walk) {
  if (region.empty())
    return false;
  ValueRange columns =
      region.getArguments().take_back(walk == Walk::KeySweep ? 2 : 1);
  return llvm::any_of(findDependents(region, columns.front()), [](Value x) {
    return x.getDefiningOp<memref::LoadOp>();
  });
}

/// In ops. A soft cap has fewer, and so have slopes, but not both.
static constexpr size_t kLongScore = 11;

static size_t countOps(Region &region) {
  size_t count = 0;
  region.walk(
      [&](Operation *op) { count += !op->hasTrait<OpTrait::ConstantLike>(); });
  return count;
}

static Demand demandOf(OnlineOpInterface op, bool reads) {
  if (reads)
    return Demand::Reads;
  if (op.getTable())
    return Demand::Table;
  if (size_t work = countOps(op.getScore()) + countOps(op.getWeight()))
    return work > kLongScore ? Demand::LongScore : Demand::Score;
  return op.getMask().empty() ? Demand::Plain : Demand::Mask;
}

FailureOr<Schedule> chooseSchedule(OnlineOpInterface op, const Target &target,
                                   Walk walk) {
  int64_t readers = llvm::count_if(
      ArrayRef{&op.getScore(), &op.getMask(), &op.getWeight()},
      [&](Region *region) { return readsPerColumn(*region, walk); });
  Schedule schedule = target.getSchedule(
      walk, std::max(getHeadSize(op.getQuery()), getHeadSize(op.getValue())),
      demandOf(op, readers > 0));
  // A schedule has registers for one tensor's elements beside the scores.
  if (readers > 1 && walk != Walk::KeySweep)
    schedule.keys /= 2;
  // An argmax loads no tiles of v, so k has their room.
  if (walk == Walk::Forward && op.getArgmax())
    schedule.keyStages *= 2;
  auto overrides = op->getAttrOfType<DictionaryAttr>(
      walk == Walk::QuerySweep ? kQueryScheduleAttr : kScheduleAttr);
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
  read("fused", schedule.fused);
  read("values_first", schedule.valuesFirst);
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

} // namespace mlir::attn
