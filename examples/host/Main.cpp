//===- Main.cpp - A host compiler with a pass and a pipeline of its own ---===//
//
//   host-opt model.mlir --host-pipeline
//
//===----------------------------------------------------------------------===//

#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Pipelines/Pipelines.h"

#include "mlir/InitAllDialects.h"
#include "mlir/InitAllPasses.h"
#include "mlir/Tools/mlir-opt/MlirOptMain.h"
#include "mlir/Transforms/Passes.h"

using namespace mlir;

namespace {

/// This host compiles decoders, in which no token sees a later one.
struct MakeCausal : PassWrapper<MakeCausal, OperationPass<>> {
  MLIR_DEFINE_EXPLICIT_INTERNAL_INLINE_TYPE_ID(MakeCausal)

  void runOnOperation() override {
    getOperation()->walk([](attn::DenseOp op) { op.setCausal(true); });
  }
};

} // namespace

static void buildHostPipeline(OpPassManager &passes) {
  passes.addPass(std::make_unique<MakeCausal>());
  passes.addPass(attn::createGeneralizePass());
  passes.addPass(createCanonicalizerPass());
}

int main(int argc, char **argv) {
  DialectRegistry registry;
  registerAllDialects(registry);
  registerAllPasses();
  attn::registerAll(registry);

  PassPipelineRegistration<>("host-pipeline", "Make attention causal",
                             buildHostPipeline);
  return asMainReturnCode(MlirOptMain(argc, argv, "A host\n", registry));
}
