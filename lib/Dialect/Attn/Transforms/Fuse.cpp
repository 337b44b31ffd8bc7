//===- Fuse.cpp - Chains of elementwise ops as one ------------------------===//

#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Dialect/Attn/Transforms/Elementwise.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/MemRef/Transforms/Transforms.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Dominance.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::attn {

#define GEN_PASS_DEF_FUSEPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

static bool isParallel(Operation *op) {
  auto structured = dyn_cast_or_null<linalg::LinalgOp>(op);
  return structured && structured.hasPureTensorSemantics() &&
         structured.getNumReductionLoops() == 0;
}

/// Whether `operand` is an input of one elementwise op and a result of another.
static bool isLink(OpOperand &operand) {
  Operation *producer = operand.get().getDefiningOp(),
            *consumer = operand.getOwner();
  return isParallel(producer) && isParallel(consumer) &&
         producer->getBlock() == consumer->getBlock() &&
         cast<linalg::LinalgOp>(consumer).isDpsInput(&operand);
}

/// Upstream joins generic ops only.
static void generalizeLinked(Operation *root) {
  IRRewriter rewriter(root->getContext());
  for (linalg::LinalgOp op : collect<linalg::LinalgOp>(root)) {
    if (isa<linalg::GenericOp>(op) ||
        (llvm::none_of(op->getOpOperands(), isLink) &&
         llvm::none_of(op->getUses(), isLink)))
      continue;
    rewriter.setInsertionPoint(op);
    auto generic = linalg::GenericOp::create(
        rewriter, op.getLoc(), op->getResultTypes(), op.getDpsInputs(),
        op.getDpsInits(), op.getIndexingMapsArray(),
        op.getIteratorTypesArray());
    generic.getRegion().takeBody(op->getRegion(0));
    rewriter.replaceOp(op, generic);
  }
}

/// Whether the op costs little more than a load of its result would.
static bool isCheap(Operation *op) {
  return !containsOp(op->getRegion(0), [](Operation *nested) {
    return nested->getNumRegions() > 0 || isa<tensor::ExtractOp>(nested);
  });
}

/// Whether the producer of `operand` can be dropped once it is joined.
static bool isWorthJoining(OpOperand &operand) {
  Operation *producer = operand.get().getDefiningOp();
  auto consumer = cast<linalg::GenericOp>(operand.getOwner());
  auto isConsumer = [&](Operation *user) { return user == consumer; };
  if (!consumer.getMatchingIndexingMap(&operand).isPermutation())
    return isCheap(producer) && llvm::all_of(producer->getUsers(), isConsumer);
  DominanceInfo dominance;
  return llvm::all_of(producer->getUsers(), [&](Operation *user) {
    return dominance.dominates(consumer, user);
  });
}

/// Upstream's pattern leaves a producer with other uses to run as well.
static LogicalResult join(linalg::GenericOp consumer,
                          PatternRewriter &rewriter) {
  for (OpOperand &operand : consumer->getOpOperands()) {
    if (!isLink(operand) || !linalg::areElementwiseOpsFusable(&operand) ||
        !isWorthJoining(operand))
      continue;
    Operation *producer = operand.get().getDefiningOp();
    auto joined = linalg::fuseElementwiseOps(rewriter, &operand);
    if (failed(joined))
      continue;
    for (Operation *op : {producer, consumer.getOperation()})
      for (Value result : op->getResults())
        if (Value replacement = joined->replacements.lookup(result))
          rewriter.replaceUsesWithIf(result, replacement, [&](OpOperand &use) {
            return use.getOwner() != joined->fusedOp;
          });
    rewriter.eraseOp(consumer);
    return success();
  }
  return failure();
}

namespace {

struct Fuse : impl::FusePassBase<Fuse> {
  void runOnOperation() override {
    generalizeLinked(getOperation());
    RewritePatternSet patterns(&getContext());
    patterns.add(join, /*benefit=*/2);
    // With no fusion of their own, these fold constants, merge equal operands
    // and drop results that are not used.
    linalg::populateElementwiseOpsFusionPatterns(
        patterns, [](OpOperand *) { return false; });
    // A question about a result's size is no use of its elements.
    memref::populateResolveRankedShapedTypeResultDimsPatterns(patterns);
    tensor::DimOp::getCanonicalizationPatterns(patterns, &getContext());
    // The IR is right whether or not these converge.
    (void)applyPatternsGreedily(getOperation(), std::move(patterns));

    // Last, so that a whole chain moves, with whatever feeds it.
    RewritePatternSet epilogues(&getContext());
    epilogues.add(foldEpilogue);
    (void)applyPatternsGreedily(getOperation(), std::move(epilogues));
  }
};

} // namespace
} // namespace mlir::attn
