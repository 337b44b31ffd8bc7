//===- OverlapLaunches.cpp - Kernels that start under the one before ------===//

#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Conversion/Passes.h"
#include "attn/Support/Entries.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Utils/StaticValueUtils.h"

namespace mlir::attn {

#define GEN_PASS_DEF_OVERLAPLAUNCHESPASS
#include "attn/Conversion/Passes.h.inc"

static void insertBefore(Operation *op, NVVM::GridDepActionKind action) {
  OpBuilder builder(op);
  NVVM::GriddepcontrolOp::create(builder, op->getLoc(), action);
}

/// Makes each path through `block` wait before its first effect, so that work
/// on indices runs early. A path with none waits as well: a kernel then cannot
/// end before the one that it follows, and the next need wait only for it.
static void waitBeforeEffects(Block &block) {
  for (Operation &op : block) {
    if (isMemoryEffectFree(&op) && &op != block.getTerminator())
      continue;
    auto branch = dyn_cast<scf::IfOp>(op);
    if (!branch || branch.elseBlock())
      return insertBefore(&op, NVVM::GridDepActionKind::wait);
    waitBeforeEffects(*branch.thenBlock());
  }
}

/// Blocks are that small so that a few long ones spread out. Started early,
/// they would all crowd onto the first multiprocessor that has room.
static bool hasBlocksOfOneWarp(gpu::LaunchFuncOp launch) {
  return getConstantIntValue(launch.getBlockSizeX()) == kWarpThreads;
}

static void overlap(gpu::LaunchFuncOp launch, Block &body, bool isFirst,
                    bool isLast) {
  if (!isFirst && !hasBlocksOfOneWarp(launch)) {
    waitBeforeEffects(body);
    launch->setAttr(kOverlapsAttr, UnitAttr::get(launch.getContext()));
  }
  if (!isLast)
    insertBefore(&body.front(), NVVM::GridDepActionKind::launch_dependents);
}

namespace {

struct OverlapLaunches : impl::OverlapLaunchesPassBase<OverlapLaunches> {
  void runOnOperation() override {
    SymbolTableCollection symbols;
    for (auto entry : getOperation().getOps<func::FuncOp>()) {
      auto launches = collect<gpu::LaunchFuncOp>(entry);
      for (gpu::LaunchFuncOp launch : launches)
        if (auto kernel = symbols.lookupNearestSymbolFrom<gpu::GPUFuncOp>(
                launch, launch.getKernel()))
          overlap(launch, kernel.front(), launch == launches.front(),
                  launch == launches.back());
    }
  }
};

} // namespace
} // namespace mlir::attn
