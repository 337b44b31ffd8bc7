//===- RuntimeCalls.cpp - Host ops as calls of the runtime ----------------===//

#include "Host.h"
#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Support/Entries.h"

#include "mlir/Conversion/LLVMCommon/Pattern.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"

namespace mlir::attn {

namespace {

struct LowerAssert : ConvertOpToLLVMPattern<cf::AssertOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(cf::AssertOp op, OpAdaptor operands,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    LLVM::GlobalOp rule =
        createBytes(op->getParentOfType<ModuleOp>(), "attn.rule", op.getMsg());
    callRuntime(b, "attnRtCheck",
                {LLVM::ZExtOp::create(b, b.getI32Type(), operands.getArg()),
                 LLVM::AddressOfOp::create(b, rule)});
    rewriter.eraseOp(op);
    return success();
  }
};

struct LowerMultiprocessors : ConvertOpToLLVMPattern<tile::MultiprocessorsOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(tile::MultiprocessorsOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    rewriter.replaceOp(
        op, callRuntime(b, "attnRtMultiprocessors", {}, b.getI64Type()));
    return success();
  }
};

struct LowerTensorMap : ConvertOpToLLVMPattern<ptx::TensorMapOp> {
  using ConvertOpToLLVMPattern::ConvertOpToLLVMPattern;

  LogicalResult
  matchAndRewrite(ptx::TensorMapOp op, OpAdaptor operands,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    MemRefDescriptor source(operands.getSource());
    SmallVector<Value> sizes, strides, box;
    for (auto [axis, extent] : llvm::enumerate(op.getBox())) {
      sizes.push_back(source.size(b, b.getLoc(), axis));
      strides.push_back(source.stride(b, b.getLoc(), axis));
      box.push_back(createI64(b, extent));
    }
    Value map = allocateOnStack(b, b.getI8Type(), ptx::kTensorMapBytes,
                                ptx::kTensorMapAlignment);
    Value data = source.bufferPtr(b, b.getLoc(), *getTypeConverter(),
                                  op.getSource().getType());
    callRuntime(b, "attnRtTensorMap",
                {map, data, createI64(b, static_cast<int64_t>(box.size())),
                 packIntoSlots(b, sizes), packIntoSlots(b, strides),
                 packIntoSlots(b, box)});
    rewriter.replaceOp(op, map);
    return success();
  }
};

/// Upstream's lowering loads modules in a global constructor, synchronises and
/// reports no error.
struct LowerLaunch : ConvertOpToLLVMPattern<gpu::LaunchFuncOp> {
  LowerLaunch(const LLVMTypeConverter &converter,
              const DenseMap<Operation *, int64_t> &numbers)
      : ConvertOpToLLVMPattern(converter), numbers(numbers) {}

  LogicalResult
  matchAndRewrite(gpu::LaunchFuncOp op, OpAdaptor operands,
                  ConversionPatternRewriter &rewriter) const override {
    ImplicitLocOpBuilder b(op.getLoc(), rewriter);
    SmallVector<std::pair<Type, Value>> parts;
    for (auto [original, converted] :
         llvm::zip(op.getKernelOperands(), operands.getKernelOperands()))
      for (Value part : getTypeConverter()->promoteOperands(
               b.getLoc(), ValueRange(original), ValueRange(converted), b))
        parts.emplace_back(original.getType(), part);

    auto kept = op->getAttrOfType<DenseI32ArrayAttr>(kParametersAttr);
    SmallVector<Value> parameters;
    for (auto [place, type, part] : llvm::enumerate(
             llvm::make_first_range(parts), llvm::make_second_range(parts))) {
      if (kept &&
          !llvm::is_contained(kept.asArrayRef(), static_cast<int32_t>(place)))
        continue;
      // The only pointer is to a tensor map, which is passed by value.
      bool isMap = isa<LLVM::LLVMPointerType>(type);
      parameters.push_back(isMap ? part : packIntoSlots(b, part));
    }
    callRuntime(b, "attnRtLaunch",
                {createI64(b, numbers.lookup(op)), operands.getGridSizeX(),
                 packIntoSlots(b, parameters)});
    rewriter.eraseOp(op);
    return success();
  }

  const DenseMap<Operation *, int64_t> &numbers;
};

} // namespace

void populateRuntimeCallPatterns(
    RewritePatternSet &patterns, const LLVMTypeConverter &converter,
    const DenseMap<Operation *, int64_t> &kernelNumbers) {
  patterns.add<LowerAssert, LowerMultiprocessors, LowerTensorMap>(converter);
  patterns.add<LowerLaunch>(converter, kernelNumbers);
}

} // namespace mlir::attn
