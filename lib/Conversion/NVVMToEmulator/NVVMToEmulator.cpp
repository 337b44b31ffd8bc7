//===- NVVMToEmulator.cpp - Kernels as host functions ---------------------===//

#include "Rewriter.h"
#include "attn/Conversion/Passes.h"
#include "attn/Support/Entries.h"
#include "lib/Conversion/HostToLLVM/Calls.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTNVVMTOEMULATORPASS
#include "attn/Conversion/Passes.h.inc"

/// Whether `op` means on the host what it means on the GPU, and has no access
/// to check.
static bool runsAsItIs(Operation *op) {
  if (isa<LLVM::AllocaOp, memref::AllocaOp>(op))
    return true;
  StringRef dialect = op->getName().getDialectNamespace();
  if (dialect == "scf" || dialect == "cf")
    return true;
  return llvm::is_contained({"affine", "arith", "llvm", "math", "memref", "ub"},
                            dialect) &&
         isMemoryEffectFree(op) && !isa<LLVM::InlineAsmOp>(op);
}

static LogicalResult rewrite(Rewriter &r, Operation *op) {
  r.moveTo(op);
  for (auto family : {rewriteThreadOp, rewriteAccess, rewriteArithmetic,
                      rewriteCopy, rewriteProduct, rewriteTcgen05})
    if (Rewritten outcome = family(r, op))
      return *outcome;
  if (!runsAsItIs(op) && !isWarpMatrixOp(op))
    return op->emitOpError("is not known to the emulator");
  return success();
}

/// Moves the body of `kernel` to a host function, which takes the thread and
/// the number of blocks before the kernel's own arguments.
static FailureOr<func::FuncOp> convertKernel(gpu::GPUFuncOp kernel,
                                             Places &places) {
  if (kernel.getNumWorkgroupAttributions() + kernel.getNumPrivateAttributions())
    return kernel.emitOpError("is emulated only without attributions");
  ImplicitLocOpBuilder b(kernel.getLoc(), kernel->getParentOp());
  Block &body = kernel.front();
  body.insertArgument(0U, LLVM::LLVMPointerType::get(b.getContext()),
                      b.getLoc());
  body.insertArgument(1U, b.getIndexType(), b.getLoc());
  auto function =
      func::FuncOp::create(b, (kernel.getName() + kThreadSuffix).str(),
                           b.getFunctionType(body.getArgumentTypes(), {}));
  function.setPrivate();
  function.getBody().takeBody(kernel.getBody());

  SmallVector<Operation *> ops;
  function.getBody().walk([&](Operation *op) { ops.push_back(op); });
  Rewriter rewriter(function, places);
  for (Operation *op : ops)
    if (failed(rewrite(rewriter, op)))
      return failure();
  WalkResult walk = function.walk([&](Block *block) -> WalkResult {
    return rewriteWarpMatrixOps(rewriter, *block);
  });
  if (walk.wasInterrupted())
    return failure();
  return function;
}

static LogicalResult convertLaunch(gpu::LaunchFuncOp launch,
                                   func::FuncOp function) {
  FailureOr<BlockSize> size = getBlockSize(launch);
  if (failed(size))
    return failure();
  ImplicitLocOpBuilder b(launch.getLoc(), launch);
  SmallVector<Value> operands{
      LLVM::ZeroOp::create(b, function.getArgumentTypes().front()),
      launch.getGridSizeX()};
  llvm::append_range(operands, launch.getKernelOperands());
  func::CallOp::create(b, function, operands)
      ->setAttr(kBlockAttr,
                b.getDenseI64ArrayAttr({size->threads, size->sharedBytes}));
  launch.erase();
  return success();
}

namespace {

struct ConvertNVVMToEmulator
    : impl::ConvertNVVMToEmulatorPassBase<ConvertNVVMToEmulator> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    Places places;
    DenseMap<Attribute, func::FuncOp> functions;
    for (auto kernels : llvm::to_vector(module.getOps<gpu::GPUModuleOp>())) {
      for (auto kernel : kernels.getOps<gpu::GPUFuncOp>()) {
        FailureOr<func::FuncOp> function = convertKernel(kernel, places);
        if (failed(function))
          return signalPassFailure();
        functions[SymbolRefAttr::get(kernels.getNameAttr(),
                                     SymbolRefAttr::get(kernel))] = *function;
      }
      kernels.erase();
    }

    WalkResult walk = module.walk([&](gpu::LaunchFuncOp launch) -> WalkResult {
      func::FuncOp function = functions.lookup(launch.getKernel());
      if (!function)
        return launch.emitOpError("is emulated only for a gpu.func");
      return convertLaunch(launch, function);
    });
    if (walk.wasInterrupted())
      return signalPassFailure();
    module->removeAttr(gpu::GPUDialect::getContainerModuleAttrName());
    module->setAttr(kEmulatedAttr, UnitAttr::get(&getContext()));
  }
};

} // namespace
} // namespace mlir::attn
