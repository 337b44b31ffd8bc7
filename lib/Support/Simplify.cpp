//===- Simplify.cpp - Clean-ups from inside a pass ------------------------===//

#include "attn/Support/Simplify.h"

#include "mlir/IR/Dominance.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"
#include "mlir/Transforms/CSE.h"
#include "mlir/Transforms/GreedyPatternRewriteDriver.h"

namespace mlir::attn {

void canonicalize(Operation *root, RewritePatternSet extra) {
  MLIRContext *context = root->getContext();
  for (Dialect *dialect : context->getLoadedDialects())
    dialect->getCanonicalizationPatterns(extra);
  for (RegisteredOperationName op : context->getRegisteredOperations())
    op.getCanonicalizationPatterns(extra, context);
  // The IR is right whether or not this converges.
  (void)applyPatternsGreedily(root, std::move(extra));
}

void canonicalize(Operation *root) {
  canonicalize(root, RewritePatternSet(root->getContext()));
}

void eliminateCommonSubexpressions(Operation *root) {
  IRRewriter rewriter(root->getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, root);
}

void eraseDeadUpTo(Operation *last) {
  for (Operation &op : llvm::make_early_inc_range(llvm::make_range(
           last->getReverseIterator(), last->getBlock()->rend())))
    if (isOpTriviallyDead(&op))
      op.erase();
}

} // namespace mlir::attn
