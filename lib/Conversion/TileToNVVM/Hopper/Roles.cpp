//===- Roles.cpp - Roles as branches on the warpgroup ---------------------===//

#include "Hopper.h"
#include "attn/Support/Walk.h"
#include "lib/Conversion/GPUCommon/Memory.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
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

/// What one access brings into the cache.
static constexpr int64_t kSectorBytes = 32;

/// Loads a byte from that sector of `array`, if it has one, and drops it.
static void touch(Value array, Expr sector) {
  Emitter &e = sector.getEmitter();
  auto layout = memref::ExtractStridedMetadataOp::create(e, array);
  Expr last = e.index(0), isEmpty = e.i1(false);
  for (auto [size, stride] :
       llvm::zip(e.all(layout.getSizes()), layout.getStrides())) {
    last = last + (size - 1) * stride;
    isEmpty = isEmpty || size == 0;
  }
  int64_t bytes =
      cast<MemRefType>(array.getType()).getElementTypeBitWidth() / 8;
  Expr offset = sector * kSectorBytes;
  e.when(!isEmpty && offset <= last * bytes, [&] {
    Expr first = e(memref::ExtractAlignedPointerAsIndexOp::create(e, array)) +
                 e(layout.getOffset()) * bytes;
    LLVM::LoadOp::create(e, e.getI8Type(), globalPointer(first + offset),
                         /*alignment=*/1, /*isVolatile=*/true);
  });
}

static SetVector<Value> findTables(const Kernel &kernel, Region &producer) {
  SetVector<Value> tables;
  producer.walk([&](memref::LoadOp read) {
    if (llvm::is_contained(kernel.function->getRegion(0).getArguments(),
                           Value(read.getMemRef())))
      tables.insert(read.getMemRef());
  });
  return tables;
}

/// The first copies wait for a table that the producer reads only after some
/// hundred instructions. The consumers are idle, so each asks for a sector now.
static void touchTables(Emitter &e, const Kernel &kernel,
                        const SetVector<Value> &tables) {
  Expr block = e(gpu::BlockIdOp::create(e, gpu::Dimension::x));
  Expr sector = block * (kernel.warpgroups * kWarpgroupThreads) +
                (e(kernel.thread) - kWarpgroupThreads).toIndex();
  for (Value table : tables)
    touch(table, sector);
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
    SetVector<Value> tables = findTables(kernel, op.getProducer());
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
      touchTables(e, kernel, tables);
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
