//===- LoopsToTasks.cpp - Parallel loops as kernels or on threads ---------===//

#include "Maps.h"
#include "Reductions.h"
#include "Steps.h"

#include "attn/Conversion/Passes.h"
#include "attn/Support/Outline.h"
#include "attn/Support/Walk.h"
#include "attn/Target/Target.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Func/IR/FuncOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Linalg/Transforms/Transforms.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Transforms.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTLOOPSTOTASKSPASS
#include "attn/Conversion/Passes.h.inc"

/// A step of a linalg op is one element. A step of an scf.forall may be
/// long, and there may be few, so small blocks spread them over more
/// multiprocessors.
static constexpr int64_t kElementThreads = 256, kLoopThreads = 128,
                         kLongThreads = 32;

/// More blocks of one element a thread would take longer to start than to run.
static constexpr int64_t kElementBlocks = 8192;

/// Leaves every loop inside `root` sequential.
static LogicalResult serialize(Operation *root) {
  IRRewriter rewriter(root->getContext());
  WalkResult walk = root->walk([&](Operation *op) -> WalkResult {
    rewriter.setInsertionPoint(op);
    if (auto forall = dyn_cast<scf::ForallOp>(op); forall && op != root)
      return scf::forallToForLoop(rewriter, forall);
    if (auto structured = dyn_cast<linalg::LinalgOp>(op)) {
      if (failed(linalg::linalgOpToLoops(rewriter, structured)))
        return failure();
      op->erase();
    }
    return success();
  });
  return failure(walk.wasInterrupted());
}

/// The outermost parallel loop of `op`, which it replaces.
static FailureOr<LoopLikeOpInterface> toParallelLoop(linalg::LinalgOp op) {
  IRRewriter rewriter(op);
  if (op.getNumLoops() == 0 ||
      !linalg::isParallelIterator(op.getIteratorTypesArray().front())) {
    auto once = scf::ForallOp::create(
        rewriter, op.getLoc(), ArrayRef<OpFoldResult>{rewriter.getIndexAttr(1)},
        ValueRange(), std::nullopt);
    op->moveBefore(once.getTerminator());
    return cast<LoopLikeOpInterface>(*once);
  }
  FailureOr<linalg::LinalgLoops> loops =
      linalg::linalgOpToParallelLoops(rewriter, op);
  if (failed(loops))
    return failure();
  op->erase();
  return cast<LoopLikeOpInterface>(loops->front());
}

namespace {

/// A loop nest whose counters start at 0 and go in steps of 1.
class Nest {
public:
  Nest(Emitter &e, LoopLikeOpInterface loop) : e(e), loop(loop) {
    auto values = [&](ArrayRef<OpFoldResult> bounds) {
      return e.all(getValueOrCreateConstantIndexOp(e, e.getLoc(), bounds));
    };
    starts = values(*loop.getLoopLowerBounds());
    strides = values(*loop.getLoopSteps());
    for (auto [start, end, stride] :
         llvm::zip(starts, values(*loop.getLoopUpperBounds()), strides))
      sizes.push_back(ceilDiv(max(end - start, 0), stride));
  }

  ArrayRef<Expr> getSizes() const { return sizes; }

  /// Runs one step of the outer loops: any inside them run in full.
  void emitStep(ArrayRef<Expr> counters) {
    if (counters.size() < sizes.size())
      return e.loop(0, sizes[counters.size()], [&](Expr counter) {
        Exprs deeper(counters);
        deeper.push_back(counter);
        emitStep(deeper);
      });
    IRMapping mapping;
    SmallVector<Value> variables = *loop.getLoopInductionVars();
    for (auto [axis, variable] : llvm::enumerate(variables))
      mapping.map(variable,
                  Value(starts[axis] + counters[axis] * strides[axis]));
    for (Operation &op :
         loop.getLoopRegions().front()->front().without_terminator())
      e.clone(op, mapping);
  }

private:
  Emitter &e;
  LoopLikeOpInterface loop;
  Exprs starts, strides, sizes;
};

} // namespace

/// Whether a step has scratch memory, or writes a row of its own.
static bool hasLongSteps(Operation *loop) {
  auto isInLoop = [&](Operation *op) {
    return op->getParentOfType<LoopLikeOpInterface>() != loop;
  };
  return containsOp(loop->getRegion(0), [&](Operation *op) {
    return isa<memref::AllocaOp>(op) ||
           (isa<memref::StoreOp>(op) && isInLoop(op));
  });
}

static LogicalResult outline(Operation *op, const Target &target) {
  if (isMap(op)) {
    outlineMap(cast<linalg::LinalgOp>(op), target);
    return success();
  }
  bool elementwise = isa<linalg::LinalgOp>(op);
  std::string purpose = op->getName().stripDialect().str();
  FailureOr<LoopLikeOpInterface> loop = dyn_cast<LoopLikeOpInterface>(op);
  if (elementwise)
    loop = toParallelLoop(cast<linalg::LinalgOp>(op));
  if (failed(loop) || failed(serialize(*loop)))
    return failure();

  Emitter e(*loop);
  Nest nest(e, *loop);
  ArrayRef<Expr> sizes = nest.getSizes();
  if (target.isGpu()) {
    int64_t threads = elementwise           ? kElementThreads
                      : hasLongSteps(*loop) ? kLongThreads
                                            : kLoopThreads;
    launchSteps(e, purpose, sizes, threads,
                elementwise ? std::optional(kElementBlocks) : std::nullopt,
                [&](ArrayRef<Expr> counters) { nest.emitStep(counters); });
  } else {
    // The last axis stays a plain loop, which can be vectorised.
    Steps steps(e, sizes.drop_back(elementwise && sizes.size() > 1 ? 1 : 0));
    outlineParallelLoop(e, steps.count(),
                        [&](Expr step) { nest.emitStep(steps.split(step)); });
  }
  (*loop)->erase();
  return success();
}

static LogicalResult verifyHostTouchesNoTensor(func::FuncOp function) {
  WalkResult walk = function.walk([](Operation *op) -> WalkResult {
    if (isa<memref::LoadOp, memref::StoreOp, memref::GetGlobalOp>(op))
      return emitError(op->getLoc(),
                       "on a GPU target, tensors are read and written only "
                       "inside attn and linalg ops, and none is a constant");
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

static SmallVector<Operation *> findOutermost(func::FuncOp function) {
  SmallVector<Operation *> outermost;
  function.walk<WalkOrder::PreOrder>([&](Operation *op) {
    if (!isa<linalg::LinalgOp, scf::ForallOp>(op))
      return WalkResult::advance();
    outermost.push_back(op);
    return WalkResult::skip();
  });
  return outermost;
}

static LogicalResult convertLoops(func::FuncOp function, const Target &target) {
  function.walk([](memref::CopyOp copy) {
    OpBuilder builder(copy);
    linalg::CopyOp::create(builder, copy.getLoc(), copy.getSource(),
                           copy.getTarget());
    copy.erase();
  });
  // These come first, since they take fills with them.
  if (target.isGpu())
    for (Operation *op :
         llvm::filter_to_vector(findOutermost(function), reducesRows))
      outlineReduction(cast<linalg::LinalgOp>(op));
  for (Operation *op : findOutermost(function)) {
    Location location = op->getLoc();
    if (llvm::any_of(op->getResultTypes(), llvm::IsaPred<TensorType>) ||
        failed(outline(op, target)))
      return emitError(location, "only an op on buffers can become loops");
  }
  return target.isGpu() ? verifyHostTouchesNoTensor(function) : success();
}

namespace {

struct ConvertLoopsToTasks
    : impl::ConvertLoopsToTasksPassBase<ConvertLoopsToTasks> {
  using ConvertLoopsToTasksPassBase::ConvertLoopsToTasksPassBase;

  void runOnOperation() override {
    const Target *found = findTarget(target, getOperation().getLoc());
    if (!found)
      return signalPassFailure();
    for (func::FuncOp function :
         llvm::to_vector(getOperation().getOps<func::FuncOp>()))
      if (failed(convertLoops(function, *found)))
        return signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
