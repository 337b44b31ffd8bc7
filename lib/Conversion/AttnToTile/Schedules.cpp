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
  // The product comes first, if there is one, and then b and h. On a grid, the
  // places follow i and j.
  ValueRange tokens = region.getArguments().drop_front(
      region.getArgument(0).getType().isF32() ? 3 : 2);
  size_t side = walk == Walk::KeySweep ? 0 : 1, axes = tokens.size() / 2 - 1;
  SmallVector<Value> columns(tokens.slice(2 + side * axes, axes));
  columns.push_back(tokens[side]);
  return llvm::any_of(findDependents(region, columns), [](Value x) {
    return x.getDefiningOp<memref::LoadOp>();
  });
}

/// A score of more ops than this is long. A soft cap has fewer, and so have
/// slopes, but not both together. A read takes about ten more, with its
/// indices.
static constexpr size_t kLongScore = 11, kLongScoreWithReads = 21;

/// Up to this head size, a split's keys mostly serve one block, and would only
/// push out of L2 what the model reads again. Wider ones are often shared.
static constexpr int64_t kWidestStream = 128;

/// What a pair costs in small tiles, over large ones; and what each channel
/// adds to that if they take mma.sync in place of wgmma.
static constexpr double kSmallTileCost = 1.15, kOldProductCost = 0.005;

static size_t countOps(Region &region) {
  size_t count = 0;
  region.walk(
      [&](Operation *op) { count += !op->hasTrait<OpTrait::ConstantLike>(); });
  return count;
}

static Demand demandOf(OnlineOpInterface op, Walk walk, bool reads) {
  size_t work = countOps(op.getScore()) + countOps(op.getWeight());
  if (reads && walk == Walk::KeySweep && work > kLongScoreWithReads)
    return Demand::LongScore;
  if (reads)
    return op.getTable() ? Demand::TableAndReads : Demand::Reads;
  if (op.getTable())
    return Demand::Table;
  if (work > 0)
    return work > kLongScore ? Demand::LongScore : Demand::Score;
  // To a sweep by keys, the ends of packed sequences are like a mask.
  bool hasEdges = !op.getMask().empty() ||
                  (walk == Walk::KeySweep && !op.getOffsets().empty());
  return hasEdges ? Demand::Mask : Demand::Plain;
}

static LogicalResult applyOverrides(OnlineOpInterface op, Schedule &schedule,
                                    DictionaryAttr overrides) {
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
  read("held_channels", schedule.heldChannels);
  read("held_channels_for_values", schedule.heldChannelsForValues);
  read("streams", schedule.streams);
  read("resident_blocks", schedule.residentBlocks);
  read("cache_bytes", schedule.cacheBytes);
  if (known != overrides.size())
    return op.emitOpError(
               "has a schedule with a field that is unknown, or no integer: ")
           << overrides;
  if (schedule.warpgroups < 1)
    return op.emitOpError("has a schedule with no warpgroup");
  TileShape tile = op.getTileShape();
  if (schedule.queries < 1 || schedule.keys < 1 ||
      (op.getTable() && (tile.queries % schedule.queries != 0 ||
                         tile.keys % schedule.keys != 0)))
    return op.emitOpError(
        "has a schedule whose tile is empty, or does not divide the table's");
  return success();
}

/// Fewer keys a step may fit a window better, down to `fewest`.
static Tiling fit(OnlineOpInterface op, Schedule schedule, Walk walk,
                  int64_t fewest) {
  KeyBoxes start =
      walk == Walk::KeySweep ? KeyBoxes::OnLattice : KeyBoxes::AtCorner;
  Tiling best{schedule,
              chooseBoxes(op, schedule.queries, schedule.keys, start)};
  for (schedule.keys -= 16; schedule.keys >= fewest; schedule.keys -= 16)
    if (BoxShapes boxes =
            chooseBoxes(op, schedule.queries, schedule.keys, start);
        boxes.cost < best.boxes.cost)
      best = {schedule, boxes};
  return best;
}

static Tiling chooseForGrid(OnlineOpInterface op, const Schedule &usual,
                            std::optional<Schedule> small, Walk walk) {
  auto cheapest = [&](const Schedule &schedule) {
    return fit(op, schedule, walk,
               walk == Walk::KeySweep
                   ? schedule.keys
                   : std::max<int64_t>(schedule.keys / 2, 16));
  };
  Tiling large = cheapest(usual);
  if (!small)
    return large;
  Tiling other = cheapest(*small);
  double handicap = kSmallTileCost;
  if (usual.generation != small->generation)
    handicap += kOldProductCost * static_cast<double>(small->headSize);
  return other.boxes.cost * handicap < large.boxes.cost ? other : large;
}

static bool hasValuesInKeys(OnlineOp op) {
  auto slice = op.getValue().getDefiningOp<memref::SubViewOp>();
  return op.getValue() == op.getKey() ||
         (slice && slice.getSource() == op.getKey() && slice.hasZeroOffset() &&
          slice.hasUnitStride());
}

static Schedule adaptToValues(OnlineOp op, const Target &target, Demand demand,
                              Schedule schedule) {
  int64_t headSize =
      std::max(getHeadSize(op.getKey()), getHeadSize(op.getValue()));
  // TMA cannot stop at a count of columns. A wide head has no room for whole
  // panels of keys, and its values are copied.
  if (op.getTransposedV() && headSize <= kMaxHeadSize) {
    schedule = getAlikeSchedule(Walk::Split, headSize, demand);
    schedule.values = Schedule::Values::Transposed;
  } else if (hasValuesInKeys(op) && headSize <= kMaxHeadSize) {
    schedule.keyStages *= 2;
    schedule.values = Schedule::Values::InKeys;
  } else if (hasValuesInKeys(op)) {
    schedule =
        getWideSchedule(target, getHeadSize(op.getValue())).value_or(schedule);
  }
  return schedule;
}

/// The row of the table, adapted to how the op's tiles are loaded. `readers` is
/// the number of regions that read a tensor for each column.
static Schedule lookUpSchedule(OnlineOpInterface op, const Target &target,
                               Walk walk, int64_t headSize, Demand demand,
                               int64_t readers) {
  // TMA steps over at most 8 tokens, and cp.async over any number.
  bool isDilated = llvm::any_of(op.getDilation().value_or(ArrayRef<int64_t>()),
                                [](int64_t step) { return step > 1; });
  // Boxes and sequences cost a wide sweep by keys its last registers.
  if (!target.maySpill() && walk == Walk::KeySweep && headSize > 64 &&
      demand == Demand::Mask &&
      !(op.getGrid().empty() && op.getOffsets().empty()))
    demand = Demand::Score;
  Schedule schedule = isDilated ? getAlikeSchedule(walk, headSize, demand)
                                : target.getSchedule(walk, headSize, demand);
  if (walk == Walk::Split) {
    schedule = adaptToValues(cast<OnlineOp>(op), target, demand, schedule);
    schedule.streams = headSize <= kWidestStream;
    return schedule;
  }
  // A schedule has registers for one tensor's elements beside the scores.
  if (readers > 1 && walk != Walk::KeySweep)
    schedule.keys /= 2;
  return walk == Walk::Forward && op.getArgmax() ? adaptToSearch(schedule)
                                                 : schedule;
}

FailureOr<Tiling> chooseSchedule(OnlineOpInterface op, const Target &target,
                                 Walk walk) {
  int64_t readers = llvm::count_if(
      ArrayRef{&op.getScore(), &op.getMask(), &op.getWeight()},
      [&](Region *region) { return readsPerColumn(*region, walk); });
  int64_t headSize =
      std::max(getHeadSize(op.getQuery()), getHeadSize(op.getValue()));
  Demand demand = demandOf(op, walk, readers > 0);
  Schedule schedule =
      lookUpSchedule(op, target, walk, headSize, demand, readers);
  Tiling tiling{schedule, {}};
  if (!op.getGrid().empty())
    tiling = chooseForGrid(op, schedule,
                           getSmallSchedule(walk, headSize, demand), walk);

  auto overrides = op->getAttrOfType<DictionaryAttr>(
      walk == Walk::QuerySweep ? kQueryScheduleAttr : kScheduleAttr);
  if (!overrides)
    return tiling;
  if (failed(applyOverrides(op, tiling, overrides)))
    return failure();
  return fit(op, tiling, walk, tiling.keys);
}

} // namespace mlir::attn
