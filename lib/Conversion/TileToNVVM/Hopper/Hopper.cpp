//===- Hopper.cpp - Kernels of TMA, mbarriers and wgmma -------------------===//

#include "Hopper.h"
#include "../Fragment.h"
#include "../Swizzle.h"
#include "lib/Conversion/GPUCommon/Memory.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

/// How long a waiting thread may sleep before it looks again, in nanoseconds.
static constexpr int64_t kWaitHint = 10'000'000;

std::unique_ptr<Kernel> createHopperKernel(gpu::GPUFuncOp function) {
  return std::make_unique<HopperKernel>(function);
}

Expr isElected(Emitter &e) {
  return e(NVVM::ElectSyncOp::create(e, e.getI1Type(), /*membermask=*/Value()));
}

void waitFor(Expr barrier, Expr parity) {
  Emitter &e = barrier.getEmitter();
  NVVM::MBarrierTryWaitParityOp::create(e, sharedPointer(barrier), parity,
                                        e.i32(kWaitHint));
}

void fenceProxy(Emitter &e) {
  NVVM::FenceProxyOp::create(
      e, NVVM::ProxyKind::async_shared,
      NVVM::SharedSpaceAttr::get(e.getContext(),
                                 NVVM::SharedSpace::shared_cta));
}

void initializeBarrier(Expr barrier, int64_t arrivals) {
  Emitter &e = barrier.getEmitter();
  NVVM::MBarrierInitOp::create(e, sharedPointer(barrier), e.i32(arrivals),
                               /*predicate=*/Value());
}

/// Whether each warpgroup's columns of a tile in shared memory start where the
/// instructions of `op` can.
static bool splitsAlongPanels(Operation *op, const Kernel &kernel) {
  auto start = dyn_cast<StartOp>(op);
  auto share = dyn_cast<ShareOp>(op);
  if (auto store = dyn_cast<StoreOp>(op))
    return !store.getThrough() ||
           store.getValue().getType().getSplit() == Split::Rows;
  if (!share && (!start || start.getTransposeB()))
    return true;
  RegsType type =
      start ? start.getType().getResult() : share.getValue().getType();
  int64_t columns = Fragment(kernel, type).getColumns();
  return type.getSplit() == Split::Rows || columns % kPanelColumns == 0 ||
         (share && kPanelColumns % columns == 0);
}

static bool isBeyondTma(Operation *op) {
  auto skips = [](int64_t step) { return step != 1; };
  auto fill = dyn_cast<FillOp>(op);
  auto store = dyn_cast<StoreOp>(op);
  return (fill && (fill.getAcross() || llvm::any_of(fill.getStep(), skips))) ||
         (store && store.getThrough() && llvm::any_of(store.getStep(), skips));
}

bool HopperKernel::fitsRoles(Operation *op) const {
  return isa<RingOp, RolesOp>(op) ||
         (op->getParentOfType<RolesOp>() && !isa<BarrierOp, MatmulOp>(op) &&
          splitsAlongPanels(op, *this) && !isBeyondTma(op));
}

bool HopperKernel::supports(Operation *op) const {
  auto hasOneBand = [&](Type type) {
    RegsType regs = getRegsType(type);
    return !regs || Fragment(*this, regs).getBands() == 1;
  };
  return fitsRoles(op) && !usesTmem(op) &&
         llvm::all_of(op->getResultTypes(), hasOneBand);
}

// A multiprocessor has 64 K registers. So over the warpgroups of all its
// blocks, those of one thread each add up to at most 512.
std::pair<int, int> HopperKernel::getRegisters() const {
  constexpr std::pair<int, int> kRegisters[] = {
      {24, 232}, {24, 240}, {32, 160}, {32, 112}};
  constexpr std::pair<int, int> kWithRuns[] = {
      {40, 216}, {40, 232}, {56, 152}, {64, 104}};
  return (hasRuns ? kWithRuns : kRegisters)[warpgroups - 1];
}

void HopperKernel::surround(Emitter &e) {
  function.walk([&](FillOp fill) { hasRuns |= fill.getCounts().size() > 1; });
  idleBarrier = e(shared) + sharedBytes;
  sharedBytes += kBarrierBytes;
  e.when(e(thread) == 0, [&] {
    for (RingOp ring : function.getOps<RingOp>()) {
      auto [fills, releases] = getArrivals(ring);
      if (isReleasedByLanes(ring.getType().getSlot()))
        releases *= kWarpThreads;
      for (int64_t index : llvm::seq(ring.getType().getDepth())) {
        Slot slot(*this, ring, e.i32(index));
        initializeBarrier(slot.full, fills);
        initializeBarrier(slot.empty, releases);
      }
    }
    initializeBarrier(e(idleBarrier), 1);
    NVVM::FenceMbarrierInitOp::create(e);
  });
  NVVM::Barrier0Op::create(e);
}

// ptxas removes an empty branch, and lays out any other so that the usual way
// is the taken one. Only for an mbarrier does it move the slow way aside.
void HopperKernel::endBlock(Emitter &e) const {
  waitFor(e(idleBarrier), e.i32(1));
}

void HopperKernel::synchronize(Emitter &e) const {
  NVVM::BarrierOp::create(
      e, Type(), e.i32(kShareBarrier), e.i32(warpgroups * kWarpgroupThreads),
      /*reductionOp=*/nullptr, /*reductionPredicate=*/Value());
}

void HopperKernel::populate(RewritePatternSet &patterns,
                            const TypeConverter &converter) {
  populateProductPatterns(patterns, converter, *this);
  populateRingPatterns(patterns, converter, *this);
  populateRolePatterns(patterns, converter, *this);
  populateWritePatterns(patterns, converter, *this);
}

Value HopperKernel::getTensorMap(Value memory, ArrayRef<int64_t> sides) {
  Value &map =
      tensorMaps[{cast<BlockArgument>(memory).getArgNumber(),
                  DenseI64ArrayAttr::get(function.getContext(), sides)}];
  if (!map) {
    map = function.front().addArgument(
        LLVM::LLVMPointerType::get(function.getContext()), memory.getLoc());
    function->setAttr(ptx::kTensorMapsAttr,
                      Builder(function).getI64IntegerAttr(
                          static_cast<int64_t>(tensorMaps.size())));
  }
  return map;
}

void HopperKernel::extend(gpu::LaunchFuncOp launch) const {
  Emitter e(launch);
  for (auto [key, argument] : tensorMaps) {
    auto memory =
        cast<TypedValue<MemRefType>>(launch.getKernelOperand(key.first));
    ArrayRef<int64_t> sides = cast<DenseI64ArrayAttr>(key.second);
    SmallVector<int64_t> box(memory.getType().getRank() - 1 - sides.size(), 1);
    llvm::append_range(box, sides);
    box.push_back(kPanelColumns);
    launch.getKernelOperandsMutable().append(
        ptx::TensorMapOp::create(e, argument.getType(), memory, box)
            .getResult());
  }
}

} // namespace mlir::attn::tile
