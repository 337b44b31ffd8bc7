//===- Bufferize.cpp - Functions to entries on buffers --------------------===//

#include "attn-c/Runtime.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Support/Entries.h"
#include "attn/Support/Expr.h"
#include "attn/Support/Simplify.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotAnalysis.h"
#include "mlir/Dialect/Bufferization/Transforms/OneShotModuleBufferize.h"
#include "mlir/Dialect/Bufferization/Transforms/Transforms.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::attn {

#define GEN_PASS_DEF_BUFFERIZEPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

using namespace bufferization;

static bool isScalarArgument(Type type) {
  return type.isIndex() || type.isF32() || type.isF64() ||
         type.isSignlessInteger(1) || type.isSignlessInteger(32) ||
         type.isSignlessInteger(64);
}

static bool isTensorArgument(Type type) {
  auto tensor = dyn_cast<RankedTensorType>(type);
  if (!tensor || tensor.getEncoding() || tensor.getRank() > AttnMaxRank)
    return false;
  Type element = tensor.getElementType();
  return isScalarArgument(element) || element.isBF16() || element.isF16() ||
         element.isSignlessInteger(8) || element.isSignlessInteger(16);
}

/// Upstream's expand-strided-metadata crashes on these.
static WalkResult verifyExpansion(tensor::ExpandShapeOp op) {
  for (const ReassociationIndices &group : op.getReassociationIndices())
    if (llvm::count_if(group, [&](int64_t axis) {
          return op.getResultType().isDynamicDim(axis);
        }) > 1)
      return op.emitOpError("must split an axis into at most one dynamic size");
  return WalkResult::advance();
}

static LogicalResult verifyEntry(func::FuncOp entry) {
  if (!entry.getBody().hasOneBlock())
    return entry.emitError("an entry must have a body of one block");
  for (auto [n, type] : llvm::enumerate(entry.getArgumentTypes()))
    if (!isScalarArgument(type) && !isTensorArgument(type))
      return entry.emitError(
                 "an entry takes tensors of rank 8 or less, and i1, "
                 "i32, i64, index, f32 or f64 scalars, but input ")
             << n << " is " << type;
  for (auto [n, type] : llvm::enumerate(entry.getResultTypes()))
    if (!isTensorArgument(type))
      return entry.emitError(
                 "an entry returns tensors of rank 8 or less, but result ")
             << n << " is " << type;
  WalkResult walk = entry.walk([](func::CallOp call) -> WalkResult {
    return emitError(call.getLoc(),
                     "an entry may call only what can be inlined, and ")
           << call.getCalleeAttr() << " cannot";
  });
  return failure(walk.wasInterrupted() ||
                 entry.walk(verifyExpansion).wasInterrupted());
}

/// Moves the entry's assertions to a function that also returns its sizes.
static LogicalResult buildShapesQuery(func::FuncOp entry) {
  Emitter e(entry);
  auto query = cast<func::FuncOp>(e.clone(*entry));
  query.setName((entry.getName() + kShapesSuffix).str());
  query.removeResAttrsAttr();
  Operation *ret = query.front().getTerminator();
  e.setInsertionPoint(ret);
  SmallVector<Value> sizes;
  for (Value result : ret->getOperands())
    for (int64_t axis : llvm::seq(cast<ShapedType>(result.getType()).getRank()))
      sizes.push_back(e.dim(result, axis));
  ret->setOperands(sizes);
  query.setType(e.getFunctionType(query.getArgumentTypes(),
                                  ValueRange(sizes).getTypes()));

  RewritePatternSet patterns(entry.getContext());
  memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
  canonicalize(query, std::move(patterns));
  WalkResult walk = query.walk([](Operation *op) -> WalkResult {
    if (isa<tensor::DimOp>(op) ||
        llvm::none_of(op->getOperandTypes(), llvm::IsaPred<ShapedType>))
      return WalkResult::advance();
    return op->emitOpError(
        "decides a result's size or an assertion, which must "
        "follow from the inputs' sizes and scalars alone");
  });

  for (auto check : llvm::make_early_inc_range(entry.getOps<cf::AssertOp>()))
    check.erase();
  return failure(walk.wasInterrupted());
}

static void resultsToArguments(func::FuncOp entry) {
  Operation *ret = entry.front().getTerminator();
  Emitter e(ret);
  entry->setAttr(kEntryAttr, TypeAttr::get(entry.getFunctionType()));
  for (auto [n, type] : llvm::enumerate(entry.getArgumentTypes()))
    if (isa<TensorType>(type))
      entry.setArgAttr(n, BufferizationDialect::kWritableAttrName,
                       e.getBoolAttr(false));
  for (Value result : ret->getOperands()) {
    unsigned position = entry.getNumArguments();
    Type buffer =
        getMemRefTypeWithFullyDynamicLayout(cast<TensorType>(result.getType()));
    (void)entry.insertArgument(position, buffer, nullptr, result.getLoc());
    MaterializeInDestinationOp::create(e, Type(), result,
                                       entry.getArgument(position),
                                       /*restrict=*/true, /*writable=*/true);
  }
  ret->setOperands({});
  (void)entry.eraseResults(llvm::BitVector(entry.getNumResults(), true));
}

static LogicalResult bufferize(ModuleOp module) {
  IRRewriter rewriter(module.getContext());
  OneShotBufferizationOptions options;
  options.bufferizeFunctionBoundaries = true;
  options.setFunctionBoundaryTypeConversion(
      LayoutMapOption::FullyDynamicLayoutMap);
  BufferizationState state;
  if (failed(eliminateEmptyTensors(rewriter, module)))
    return failure();
  module.walk([&](tensor::EmptyOp empty) {
    rewriter.setInsertionPoint(empty);
    rewriter.replaceOpWithNewOp<AllocTensorOp>(empty, empty.getType(),
                                               empty.getDynamicSizes());
  });
  if (failed(runOneShotModuleBufferize(module, options, state)))
    return failure();

  // What was computed in place is left as a copy onto itself. Canonicalising in
  // full would also unwrap one-step parallel loops, which must become kernels.
  eliminateCommonSubexpressions(module);
  RewritePatternSet patterns(module.getContext());
  memref::CopyOp::getCanonicalizationPatterns(patterns, module.getContext());
  memref::AllocOp::getCanonicalizationPatterns(patterns, module.getContext());
  return applyPatternsGreedily(module, std::move(patterns));
}

namespace {

struct Bufferize : impl::BufferizePassBase<Bufferize> {
  void runOnOperation() override {
    ModuleOp module = getOperation();
    auto entries =
        llvm::filter_to_vector(module.getOps<func::FuncOp>(),
                               [](func::FuncOp f) { return f.isPublic(); });
    if (entries.empty()) {
      module.emitError("the module has no public function to compile");
      return signalPassFailure();
    }
    for (func::FuncOp entry : entries) {
      if (failed(verifyEntry(entry)) || failed(buildShapesQuery(entry)))
        return signalPassFailure();
      resultsToArguments(entry);
    }
    if (failed(bufferize(module)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
