//===- Ampere.cpp - Kernels of cp.async and mma.sync ----------------------===//

#include "Ampere.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {
namespace {

class AmpereKernel final : public Kernel {
public:
  using Kernel::Kernel;

  bool supports(Operation *op) const override {
    if (auto store = dyn_cast<StoreOp>(op))
      return !store.getThrough();
    if (auto fill = dyn_cast<FillOp>(op))
      return cast<SharedType>(fill.getRing().getType().getSlot()).getRows() %
                 (getThreads() / 8) ==
             0;
    return !isa<PassTurnOp, ReceiveOp, RolesOp, SendOp, StartOp, TakeTurnOp,
                WaitOp>(op);
  }

  /// Shared memory must outlive the copies into it, even those that nothing
  /// reads.
  void surround(Emitter &e) override {
    e.setInsertionPoint(function.front().getTerminator());
    NVVM::CpAsyncWaitGroupOp::create(e, 0);
  }

  void populate(RewritePatternSet &patterns,
                const TypeConverter &converter) override {
    ampere::populateProductPatterns(patterns, converter, *this);
    ampere::populateRingPatterns(patterns, converter, *this);
  }
};

} // namespace

std::unique_ptr<Kernel> createAmpereKernel(gpu::GPUFuncOp function) {
  return std::make_unique<AmpereKernel>(function);
}

} // namespace mlir::attn::tile
