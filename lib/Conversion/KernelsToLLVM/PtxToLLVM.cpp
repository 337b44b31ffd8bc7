//===- PtxToLLVM.cpp - ptx ops as inline assembly -------------------------===//

#include "PtxToLLVM.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

namespace mlir::attn {

static std::string constraintOf(Type type) {
  if (type.isF32())
    return "f";
  if (type.isInteger(1))
    return "b";
  return type.isInteger(64) ? "l" : "r";
}

/// Replaces `op` by `text`. Its results are operands 0 to n-1, and start as
/// `tied` if that is not empty; `inputs` follow the tied operands.
static LogicalResult replaceByAssembly(PatternRewriter &rewriter, Operation *op,
                                       StringRef text, ValueRange tied,
                                       ValueRange inputs) {
  SmallVector<std::string> constraints;
  for (Type type : op->getResultTypes())
    constraints.push_back("=" + constraintOf(type));
  for (size_t n : llvm::seq(tied.size()))
    constraints.push_back(std::to_string(n));
  for (Type type : inputs.getTypes())
    constraints.push_back(constraintOf(type));

  SmallVector<Type> types(op->getResultTypes());
  Type packed = types.empty() ? Type() : types.front();
  if (types.size() > 1)
    packed = LLVM::LLVMStructType::getLiteral(op->getContext(), types);
  SmallVector<Value> operands = tied;
  llvm::append_range(operands, inputs);
  auto assembly = LLVM::InlineAsmOp::create(
      rewriter, op->getLoc(), packed, operands, text,
      llvm::join(constraints, ","),
      /*has_side_effects=*/true, /*is_align_stack=*/false,
      LLVM::TailCallKind::None,
      /*asm_dialect=*/nullptr, /*operand_attrs=*/nullptr);

  SmallVector<Value> results = assembly->getResults();
  if (types.size() > 1)
    results = llvm::map_to_vector(
        llvm::seq<int64_t>(op->getNumResults()), [&](int64_t n) -> Value {
          return LLVM::ExtractValueOp::create(rewriter, op->getLoc(),
                                              assembly.getRes(), n);
        });
  rewriter.replaceOp(op, results);
  return success();
}

/// `{$first, ..., $(first + count - 1)}`
static std::string registerList(size_t first, size_t count) {
  auto names = llvm::map_range(llvm::seq(first, first + count), [](size_t n) {
    return "$" + std::to_string(n);
  });
  return "{" + llvm::join(llvm::to_vector(names), ", ") + "}";
}

static LogicalResult lowerWgmma(ptx::WgmmaOp op, PatternRewriter &rewriter) {
  size_t count = op.getNumResults(), aAt = count + op.getAccumulator().size();
  bool aInRegisters = op.getA().size() > 1;
  StringRef transposeA = op.getTransposeA() ? "1, " : "0, ";
  std::string text = llvm::formatv(
      "wgmma.mma_async.sync.aligned.m64n{0}k16.f32.{1}.{1} {2}, {3}, ${4}, "
      "{5}, 1, 1, {6}{7};",
      2 * count, op.getElement().isBF16() ? "bf16" : "f16",
      registerList(0, count),
      aInRegisters ? registerList(aAt, 4) : "$" + std::to_string(aAt),
      aAt + op.getA().size(), int{!op.getAccumulator().empty()},
      aInRegisters ? "" : transposeA, int{op.getTransposeB()});
  SmallVector<Value> inputs = op.getA();
  inputs.push_back(op.getB());
  return replaceByAssembly(rewriter, op, text, op.getAccumulator(), inputs);
}

static LogicalResult lowerFence(ptx::WgmmaFenceOp op,
                                PatternRewriter &rewriter) {
  return replaceByAssembly(rewriter, op, "wgmma.fence.sync.aligned;",
                           op.getRegisters(), {});
}

static LogicalResult lowerWait(ptx::WgmmaWaitOp op, PatternRewriter &rewriter) {
  std::string text =
      llvm::formatv("wgmma.wait_group.sync.aligned {0};", op.getPending());
  return replaceByAssembly(rewriter, op, text, op.getRegisters(), {});
}

static LogicalResult lowerPin(ptx::PinOp op, PatternRewriter &rewriter) {
  return replaceByAssembly(rewriter, op, "", op.getRegisters(), {});
}

static LogicalResult lowerArrive(ptx::ArriveIfOp op,
                                 PatternRewriter &rewriter) {
  return replaceByAssembly(rewriter, op,
                           "@$0 mbarrier.arrive.shared::cta.b64 _, [$1];", {},
                           op->getOperands());
}

static LogicalResult lowerBulkCopy(ptx::BulkCopyOp op,
                                   PatternRewriter &rewriter) {
  std::string text =
      llvm::formatv("cp.async.bulk.shared::cta.global.mbarrier::complete_tx::"
                    "bytes [$0], [$1], {0}, [$2];",
                    op.getBytes());
  return replaceByAssembly(rewriter, op, text, {}, op->getOperands());
}

static LogicalResult lowerBulkAdd(ptx::BulkAddOp op,
                                  PatternRewriter &rewriter) {
  std::string text =
      llvm::formatv("cp.reduce.async.bulk.global.shared::cta.bulk_group.add."
                    "f32 [$0], [$1], {0};",
                    op.getBytes());
  return replaceByAssembly(rewriter, op, text, {}, op->getOperands());
}

static LogicalResult lowerRedAdd(ptx::RedAddOp op, PatternRewriter &rewriter) {
  StringRef text =
      op.getValues().size() == 1
          ? "red.relaxed.gpu.global.add.f32 [$0], $1;"
          : "red.relaxed.gpu.global.add.v4.f32 [$0], {$1, $2, $3, $4};";
  return replaceByAssembly(rewriter, op, text, {}, op->getOperands());
}

static LogicalResult lowerEvictFirst(ptx::EvictFirstOp op,
                                     PatternRewriter &rewriter) {
  return replaceByAssembly(
      rewriter, op,
      "{ .reg .b64 first, usual; createpolicy.fractional.L2::evict_first.b64 "
      "first, 1.0; "
      "createpolicy.fractional.L2::evict_normal.b64 usual, 1.0; selp.b64 $0, "
      "first, usual, $1; }",
      {}, op.getCondition());
}

static LogicalResult lowerZeros(ptx::ZerosOp op, PatternRewriter &rewriter) {
  constexpr StringLiteral kName = "attn_zeros";
  constexpr unsigned kBytes = 1024;
  Operation *module = SymbolTable::getNearestSymbolTable(op);
  auto zeros =
      cast_or_null<LLVM::GlobalOp>(SymbolTable::lookupSymbolIn(module, kName));
  if (!zeros) {
    OpBuilder::InsertionGuard guard(rewriter);
    rewriter.setInsertionPointToStart(&module->getRegion(0).front());
    zeros = LLVM::GlobalOp::create(
        rewriter, op.getLoc(),
        LLVM::LLVMArrayType::get(rewriter.getI8Type(), kBytes),
        /*isConstant=*/true, LLVM::Linkage::Internal, kName,
        rewriter.getStringAttr(std::string(kBytes, 0)), /*alignment=*/16,
        static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
  }
  Value pointer = LLVM::AddressOfOp::create(rewriter, op.getLoc(), zeros);
  rewriter.replaceOpWithNewOp<LLVM::PtrToIntOp>(op, op.getType(), pointer);
  return success();
}

void populatePtxToLLVMPatterns(RewritePatternSet &patterns) {
  patterns.add(lowerWgmma)
      .add(lowerFence)
      .add(lowerWait)
      .add(lowerPin)
      .add(lowerArrive)
      .add(lowerBulkCopy)
      .add(lowerBulkAdd)
      .add(lowerRedAdd)
      .add(lowerEvictFirst)
      .add(lowerZeros);
}

} // namespace mlir::attn
