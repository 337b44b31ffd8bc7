//===- AllocsToWorkspace.cpp - Allocations as offsets ---------------------===//

#include "attn/Conversion/Passes.h"
#include "attn/Support/Entries.h"
#include "attn/Support/Expr.h"
#include "attn/Support/Simplify.h"
#include "attn/Support/Walk.h"

#include "attn-c/Runtime.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTALLOCSTOWORKSPACEPASS
#include "attn/Conversion/Passes.h.inc"

static Expr bytesOf(Emitter &e, memref::AllocOp alloc) {
  Type element = alloc.getType().getElementType();
  Expr bytes =
      e.index(element.isIndex()
                  ? 8
                  : llvm::divideCeilSigned(element.getIntOrFloatBitWidth(), 8));
  for (int64_t size : alloc.getType().getShape())
    if (ShapedType::isStatic(size))
      bytes = bytes * size;
  for (Value size : alloc.getDynamicSizes())
    bytes = bytes * size;
  return bytes;
}

/// Replaces each allocation by a view of `workspace`, and returns its size.
static FailureOr<Value> placeAllocations(func::FuncOp entry, Value workspace) {
  auto e = Emitter(&entry.front().front());
  Expr end = e.index(0);
  for (memref::AllocOp alloc : collect<memref::AllocOp>(entry)) {
    MemRefType type = alloc.getType();
    if (alloc->getParentOp() != entry || !type.getLayout().isIdentity() ||
        !type.getElementType().isIntOrIndexOrFloat())
      return emitError(
          alloc.getLoc(),
          "a temporary tensor must hold scalars, and be made outside any loop "
          "or branch, so that the workspace can be sized before a call");
    e.setInsertionPoint(alloc);
    Expr bytes = bytesOf(e, alloc);
    Value view = memref::ViewOp::create(e, type, workspace, end,
                                        alloc.getDynamicSizes());
    end = end + ceilDiv(bytes, int{AttnWorkspaceAlignment}) *
                    int{AttnWorkspaceAlignment};
    alloc.replaceAllUsesWith(view);
    alloc.erase();
  }
  return Value(end);
}

/// A copy of `entry` that only returns `bytes`. The assertions that lowering
/// has added stay, so that a call which breaks one is refused before it starts.
static LogicalResult buildQuery(func::FuncOp entry, Value bytes) {
  IRMapping mapping;
  OpBuilder builder(entry);
  auto query = cast<func::FuncOp>(builder.clone(*entry, mapping));
  query.setName((entry.getName() + kWorkspaceSuffix).str());
  query->removeAttr(kEntryAttr);
  query.setType(
      builder.getFunctionType(query.getArgumentTypes(), bytes.getType()));
  query.front().getTerminator()->setOperands(mapping.lookup(bytes));
  query.walk([&](Operation *op) {
    if (op != query && op->use_empty() && op->getNumRegions() == 0 &&
        !op->hasTrait<OpTrait::IsTerminator>() &&
        !(isa<cf::AssertOp>(op) && op->getParentOp() == query))
      op->erase();
  });
  canonicalize(query);
  WalkResult walk = query.walk([](memref::LoadOp load) -> WalkResult {
    return emitError(load.getLoc(),
                     "the size of a temporary tensor must follow from "
                     "the inputs' sizes and scalars alone");
  });
  return failure(walk.wasInterrupted());
}

/// Gives `entry` a last argument, the workspace, and a query for its size.
static LogicalResult convertEntry(func::FuncOp entry) {
  if (!entry.getBody().hasOneBlock())
    return emitError(entry.getLoc(), "an entry must have a body of one block");
  Type buffer = MemRefType::get(ShapedType::kDynamic,
                                IntegerType::get(entry.getContext(), 8));
  unsigned last = entry.getNumArguments();
  (void)entry.insertArgument(last, buffer, nullptr, entry.getLoc());
  FailureOr<Value> bytes = placeAllocations(entry, entry.getArgument(last));
  return failure(failed(bytes) || failed(buildQuery(entry, *bytes)));
}

namespace {

struct ConvertAllocsToWorkspace
    : impl::ConvertAllocsToWorkspacePassBase<ConvertAllocsToWorkspace> {
  void runOnOperation() override {
    for (func::FuncOp entry :
         llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (getEntryType(entry) && !entry.isExternal() &&
          failed(convertEntry(entry)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
