//===- TileToNVVM.cpp - A tile program as the code of one thread ----------===//

#include "Fragment.h"
#include "lib/Conversion/GPUCommon/Occupancy.h"

#include "attn/Conversion/Passes.h"
#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "attn/Support/Simplify.h"
#include "attn/Support/Walk.h"
#include "attn/Target/Target.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTTILETONVVMPASS
#include "attn/Conversion/Passes.h.inc"

using namespace tile;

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
        return !add.getStaged() &&
               add.getTarget().getType().isLastDimUnitStride();
      })
      .Case([](AddDiagonalsOp add) {
        return add.getTarget().getType().isLastDimUnitStride();
      })
      .Case([](CollectOp sums) {
        return sums.getSource().getType().isLastDimUnitStride();
      })
      .Case([](ShareOp share) {
        return share.getThrough() && share.getType().hasPanels();
      })
      .Case([&](ReduceOp reduce) {
        return Fragment(kernel, reduce.getType()).getColumns() <= 8 &&
               reduce.crossesWarpgroups() == (reduce.getThrough() != nullptr);
      })
      .Default(!isa<ItemsOp, LoadOp, MultiprocessorsOp>(op));
}

/// The dialect can say more than this lowering takes.
static LogicalResult verifySupported(const Kernel &kernel) {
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

static LogicalResult convertType(const Kernel &kernel, Type type,
                                 SmallVectorImpl<Type> &parts) {
  Type i32 = IntegerType::get(type.getContext(), 32);
  if (RegsType regs = getRegsType(type))
    parts.append(Fragment(kernel, regs).getNumRegisters(),
                 regs.isPacked() ? i32 : regs.getElement());
  else if (isa<SharedType>(type))
    parts.append(2, i32);
  else if (!isa<RingType>(type))
    parts.push_back(type);
  return success();
}

namespace {

struct LowerRing : KernelPattern<RingOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &, RingOp, Adaptor) const override {
    return Lowered(1);
  }
};

} // namespace

static LogicalResult convertBody(Kernel &kernel) {
  MLIRContext *context = kernel.function.getContext();
  TypeConverter converter;
  converter.addConversion([&](Type type, SmallVectorImpl<Type> &parts) {
    return convertType(kernel, type, parts);
  });
  ConversionTarget target(*context);
  target.addIllegalDialect<TileDialect>();
  target.markUnknownOpDynamicallyLegal([](Operation *) { return true; });
  RewritePatternSet patterns(context);
  scf::populateSCFStructuralTypeConversionsAndLegality(converter, patterns,
                                                       target);
  patterns.add<LowerRing>(converter, kernel);
  populateDiagonalPatterns(patterns, converter, kernel);
  populateFragmentPatterns(patterns, converter, kernel);
  populateMapPatterns(patterns, converter, kernel);
  populateStorePatterns(patterns, converter, kernel);
  populateSumPatterns(patterns, converter, kernel);
  kernel.populate(patterns, converter);
  return applyPartialConversion(kernel.function, target, std::move(patterns));
}

static std::unique_ptr<Kernel> createKernel(gpu::GPUFuncOp function,
                                            const Target &target) {
  // Without a ring there is nothing to produce, and all warps are alike.
  if (target.generation == Generation::Ampere ||
      function->hasAttr(kAlikeAttr) ||
      !containsOp(function.getBody(), llvm::IsaPred<RingOp, RolesOp>))
    return createAmpereKernel(function);
  return target.generation == Generation::Hopper
             ? createHopperKernel(function)
             : createBlackwellKernel(function);
}

static LogicalResult convertKernel(gpu::GPUFuncOp function,
                                   const Target &target, ModuleOp module) {
  if (!function->hasAttrOfType<IntegerAttr>(kSharedBytesAttr))
    return function.emitError("must be allocated first");
  std::unique_ptr<Kernel> kernel = createKernel(function, target);
  kernel->atomicWidth = target.getAtomicWidth();
  if (kernel->warpgroups < 1 || kernel->warpgroups > 3)
    return function.emitError("needs 1 to 3 warpgroups, not ")
           << kernel->warpgroups;
  if (failed(verifySupported(*kernel)))
    return failure();
  kernel->begin();
  if (failed(convertBody(*kernel)))
    return failure();
  eliminateCommonSubexpressions(function);

  Builder b(function);
  int64_t residentBlocks = kernel->getProducerGroups() > 0
                               ? getResidentBlocks(kernel->warpgroups)
                               : 1;
  if (auto asked = function->getAttrOfType<IntegerAttr>(kResidentBlocksAttr))
    residentBlocks = std::max(residentBlocks, asked.getInt());
  for (StringRef name : {kWarpgroupsAttr, kTakeTurnsAttr, kLateWaitsAttr,
                         kAlikeAttr, kResidentBlocksAttr, kSharedBytesAttr})
    function->removeAttr(name);
  function.setType(b.getFunctionType(function.front().getArgumentTypes(), {}));
  // Without these, ptxas ignores setmaxnreg.
  setLaunchBounds(function, kernel->getThreads(), residentBlocks);

  module.walk([&](gpu::LaunchFuncOp launch) {
    if (SymbolTable::lookupSymbolIn(module, launch.getKernel()) != function)
      return;
    Emitter e(launch);
    launch.getBlockSizeXMutable().assign(e.index(kernel->getThreads()));
    launch.getDynamicSharedMemorySizeMutable().assign(
        e.i32(kernel->sharedBytes));
    kernel->extend(launch);
  });
  return success();
}

namespace {

struct ConvertTileToNVVM : impl::ConvertTileToNVVMPassBase<ConvertTileToNVVM> {
  using ConvertTileToNVVMPassBase::ConvertTileToNVVMPassBase;

  void runOnOperation() override {
    const Target *gpu = findGpuTarget(target, getOperation().getLoc());
    if (!gpu)
      return signalPassFailure();
    for (auto kernels : getOperation().getOps<gpu::GPUModuleOp>())
      for (auto function : kernels.getOps<gpu::GPUFuncOp>())
        if (isTileProgram(function) &&
            failed(convertKernel(function, *gpu, getOperation())))
          return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
