//===- Pipelines.h - From the attn dialect to a loadable module -*- C++ -*-===//

#ifndef ATTN_PIPELINES_PIPELINES_H
#define ATTN_PIPELINES_PIPELINES_H

#include "mlir/Pass/PassManager.h"
#include "mlir/Pass/PassOptions.h"

namespace mlir::attn {

struct LowerOptions : PassPipelineOptions<LowerOptions> {
  Option<std::string> target{*this, "target",
                             llvm::cl::desc("cpu, sm_89, sm_90a or sm_100a"),
                             llvm::cl::init("cpu")};
  Option<std::string> symbol{*this, "symbol",
                             llvm::cl::desc("The symbol to export"),
                             llvm::cl::init("attn_module")};
  Option<bool> emulate{*this, "emulate",
                       llvm::cl::desc("Run a GPU target's code on the CPU"),
                       llvm::cl::init(false)};
};

/// Adds the passes of --attn-lower, which leave only the llvm dialect.
void buildLowerPipeline(OpPassManager &passes, const LowerOptions &options);

/// Adds our dialects, the upstream ones that they lower through, and the
/// interfaces of both.
void registerDialects(DialectRegistry &registry);

/// Registers our passes, --attn-lower and the upstream passes that it runs.
void registerPasses();

/// Both of those. It may be called again for another registry, and before or
/// after a host registers upstream's dialects, models and passes itself.
void registerAll(DialectRegistry &registry);

} // namespace mlir::attn

#endif // ATTN_PIPELINES_PIPELINES_H
