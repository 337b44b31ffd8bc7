//===- HostToLLVM.cpp - Host code as a module that the runtime loads ------===//

#include "Host.h"
#include "attn/Conversion/Passes.h"
#include "attn/Support/Entries.h"
#include "attn/Support/Math.h"
#include "attn/Target/CodeGen.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/FuncToLLVM/ConvertFuncToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MathToLibm/MathToLibm.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Math/Transforms/Passes.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTHOSTTOLLVMPASS
#include "attn/Conversion/Passes.h.inc"

/// Upstream's formulas for these lose all accuracy near 0 or at large values,
/// and it has none for erf in f64.
static LogicalResult callLibm(ModuleOp module) {
  ConversionTarget target(*module.getContext());
  target.markUnknownOpDynamicallyLegal([](Operation *op) {
    return !isa<math::AcoshOp, math::AsinhOp, math::AtanhOp, math::CbrtOp,
                math::ErfOp, math::ErfcOp, math::ExpM1Op, math::Log1pOp>(op);
  });
  RewritePatternSet patterns(module.getContext());
  populateMathToLibmConversionPatterns(patterns);
  return applyPartialConversion(module, target, std::move(patterns));
}

/// Expands what LLVM lacks, and what it would make a call, which stops a loop
/// from being vectorised.
static void expandOps(ModuleOp module) {
  expandMissingMath(module);
  // Upstream's polynomial loses the sign of a zero.
  module.walk([](math::ErfOp op) {
    OpBuilder builder(op->getBlock(), std::next(op->getIterator()));
    auto signedErf =
        math::CopySignOp::create(builder, op.getLoc(), op, op.getOperand());
    op.getResult().replaceAllUsesExcept(signedErf, signedErf);
  });
  RewritePatternSet patterns(module.getContext());
  populateMathPolynomialApproximationPatterns(patterns, [](StringRef name) {
    return llvm::is_contained({"math.erf", "math.exp", "math.tanh"}, name);
  });
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateExpandBFloat16Patterns(patterns);
  // To visit and fold the other ops would take as long as to convert them.
  SmallVector<Operation *> ops;
  module.walk([&](Operation *op) {
    if (isa_and_present<math::MathDialect>(op->getDialect()) ||
        isa<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::ExtFOp,
            arith::FloorDivSIOp, arith::TruncFOp>(op))
      ops.push_back(op);
  });
  (void)applyOpPatternsGreedily(
      ops, std::move(patterns),
      GreedyRewriteConfig().setStrictness(
          GreedyRewriteStrictness::ExistingAndNewOps));
}

static FailureOr<DenseMap<Operation *, int64_t>> recordKernels(ModuleOp module,
                                                               Record &record) {
  auto binaries = llvm::to_vector(module.getOps<gpu::BinaryOp>());
  if (binaries.size() > 1 || !module.getOps<gpu::GPUModuleOp>().empty())
    return module.emitError("the kernels must be in one gpu.binary");
  for (gpu::BinaryOp binary : binaries)
    record.addImages(binary);
  module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());

  DenseMap<Operation *, int64_t> numbers;
  WalkResult walk = module.walk([&](gpu::LaunchFuncOp launch) -> WalkResult {
    FailureOr<BlockSize> size = getBlockSize(launch);
    if (failed(size))
      return WalkResult::interrupt();
    numbers[launch] = record.addKernel(launch, *size);
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();
  return numbers;
}

static LogicalResult
convertBodies(ModuleOp module, const DenseMap<Operation *, int64_t> &kernels) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  RewritePatternSet patterns(context);
  populateRuntimeCallPatterns(patterns, converter, kernels);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateFuncToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalOp<ModuleOp>();
  ConversionConfig config;
  config.allowPatternRollback = false;
  return applyFullConversion(module, target, std::move(patterns), config);
}

namespace {

struct ConvertHostToLLVM : impl::ConvertHostToLLVMPassBase<ConvertHostToLLVM> {
  using ConvertHostToLLVMPassBase::ConvertHostToLLVMPassBase;

  void runOnOperation() override {
    ModuleOp module = getOperation();
    bool emulated = module->removeAttr(kEmulatedAttr) != nullptr;
    const Target *found = emulated ? findGpuTarget(target, module.getLoc())
                                   : findTarget(target, module.getLoc());
    if (!found)
      return signalPassFailure();
    StringRef level = getHostLevel(*found, emulated);
    if (failed(verifyHostLevel(level, module.getLoc())))
      return signalPassFailure();
    expandOps(module);

    // No entry may take the name of a function of the C library, or the
    // table's.
    for (auto function : module.getOps<func::FuncOp>())
      if (getEntryType(function))
        function.setName((function.getName() + kLaunchSuffix).str());

    Record record(module, found->name, level, emulated);
    auto kernels = recordKernels(module, record);
    if (failed(kernels) || failed(callLibm(module)) ||
        failed(convertBodies(module, *kernels)) ||
        failed(wrapEntries(module, record)) ||
        failed(wrapParallelCalls(module)) ||
        failed(wrapEmulatedLaunches(module)))
      return signalPassFailure();
    for (auto function : module.getOps<LLVM::LLVMFuncOp>())
      if (!function.isExternal())
        function.setLinkage(LLVM::Linkage::Internal);
    record.emit(symbol);
  }
};

} // namespace
} // namespace mlir::attn
