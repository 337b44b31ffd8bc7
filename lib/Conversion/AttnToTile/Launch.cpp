//===- Launch.cpp - Kernels that run a tile program on each item ----------===//

#include "Launch.h"

#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Support/Entries.h"
#include "attn/Support/Generic.h"
#include "attn/Support/Outline.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::attn {

static void launch(Emitter &e, const Schedule &schedule, StringRef purpose,
                   Expr blocks, function_ref<void()> body) {
  int64_t threads = schedule.warpgroups * tile::kWarpgroupThreads;
  gpu::LaunchFuncOp op = outlineKernel(e, purpose, blocks, threads, [&] {
    Operation *kernel = e.getBlock()->getParentOp();
    kernel->setAttr(tile::kWarpgroupsAttr,
                    e.getI64IntegerAttr(schedule.warpgroups));
    if (schedule.takeTurns)
      kernel->setAttr(tile::kTakeTurnsAttr, e.getUnitAttr());
    if (schedule.lateWaits)
      kernel->setAttr(tile::kLateWaitsAttr, e.getUnitAttr());
    if (schedule.streams)
      kernel->setAttr(tile::kStreamsAttr, e.getUnitAttr());
    if (schedule.residentBlocks > 1)
      kernel->setAttr(tile::kResidentBlocksAttr,
                      e.getI64IntegerAttr(schedule.residentBlocks));
    body();
  });
  op->setAttr(kTileAttr,
              e.getDenseI64ArrayAttr({schedule.queries, schedule.keys}));
}

void launchBlocks(Emitter &e, const Schedule &schedule, StringRef purpose,
                  const WorkOrder &order,
                  function_ref<void(const QueryBlock &)> program) {
  launch(e, schedule, purpose, order.getCount(), [&] {
    program(order.at(e(gpu::BlockIdOp::create(e, gpu::Dimension::x)).toI32()));
  });
}

void launchItems(Emitter &e, const Target &target, const Schedule &schedule,
                 StringRef purpose, const WorkOrder &order,
                 function_ref<void(const QueryBlock &)> program) {
  if (schedule.generation == Generation::Ampere)
    return launchBlocks(e, schedule, purpose, order,
                        [&](const QueryBlock &block) {
                          if (target.generation != Generation::Ampere)
                            e.getBlock()->getParentOp()->setAttr(
                                tile::kAlikeAttr, e.getUnitAttr());
                          program(block);
                        });
  Expr count = order.getCount().toI32();
  Expr blocks = order.getCount();
  if (!order.isBrief())
    blocks =
        min(blocks, e(tile::MultiprocessorsOp::create(e, e.getIndexType())) *
                        getResidentBlocks(schedule.warpgroups));
  Value counter;
  if (order.isUneven() && !order.isBrief()) {
    counter = allocate(e, Storage::Buffer, {}, e.getI32Type());
    // A small call spares the launch that clears it.
    e.when(blocks < order.getCount(),
           [&] { linalg::FillOp::create(e, Value(e.i32(0)), counter); });
  }
  launch(e, schedule, purpose, blocks, [&] {
    OpBuilder::InsertionGuard guard(e);
    auto items = tile::ItemsOp::create(e, count, counter);
    Block *body =
        e.createBlock(&items.getRegion(), {}, e.getI32Type(), e.getLoc());
    program(order.at(e(body->getArgument(0))));
  });
}

} // namespace mlir::attn
