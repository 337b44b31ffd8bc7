//===- IndexedToNVVM.cpp - Attention over listed keys, as kernels ---------===//

#include "attn/Conversion/Passes.h"
#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Dialect/Ptx/IR/Ptx.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTINDEXEDTONVVMPASS
#include "attn/Conversion/Passes.h.inc"

namespace {

struct ConvertIndexedToNVVM
    : impl::ConvertIndexedToNVVMPassBase<ConvertIndexedToNVVM> {
  using ConvertIndexedToNVVMPassBase::ConvertIndexedToNVVMPassBase;

  void runOnOperation() override {
    getOperation()->walk([&](Operation *op) {
      if (!isa<IndexedNeighborhoodOp, IndexedNeighborhoodBackwardOp>(op))
        return;
      op->emitOpError("has no kernels yet");
      signalPassFailure();
    });
  }
};

} // namespace
} // namespace mlir::attn
