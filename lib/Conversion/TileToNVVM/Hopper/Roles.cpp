//===- Roles.cpp - Roles as branches on the warpgroup ---------------------===//

#include "Hopper.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn::tile {

/// The named barrier at which the warpgroup `ahead` of this one waits for its
/// turn.
static Value turnBarrier(Emitter &e, const Kernel &kernel, int64_t ahead) {
  Expr group = e(kernel.warp) / kWarpsPerGroup;
  return (ahead == 0 ? group : (group + ahead) % kernel.warpgroups) +
         kFirstTurnBarrier;
}

static void passTurn(Emitter &e, const Kernel &kernel) {
  NVVM::BarrierArriveOp::create(e, turnBarrier(e, kernel, 1),
                                e.i32(2 * kWarpgroupThreads));
}

namespace {

struct LowerTakeTurn : KernelPattern<TakeTurnOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, TakeTurnOp, Adaptor) const override {
    NVVM::BarrierOp::create(
        e, Type(), turnBarrier(e, kernel, 0), e.i32(2 * kWarpgroupThreads),
        /*reductionOp=*/nullptr, /*reductionPredicate=*/Value());
    return {};
  }
};

struct LowerPassTurn : KernelPattern<PassTurnOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, PassTurnOp, Adaptor) const override {
    passTurn(e, kernel);
    return {};
  }
};

/// ptxas honours setmaxnreg only if each role is one arm of a single branch.
struct LowerRoles : OpConversionPattern<RolesOp> {
  LowerRoles(const TypeConverter &converter, HopperKernel &kernel)
      : OpConversionPattern(converter, kernel.function.getContext()),
        kernel(kernel) {}

  LogicalResult
  matchAndRewrite(RolesOp op, OpAdaptor,
                  ConversionPatternRewriter &rewriter) const override {
    Emitter e(op.getLoc(), rewriter);
    auto [few, many] = kernel.getRegisters();
    auto branch =
        scf::IfOp::create(e, e(kernel.warp) < 0, /*withElseRegion=*/true);

    e.setInsertionPoint(branch.thenYield());
    NVVM::SetMaxRegisterOp::create(e, few,
                                   NVVM::SetMaxRegisterAction::decrease);
    // The producer has the first warp, and the issuers the next.
    int64_t warp = -kWarpsPerGroup;
    auto nextWarp = [&] {
      e.setInsertionPoint(branch.thenYield());
      return scf::IfOp::create(e, e(kernel.warp) == warp++,
                               /*withElseRegion=*/false)
          .thenYield();
    };
    e.setInsertionPoint(nextWarp());
    auto oneThread =
        scf::IfOp::create(e, isElected(e), /*withElseRegion=*/false);
    rewriter.inlineBlockBefore(&op.getProducer().front(),
                               oneThread.thenYield());
    for (Region &issuer : op.getIssuers())
      rewriter.inlineBlockBefore(&issuer.front(), nextWarp());

    e.setInsertionPoint(branch.elseYield());
    NVVM::SetMaxRegisterOp::create(e, many,
                                   NVVM::SetMaxRegisterAction::increase);
    if (containsOp(op.getConsumers(), llvm::IsaPred<TakeTurnOp>))
      e.when(e(kernel.warp) / kWarpsPerGroup == kernel.warpgroups - 1,
             [&] { passTurn(e, kernel); });
    if (kernel.copiesRuns())
      touchTables(e, kernel, oneThread.getThenRegion());
    bool stores =
        containsOp(op.getConsumers(), llvm::IsaPred<AccumulateOp, StoreOp>);
    rewriter.inlineBlockBefore(&op.getConsumers().front(), branch.elseYield());
    // Shared memory must outlive the copies that read it.
    if (stores)
      NVVM::CpAsyncBulkWaitGroupOp::create(e, 0, /*read=*/e.getUnitAttr());
    rewriter.eraseOp(op);
    return success();
  }

  HopperKernel &kernel;
};

} // namespace

void populateRolePatterns(RewritePatternSet &patterns,
                          const TypeConverter &converter,
                          HopperKernel &kernel) {
  patterns.add<LowerPassTurn, LowerRoles, LowerTakeTurn>(converter, kernel);
}

} // namespace mlir::attn::tile
