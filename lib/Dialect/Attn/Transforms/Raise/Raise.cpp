//===- Raise.cpp - The pass attn-raise ------------------------------------===//

#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"

namespace mlir::attn {

#define GEN_PASS_DEF_RAISEPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

namespace {

struct Raise : impl::RaisePassBase<Raise> {
  using RaisePassBase::RaisePassBase;

  void runOnOperation() override {
    getOperation()->emitError("this pass is only declared so far");
    signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
