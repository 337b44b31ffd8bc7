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

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTTILETONVVMPASS
#include "attn/Conversion/Passes.h.inc"

using namespace tile;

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
  populateArgmaxPatterns(patterns, converter, kernel);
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
  if (kernel->warpgroups < 1 || kernel->warpgroups > 4)
    return function.emitError("needs 1 to 4 warpgroups, not ")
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
  for (StringRef name :
       {kWarpgroupsAttr, kTakeTurnsAttr, kLateWaitsAttr, kStreamsAttr,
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
