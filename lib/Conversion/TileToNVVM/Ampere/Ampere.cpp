//===- Ampere.cpp - Kernels of cp.async and mma.sync ----------------------===//

#include "Ampere.h"
#include "lib/Conversion/GPUCommon/Memory.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {
namespace {

class AmpereKernel final : public Kernel {
public:
  using Kernel::Kernel;

  bool supports(Operation *op) const override {
    if (isa<AccumulateOp, StoreOp>(op))
      return llvm::none_of(op->getOperandTypes(), llvm::IsaPred<RingType>);
    if (auto fill = dyn_cast<FillOp>(op)) {
      SharedType type = fill.getTileType();
      if ((fill.getAcross() && type.getNumPanels() > 1) ||
          (fill.getCounts().size() > 1 && warpgroups > 1))
        return false;
      return type.hasPanels() ? type.getRows() % (getThreads() / 8) == 0 &&
                                    (fill.getBox().empty() ||
                                     llvm::isPowerOf2_64(warpgroups))
                              : type.getBytes() <= getThreads() * kChunkBytes;
    }
    if (auto share = dyn_cast<ShareOp>(op))
      return share.getValue().getType().getSplit() == Split::Rows;
    if (auto matmul = dyn_cast<MatmulOp>(op))
      return matmul.getType().getSplit() == Split::Rows &&
             matmul.getType().getColumns() % 16 == 0;
    return !usesTmem(op) && !isa<PassTurnOp, ReceiveOp, RolesOp, SendOp,
                                 StartOp, TakeTurnOp, WaitOp>(op);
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
