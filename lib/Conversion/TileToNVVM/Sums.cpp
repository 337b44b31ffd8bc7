//===- Sums.cpp - Tiles that are added up in global memory ----------------===//

#include "Sums.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"

namespace mlir::attn::tile {

Expr SumLayout::addressOfWarp(Emitter &e, Value sums, ValueRange row) const {
  Exprs at = e.all(row);
  at.push_back(e.i32(0));
  return globalAddress(e, sums, at) + offsetOfWarp(e).toIndex();
}

void SumLayout::forEachGroup(Expr start,
                             function_ref<void(int64_t, Expr)> access) const {
  Expr lane = kernel.pinnedLane(start.getEmitter());
  Expr ofLane = start + (lane * (4 * kernel.atomicWidth)).to(start.getType());
  for (int64_t first = 0; first < registers; first += kernel.atomicWidth)
    access(first, ofLane + 4 * kWarpThreads * first);
}

namespace {

struct LowerAccumulate : KernelPattern<AccumulateOp> {
  using KernelPattern::KernelPattern;

  bool takes(AccumulateOp op) const override { return !op.getThrough(); }

  Lowered lower(Emitter &e, AccumulateOp op, Adaptor operands) const override {
    SumLayout layout(kernel, op.getValue().getType());
    layout.forEachGroup(
        layout.addressOfWarp(e, op.getTarget(), op.getIndices()),
        [&](int64_t first, Expr address) {
          ptx::RedAddOp::create(
              e, address.to(e.getI64Type()),
              operands.getValue().slice(first, kernel.atomicWidth));
        });
    return {};
  }
};

struct LowerCollect : KernelPattern<CollectOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, CollectOp op, Adaptor) const override {
    SumLayout layout(kernel, op.getType());
    Exprs sums;
    layout.forEachGroup(
        layout.addressOfWarp(e, op.getSource(), op.getIndices()),
        [&](int64_t, Expr address) {
          sums.append(
              loadVector(e, globalPointer(address), kernel.atomicWidth));
        });
    return {toValues(sums)};
  }
};

} // namespace

void populateSumPatterns(RewritePatternSet &patterns,
                         const TypeConverter &converter, Kernel &kernel) {
  patterns.add<LowerAccumulate, LowerCollect>(converter, kernel);
}

} // namespace mlir::attn::tile
