//===- Supported.cpp - The tile programs that have a lowering -------------===//

#include "Fragment.h"

#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn::tile {

/// The most rows of a TMA box, and the most columns of a product.
static constexpr int64_t kLargestSide = 256;

static bool hasLayout(Type type, const Kernel &kernel) {
  if (auto ring = dyn_cast<RingType>(type))
    type = ring.getSlot();
  if (auto shared = dyn_cast<SharedType>(type))
    return shared.getColumns() % 16 == 0 &&
           (shared.hasPanels()
                ? shared.getRows() % 16 == 0 && shared.getRows() <= kLargestSide
                : shared.getElement().isF32());
  RegsType regs = getRegsType(type);
  if (!regs)
    return true;
  int64_t across = regs.getSplit() == Split::Columns ? kernel.warpgroups : 1;
  return regs.getRows() <= kLargestSide &&
         regs.getColumns() <= across * kLargestSide &&
         regs.getRows() % (kernel.getWarps() / across * kBandRows) == 0 &&
         (regs.getColumns() % (across * (regs.isPacked() ? 16 : 8)) == 0 ||
          (!regs.isPacked() && regs.getColumns() == 1));
}

/// Whether `memory` holds whole f32 tiles of `type` in its last two axes.
static bool holdsWhole(MemRefType memory, SharedType type) {
  return memory.getShape().take_back(2) ==
             ArrayRef{type.getRows(), type.getColumns()} &&
         memory.areTrailingDimsContiguous(2);
}

/// What every generation asks of a tile op. `Kernel::supports` asks the rest.
static bool isSupported(Operation *op, const Kernel &kernel) {
  auto isCopyable = [](TypedValue<MemRefType> memory) {
    auto argument = dyn_cast<BlockArgument>(memory);
    return argument &&
           isa<gpu::GPUFuncOp>(argument.getOwner()->getParentOp()) &&
           memory.getType().getRank() <= 5;
  };
  for (Value operand : op->getOperands())
    if (isa<RingType>(operand.getType()) && !operand.getDefiningOp<RingOp>())
      return false;
  return TypeSwitch<Operation *, bool>(op)
      .Case([](RingOp ring) { return ring.getSlots() && ring.getBarriers(); })
      .Case([&](FillOp fill) {
        SharedType type = fill.getTileType();
        return type.hasPanels()
                   ? isCopyable(fill.getSource())
                   : fill.getBox().empty() && fill.getCounts().empty() &&
                         holdsWhole(fill.getSource().getType(), type);
      })
      .Case([&](StoreOp store) {
        RegsType type = store.getValue().getType();
        return !store.getStaged() && isCopyable(store.getTarget()) &&
               (type.isPacked() ||
                (!store.getThrough() && type.getColumns() > 1));
      })
      .Case([](AccumulateOp add) {
        return !add.getStaged() && add.getValue().getType().getColumns() > 1 &&
               add.getTarget().getType().isLastDimUnitStride();
      })
      .Case([](AddDiagonalsOp add) {
        return add.getTarget().getType().isLastDimUnitStride();
      })
      .Case([](CollectOp sums) {
        return sums.getType().getColumns() > 1 &&
               sums.getSource().getType().isLastDimUnitStride();
      })
      .Case([](ShareOp share) {
        return share.getThrough() && share.getType().hasPanels();
      })
      .Case([&](ReduceOp reduce) {
        return Fragment(kernel, reduce.getType()).getColumns() <= 8 &&
               reduce.crossesWarpgroups() == (reduce.getThrough() != nullptr);
      })
      .Default(!isa<ItemsOp, LoadOp, MultiprocessorsOp, RelayOp>(op));
}

LogicalResult verifySupported(const Kernel &kernel) {
  WalkResult walk = kernel.function->walk([&](Operation *op) -> WalkResult {
    for (Type type : op->getResultTypes())
      if (!hasLayout(type, kernel))
        return op->emitOpError(
                   "gives a tile that has no layout on this target: ")
               << type;
    bool lowers = isa_and_nonnull<TileDialect>(op->getDialect())
                      ? isSupported(op, kernel) && kernel.supports(op)
                      : isa_and_nonnull<scf::SCFDialect>(op->getDialect()) ||
                            llvm::none_of(op->getOperandTypes(), isTile);
    if (!lowers)
      return op->emitOpError("has no lowering in this form on this target");
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

} // namespace mlir::attn::tile
