//===- AttnToTile.cpp - attn.online and its backward as kernels -----------===//

#include "Approximations.h"
#include "Kernels.h"
#include "attn/Conversion/Passes.h"
#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTATTNTOTILEPASS
#include "attn/Conversion/Passes.h.inc"

/// The arrays that tiles are loaded from or stored to.
static SmallVector<Value> tokensOf(OnlineOpInterface op) {
  SmallVector<Value> tokens{op.getQuery(), op.getKey(), op.getValue()};
  if (auto backward = dyn_cast<OnlineBackwardOp>(*op))
    tokens.append({backward.getOutGrad(), backward.getQueryGrad(),
                   backward.getKeyGrad(), backward.getValueGrad()});
  else
    llvm::append_range(tokens, cast<OnlineOp>(op).getStoredArrays());
  return tokens;
}

static LogicalResult convertToKernels(OnlineOpInterface op,
                                      const Target &target) {
  auto forward = dyn_cast<OnlineOp>(*op);
  if (!cast<DestinationStyleOpInterface>(*op).hasPureBufferSemantics() ||
      (forward && !forward.getOrigin().empty()))
    return op.emitOpError("must be whole and on buffers to become a kernel");
  if (!isa<func::FuncOp>(op->getParentOp()))
    return emitError(op.getLoc(), "on a GPU target, attention in 16 bits must "
                                  "be outside any loop or branch");
  for (Value tokens : tokensOf(op))
    if (ShapedType::isDynamic(getHeadSize(tokens)))
      return op.emitOpError("needs static head sizes on ") << target.name;
  if (!op.getArgmax())
    allowApproximations(op);
  if (failed(forward ? launchKernels(forward, target)
                     : launchKernels(cast<OnlineBackwardOp>(op), target)))
    return failure();
  op.erase();
  return success();
}

namespace {

struct ConvertAttnToTile : impl::ConvertAttnToTilePassBase<ConvertAttnToTile> {
  using ConvertAttnToTilePassBase::ConvertAttnToTilePassBase;

  void runOnOperation() override {
    const Target *gpu = findGpuTarget(target, getOperation().getLoc());
    if (!gpu)
      return signalPassFailure();
    auto convertAll = [&](Type element) {
      for (OnlineOpInterface op : collect<OnlineOpInterface>(getOperation()))
        if (getElementTypeOrSelf(op.getQuery()) == element &&
            failed(convertToKernels(op, *gpu)))
          return failure();
      return success();
    };
    // f16 comes first, so that only its programs have each tanh refined.
    if (failed(convertAll(Float16Type::get(&getContext()))))
      return signalPassFailure();
    refineTanh(getOperation());
    if (failed(convertAll(BFloat16Type::get(&getContext()))))
      return signalPassFailure();
    joinFactors(getOperation());
  }
};

} // namespace
} // namespace mlir::attn
