//===- Pipeline.cpp - Overlap loads and products --------------------------===//

#include "Rings.h"
#include "Rotation.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::attn::tile {

#define GEN_PASS_DEF_PIPELINEPASS
#include "attn/Dialect/Tile/Transforms/Passes.h.inc"

static void storeThroughRing(StoreOp store) {
  RegsType tile = store.getValue().getType();
  store.getThroughMutable().assign(
      createRing(store, 1,
                 SharedType::get(store.getContext(), tile.getRows(),
                                 tile.getColumns(), tile.getElement())));
  store.setStaged(false);
}

static void startAndWait(MatmulOp matmul) {
  OpBuilder builder(matmul);
  Value product = startProduct(builder, matmul, IRMapping());
  matmul.replaceAllUsesWith(
      WaitOp::create(builder, matmul.getLoc(), matmul.getType(), product)
          .getResult());
  matmul.erase();
}

static LogicalResult pipeline(gpu::GPUFuncOp kernel) {
  for (LoadOp load : collect<LoadOp>(kernel))
    if (failed(loadThroughRing(load)))
      return failure();
  for (StoreOp store : collect<StoreOp>(kernel))
    if (store.getStaged())
      storeThroughRing(store);

  DenseMap<Operation *, scf::ForOp> rotatedIn;
  for (scf::ForOp loop : collect<scf::ForOp>(kernel))
    if (scf::ForOp rotated = rotateLoop(loop))
      rotatedIn[rotated->getParentOp()] = rotated;
  for (ItemsOp items : collect<ItemsOp>(kernel))
    expandItems(items, rotatedIn.lookup(items));

  for (MatmulOp matmul : collect<MatmulOp>(kernel))
    startAndWait(matmul);
  return success();
}

namespace {

struct Pipeline : impl::PipelinePassBase<Pipeline> {
  void runOnOperation() override {
    for (gpu::GPUFuncOp kernel : collect<gpu::GPUFuncOp>(getOperation()))
      if (isTileProgram(kernel) && failed(pipeline(kernel)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn::tile
