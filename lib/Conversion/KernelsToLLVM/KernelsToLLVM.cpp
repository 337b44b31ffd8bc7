//===- KernelsToLLVM.cpp - Kernels in the llvm and nvvm dialects ----------===//

#include "PtxToLLVM.h"
#include "attn/Conversion/Passes.h"
#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "attn/Support/Math.h"

#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/GPUToNVVM/GPUToNVVMPass.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/MemRefToLLVM/MemRefToLLVM.h"
#include "mlir/Conversion/NVVMToLLVM/NVVMToLLVM.h"
#include "mlir/Conversion/UBToLLVM/UBToLLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Arith/Transforms/Passes.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/IR/Matchers.h"
#include "mlir/Transforms/WalkPatternRewriteDriver.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTKERNELSTOLLVMPASS
#include "attn/Conversion/Passes.h.inc"

template <typename Op>
static bool allowsApproximation(Op op) {
  return arith::bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn);
}

/// Libdevice's exp2 and log2 spend three more instructions on denormals.
template <typename Op>
static LogicalResult lowerApproximation(Op op, PatternRewriter &rewriter) {
  if (!op.getType().isF32() || !allowsApproximation(op))
    return failure();
  StringRef name = isa<math::Exp2Op>(*op) ? "llvm.nvvm.ex2.approx.ftz.f32"
                                          : "llvm.nvvm.lg2.approx.ftz.f";
  rewriter.replaceOpWithNewOp<LLVM::CallIntrinsicOp>(
      op, op.getType(), rewriter.getStringAttr(name), op.getOperand());
  return success();
}

/// Likewise for LLVM's approximate reciprocal.
static LogicalResult lowerReciprocal(arith::DivFOp op,
                                     PatternRewriter &rewriter) {
  if (!op.getType().isF32() || !matchPattern(op.getLhs(), m_OneFloat()) ||
      !allowsApproximation(op))
    return failure();
  rewriter.replaceOpWithNewOp<NVVM::RcpApproxFtzF32Op>(op, op.getType(),
                                                       op.getRhs());
  return success();
}

/// LLVM has no intrinsic of NVVM's for this, and selects it by the flag.
static LogicalResult lowerTanh(math::TanhOp op, PatternRewriter &rewriter) {
  if (!op.getType().isF32() || !allowsApproximation(op))
    return failure();
  rewriter.replaceOpWithNewOp<LLVM::TanhOp>(op, op.getOperand(),
                                            LLVM::FastmathFlags::afn);
  return success();
}

/// Libdevice's is always the approximation.
static LogicalResult lowerExactRoot(math::SqrtOp op,
                                    PatternRewriter &rewriter) {
  if (!op.getType().isF32() || allowsApproximation(op))
    return failure();
  rewriter.replaceOpWithNewOp<LLVM::SqrtOp>(op, op.getOperand());
  return success();
}

/// For ops of one instruction, which upstream would turn into calls of
/// libdevice that LLVM then takes time to inline.
template <typename From, typename To>
static LogicalResult lowerToInstruction(From op, PatternRewriter &rewriter) {
  if (!op.getType().isF32())
    return failure();
  rewriter.replaceOpWithNewOp<To>(op, op->getResultTypes(), op->getOperands());
  return success();
}

static void lowerInstructions(gpu::GPUModuleOp module) {
  RewritePatternSet patterns(module.getContext());
  populatePtxToLLVMPatterns(patterns);
  populateNVVMToLLVMConversionPatterns(patterns);
  patterns.add(lowerApproximation<math::Exp2Op>)
      .add(lowerApproximation<math::Log2Op>)
      .add(lowerReciprocal)
      .add(lowerTanh)
      .add(lowerExactRoot)
      .add(lowerToInstruction<arith::MaxNumFOp, LLVM::MaxNumOp>)
      .add(lowerToInstruction<arith::MinNumFOp, LLVM::MinNumOp>)
      .add(lowerToInstruction<math::AbsFOp, LLVM::FAbsOp>)
      .add(lowerToInstruction<math::FmaOp, LLVM::FMAOp>);
  walkAndApplyPatterns(module, std::move(patterns));
}

static LogicalResult lowerUpstreamDialects(gpu::GPUModuleOp module) {
  MLIRContext *context = module.getContext();
  LLVMTypeConverter converter(context);
  configureGpuToNVVMTypeConverter(converter);
  RewritePatternSet patterns(context);
  populateGpuToNVVMConversionPatterns(converter, patterns, /*benefit=*/10);
  arith::populateCeilFloorDivExpandOpsPatterns(patterns);
  arith::populateArithToLLVMConversionPatterns(converter, patterns);
  cf::populateControlFlowToLLVMConversionPatterns(converter, patterns);
  populateFinalizeMemRefToLLVMConversionPatterns(converter, patterns);
  populateMathToLLVMConversionPatterns(converter, patterns);
  ub::populateUBToLLVMConversionPatterns(converter, patterns);
  LLVMConversionTarget target(*context);
  target.addLegalDialect<NVVM::NVVMDialect>();
  target.addLegalOp<gpu::GPUModuleOp>();
  ConversionConfig config;
  config.allowPatternRollback = false;
  return applyFullConversion(module, target, std::move(patterns), config);
}

/// gpu.func rejects these attributes, and its conversion drops them.
static void passTensorMapsByValue(LLVM::LLVMFuncOp kernel) {
  auto count =
      dyn_cast_or_null<IntegerAttr>(kernel->removeAttr(ptx::kTensorMapsAttr));
  if (!count)
    return;
  Builder b(kernel);
  Type bytes = LLVM::LLVMArrayType::get(b.getI8Type(), ptx::kTensorMapBytes);
  unsigned end = kernel.getNumArguments();
  for (unsigned n :
       llvm::seq(end - std::min<unsigned>(end, count.getInt()), end)) {
    kernel.setArgAttr(n, LLVM::LLVMDialect::getByValAttrName(),
                      TypeAttr::get(bytes));
    kernel.setArgAttr(n, LLVM::LLVMDialect::getAlignAttrName(),
                      b.getI64IntegerAttr(ptx::kTensorMapAlignment));
    kernel.setArgAttr(n, NVVM::NVVMDialect::getGridConstantAttrName(),
                      b.getUnitAttr());
  }
}

namespace {

struct ConvertKernelsToLLVM
    : impl::ConvertKernelsToLLVMPassBase<ConvertKernelsToLLVM> {
  void runOnOperation() override {
    expandMissingMath(getOperation());
    lowerInstructions(getOperation());
    if (failed(lowerUpstreamDialects(getOperation())))
      return signalPassFailure();
    for (auto kernel : getOperation().getOps<LLVM::LLVMFuncOp>())
      passTensorMapsByValue(kernel);
  }
};

} // namespace
} // namespace mlir::attn
