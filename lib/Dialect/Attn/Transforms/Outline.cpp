//===- Outline.cpp - The pass attn-outline --------------------------------===//

#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"

namespace mlir::attn {

#define GEN_PASS_DEF_OUTLINEPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

namespace {

struct Outline : impl::OutlinePassBase<Outline> {
  using OutlinePassBase::OutlinePassBase;

  void runOnOperation() override {
    getOperation()->emitError("this pass is only declared so far");
    signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
