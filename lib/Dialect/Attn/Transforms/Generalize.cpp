//===- Generalize.cpp - Variants to the generic forms ---------------------===//

#include "Variants/Variants.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Dialect/Attn/Transforms/Transforms.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn {

#define GEN_PASS_DEF_GENERALIZEPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

template <typename Op>
static LogicalResult replace(Op op) {
  // That form is left to attn-decompose.
  if constexpr (std::is_same_v<Op, MergeOp>)
    if (op.getStacked())
      return success();
  if (!op.hasPureTensorSemantics())
    return op.emitOpError(
        "must be generalised on tensors, before bufferization");
  Emitter e(op);
  op->replaceAllUsesWith(generalize(e, op));
  op->erase();
  return success();
}

LogicalResult generalizeVariants(Operation *root) {
  WalkResult walk = root->walk([](Operation *any) -> WalkResult {
    return TypeSwitch<Operation *, LogicalResult>(any)
        .Case<DecodeOp, DeformableOp, DeformableBackwardOp, DeformablePointsOp,
              DeformablePointsBackwardOp, DenseOp, DenseBackwardOp, GumbelOp,
              GumbelBackwardOp, GumbelNoiseOp, MergeOp, MergeBackwardOp,
              NeighborhoodOp, NeighborhoodBackwardOp, SkipListOp,
              SkipListBackwardOp, VarlenOp, VarlenBackwardOp>(
            [](auto op) { return replace(op); })
        .Default(success());
  });
  return failure(walk.wasInterrupted());
}

namespace {

struct Generalize : impl::GeneralizePassBase<Generalize> {
  void runOnOperation() override {
    if (failed(generalizeVariants(getOperation())))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
