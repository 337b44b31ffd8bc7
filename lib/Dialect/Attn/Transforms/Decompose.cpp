//===- Decompose.cpp - attn.online in upstream dialects -------------------===//

#include "Plain/Plain.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Dialect/Attn/Transforms/Transforms.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn {

#define GEN_PASS_DEF_DECOMPOSEPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

/// Replaces an op on tensors by the same op on buffers.
template <typename Op>
static Op bridgeToBuffers(Op op) {
  if (!op.hasPureTensorSemantics())
    return op;
  Emitter e(op);
  SmallVector<Value> operands = op->getOperands();
  for (OpOperand &operand : op->getOpOperands()) {
    auto type = dyn_cast<RankedTensorType>(operand.get().getType());
    if (!type)
      continue;
    Value &buffer = operands[operand.getOperandNumber()];
    auto view = [&] {
      return bufferization::ToBufferOp::create(
          e, bufferization::getMemRefTypeWithFullyDynamicLayout(type),
          operand.get(), /*read_only=*/true);
    };
    if (!op.isDpsInit(&operand)) {
      buffer = view();
      continue;
    }
    buffer = memref::AllocOp::create(
        e, tensor::getMixedSizes(e, e.getLoc(), operand.get()),
        type.getElementType());
    if (auto online = dyn_cast<OnlineOp>(*op);
        online && operand.get() == online.getVotes())
      memref::CopyOp::create(e, view(), buffer);
  }
  auto onBuffers = Op::create(e, TypeRange(), operands, op.getProperties());
  for (auto [from, to] : llvm::zip(op->getRegions(), onBuffers->getRegions()))
    to.takeBody(from);
  for (auto [result, buffer] :
       llvm::zip(op.getResults(), onBuffers.getOutputs()))
    result.replaceAllUsesWith(bufferization::ToTensorOp::create(
        e, result.getType(), buffer, /*restrict=*/true, /*writable=*/true));
  op.erase();
  return onBuffers;
}

template <typename Op, typename... Sizes>
static LogicalResult decomposeAll(Operation *root, const Sizes &...sizes) {
  for (Op op : collect<Op>(root)) {
    op = bridgeToBuffers(op);
    if (failed(decompose(op, sizes...)))
      return failure();
    op.erase();
  }
  return success();
}

namespace {

struct Decompose : impl::DecomposePassBase<Decompose> {
  using DecomposePassBase::DecomposePassBase;

  void runOnOperation() override {
    for (int64_t size : {queries.getValue(), keys.getValue()}) {
      if (size > 0 && TileShape::kUnit % size == 0)
        continue;
      getOperation()->emitError("attn-decompose needs sizes that divide ")
          << TileShape::kUnit << ", not " << size;
      return signalPassFailure();
    }
    if (failed(generalizeVariants(getOperation())))
      return signalPassFailure();
    Operation *root = getOperation();
    llvm::for_each(collect<OnlineOp>(root), bridgeToBuffers<OnlineOp>);
    if (failed(splitKeys(root, /*multiprocessors=*/1)) ||
        failed(decomposeAll<OnlineOp>(root, queries, keys)) ||
        failed(decomposeAll<MergeOp>(root)) ||
        failed(decomposeAll<PlanTilesOp>(root)) ||
        failed(decomposeAll<OnlineBackwardOp>(root, queries, keys)) ||
        failed(decomposeAll<GatherOp>(root)) ||
        failed(decomposeAll<GatherBackwardOp>(root)) ||
        failed(decomposeAll<Nearest4Op>(root)) ||
        failed(decomposeAll<IndexedNeighborhoodOp>(root)) ||
        failed(decomposeAll<IndexedNeighborhoodBackwardOp>(root)) ||
        failed(decomposeAll<PlanMembersOp>(root)) ||
        failed(decomposeAll<ReverseMembersOp>(root)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
