//===- Pipelines.cpp - From the attn dialect to a loadable module ---------===//

#include "attn/Pipelines/Pipelines.h"

#include "attn/Conversion/Passes.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Dialect/Tile/Transforms/Passes.h"
#include "attn/Target/Target.h"

#include "mlir/Conversion/Passes.h"
#include "mlir/Dialect/Bufferization/Transforms/Passes.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/Transforms/Passes.h"
#include "mlir/Transforms/Passes.h"

namespace mlir::attn {

/// As kMultiprocessors, for the cpu target.
static constexpr int64_t kCores = 16;

static void addCleanUp(OpPassManager &passes) {
  passes.addPass(createCanonicalizerPass());
  passes.addPass(createCSEPass());
}

void buildLowerPipeline(OpPassManager &passes, const LowerOptions &options) {
  // An unknown target is reported by the first pass that takes its name.
  std::string name = options.target;
  const Target &target =
      lookUpTarget(name) ? *lookUpTarget(name) : *lookUpTarget("cpu");

  passes.addPass(createInlinerPass());
  passes.addPass(createSymbolDCEPass());
  passes.addPass(createDifferentiatePass());
  passes.addPass(createCheckShapesPass());
  passes.addPass(createGeneralizePass());
  passes.addPass(createFusePass());
  passes.addPass(createBufferizePass());
  passes.addPass(
      createSplitKeysPass({target.isGpu() ? kMultiprocessors : kCores}));
  if (target.isGpu()) {
    passes.addPass(createConvertAttnToTilePass({name}));
    passes.addPass(createConvertGatherToNVVMPass({name}));
    passes.addPass(createConvertIndexedToNVVMPass({name}));
  }
  passes.addPass(createTilePass({target.plainQueries}));
  passes.addPass(createDecomposePass({target.plainQueries, target.plainKeys}));
  passes.addPass(createConvertLoopsToTasksPass({name}));
  passes.addPass(createConvertAllocsToWorkspacePass());
  addCleanUp(passes);

  if (target.generation >= Generation::Hopper) {
    passes.addPass(target.generation == Generation::Hopper
                       ? tile::createPipelinePass()
                       : tile::createUseTmemPass());
    passes.addPass(tile::createSpecializeWarpsPass());
  }
  if (target.isGpu()) {
    // It takes the kernels whose loads are left.
    passes.addPass(tile::createPrefetchPass());
    passes.addPass(tile::createAllocatePass({target.sharedBytes}));
    passes.addPass(createConvertTileToNVVMPass({name}));
  }
  if (options.emulate)
    passes.addPass(createConvertNVVMToEmulatorPass());
  else if (target.generation >= Generation::Hopper)
    passes.addPass(createOverlapLaunchesPass());

  passes.addPass(memref::createExpandStridedMetadataPass());
  passes.addPass(createLowerAffinePass());
  passes.addPass(createSCFToControlFlowPass({/*allowPatternRollback=*/false}));
  if (target.isGpu() && !options.emulate) {
    passes.addNestedPass<gpu::GPUModuleOp>(createConvertKernelsToLLVMPass());
    passes.addNestedPass<gpu::GPUModuleOp>(
        createReconcileUnrealizedCastsPass());
    passes.addPass(createConvertKernelsToBinaryPass({name}));
  }
  passes.addPass(createConvertHostToLLVMPass({name, options.symbol}));
  passes.addPass(createReconcileUnrealizedCastsPass());
}

void registerPasses() {
  registerAttnPasses();
  tile::registerTilePasses();
  registerAttnConversionPasses();
  // Unlike a pass, a pipeline must not be registered twice.
  static const PassPipelineRegistration<LowerOptions> lower(
      "attn-lower", "Lower the attn dialect to a module that the runtime loads",
      buildLowerPipeline);

  registerCanonicalizer();
  registerCSE();
  registerInliner();
  registerSymbolDCE();
  registerLowerAffinePass();
  registerReconcileUnrealizedCastsPass();
  registerSCFToControlFlowPass();
  bufferization::registerOneShotBufferizePass();
  memref::registerExpandStridedMetadataPass();
}

void registerAll(DialectRegistry &registry) {
  registerDialects(registry);
  registerPasses();
}

} // namespace mlir::attn
