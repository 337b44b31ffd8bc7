//===- WorkOrder.cpp - The order of a kernel's items ----------------------===//

#include "WorkOrder.h"

#include "attn/Dialect/Tile/IR/Tile.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace mlir::attn {

WorkOrder::WorkOrder(Emitter &e, OnlineOpInterface op, const Schedule &schedule,
                     Walk walk, Blocks ofHead)
    : byKeys(walk == Walk::KeySweep), brief(walk == Walk::Split),
      uneven(!op.getVisit().empty() || op.getTable() ||
             !op.getOffsets().empty()),
      blocks(std::move(ofHead)) {
  Exprs q = e.dims(getRows(op)), k = e.dims(op.getKey()), own = byKeys ? k : q;
  Expr groupSize = getOrigin(e, op).group;
  Expr headCount = own[kBatch] * own[kHead];
  Expr tileCount = blocks.getCount();
  count = headCount * tileCount;
  if (byKeys)
    count = select(q[kHead] * q[kToken] == 0, 0, count);
  cf::AssertOp::create(
      e, count <= tile::kMaxItems,
      byKeys ? "attention takes at most 2^30 tiles of keys in one call"
             : "attention takes at most 2^30 tiles of queries in one call");
  tiles = Divisor(tileCount);
  heads = Divisor(own[kHead]);
  group = Divisor(groupSize);
  if ((op.getVisit().empty() && !marksTiles(op)) || !op.getGrid().empty() ||
      brief)
    return;

  // A sweep by keys streams q, dout and the f32 sums of dq. Where heads share
  // keys, blocks keep in step, and need only about a third of those at a time.
  int64_t keyBytes = 2 * getHeadSize(op.getKey()),
          valueBytes = 2 * getHeadSize(op.getValue());
  Expr headBytes = byKeys ? max(q[kToken], 1) * max(groupSize / 3, 1) *
                                (3 * keyBytes + valueBytes)
                          : max(k[kToken], 1) * (keyBytes + valueBytes);
  Expr fitting = max(schedule.cacheBytes / headBytes, 1);
  Expr size = clamp(byKeys ? fitting : fitting * groupSize, 1, headCount);
  lastHead = (headCount - 1).toI32();
  section = Divisor(size);
  firstSection = Divisor(headCount % size);
}

Expr WorkOrder::share(Expr most) {
  // As many as keep the items under two for each multiprocessor.
  Expr ways = max(min((2 * kMultiprocessors - 1) / max(count, 1), most), 1);
  count = count * ways;
  shares = Divisor(ways);
  return ways;
}

QueryBlock WorkOrder::at(Expr item) const {
  if (last.exists())
    item = last - item;
  Expr share;
  if (shares.value.exists())
    std::tie(item, share) = shares.divide(item);
  auto [flatHead, tile] = tiles.divide(item);
  if (lastHead.exists()) {
    // Sections are counted back from the last head. Within one, all heads take
    // a tile before any takes its next.
    Expr start = flatHead + section.divide(lastHead - flatHead).second + 1 -
                 section.value;
    Expr isFirst = start < 0;
    start = max(start, 0);
    Expr within = item - start * tiles.value;
    auto [step, head] = section.divide(within);
    auto [firstStep, firstHead] = firstSection.divide(within);
    flatHead = start + select(isFirst, firstHead, head);
    tile = byKeys ? select(isFirst, firstStep, step)
                  : tiles.value - 1 - select(isFirst, firstStep, step);
  }
  auto [batch, head] = heads.divide(flatHead);
  QueryBlock block = blocks.at(batch, head, tile);
  block.share = share;
  block.shares = shares.value;
  return block;
}

} // namespace mlir::attn
