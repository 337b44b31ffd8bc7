//===- CheckShapes.cpp - Assert shape rules at run time -------------------===//

#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Support/Expr.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CHECKSHAPESPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

static Expr holds(Emitter &e, const ShapeRule &rule) {
  Expr size = e.dim(rule.axis.value, rule.axis.index);
  Expr other =
      rule.other.value ? e.dim(rule.other.value, rule.other.index) : Expr();
  switch (rule.kind) {
  case ShapeRule::Kind::Equal:
    return size == ceilDiv(other, rule.tile) + rule.extra;
  case ShapeRule::Kind::Broadcasts:
    return size == other || size == 1;
  case ShapeRule::Kind::Divides:
    return other / max(size, 1) * size == other;
  case ShapeRule::Kind::Within:
    return size >= rule.low && size <= rule.high;
  }
  llvm_unreachable("unknown kind of rule");
}

namespace {

struct CheckShapes : impl::CheckShapesPassBase<CheckShapes> {
  void runOnOperation() override {
    getOperation()->walk([](ShapeRulesOpInterface op) {
      Emitter e(op);
      for (const ShapeRule &rule : op.getShapeRules())
        if (!rule.isStatic())
          cf::AssertOp::create(e, holds(e, rule),
                               op->getName().getStringRef().str() + ": " +
                                   rule.text);
    });
  }
};

} // namespace
} // namespace mlir::attn
