//===- Maps.cpp - Elementwise ops, a run of elements at a time ------------===//

#include "Maps.h"
#include "Polynomials.h"
#include "Runs.h"
#include "Steps.h"

#include "attn/Dialect/Attn/Transforms/Elementwise.h"
#include "attn/Support/Outline.h"

namespace mlir::attn {

/// Fewer elements take less time than waking a thread does.
static constexpr int64_t kTaskElements = 1 << 15;

bool isMap(Operation *op) {
  // Every 16-bit attention has copies that seldom run, and must compile fast.
  return isElementwise(op) && !isa<linalg::CopyOp>(op) &&
         hasRuns(cast<linalg::LinalgOp>(op));
}

static void outlineForGpu(Emitter &e, linalg::LinalgOp op) {
  usePolynomials(op);
  Portion portion = Portion::of(op);
  int64_t lanes = portion.lanes, count = portion.runs;
  Exprs sizes = getLoopSizes(e, op);
  Expr length = sizes.back();
  sizes.back() = ceilDiv(length, lanes * count);

  auto emitThread = [&](ArrayRef<Expr> counters) {
    std::vector<std::tuple<Runs, SmallVector<Exprs>, Expr>> started;
    Exprs at(counters);
    // A block's threads take one stretch of memory between them.
    Expr first = at.back() / kRunThreads * kRunThreads;
    Expr distance = min(sizes.back() - first, kRunThreads) * lanes;
    at.back() = (first * (count - 1) + at.back()) * lanes;
    for (int64_t n : llvm::seq(count)) {
      // A run that would lie past the end repeats the one before.
      if (n > 0)
        at.back() =
            at.back() + select(at.back() + distance < length, distance, 0);
      Expr last = min(length - 1 - at.back(), lanes - 1).toI32();
      Runs runs(e, op, at, /*onGpu=*/true);
      started.emplace_back(runs, runs.loadLanes(lanes, last), last);
    }
    for (auto &[runs, elements, last] : started)
      runs.finishLanes(elements, last);
  };
  launchSteps(e, op->getName().stripDialect(), sizes, kRunThreads, std::nullopt,
              emitThread);
}

/// A task takes a range of steps, row by row. LLVM vectorises the loop over a
/// row, for when the strides turn out to be 1.
static void outlineForCpu(Emitter &e, linalg::LinalgOp op) {
  Exprs sizes = getLoopSizes(e, op);
  Expr length = sizes.pop_back_val();
  Steps rows(e, sizes);
  Expr count = rows.count() * length;
  outlineParallelLoop(e, ceilDiv(count, kTaskElements), [&](Expr task) {
    Expr begin = task * kTaskElements, end = min(begin + kTaskElements, count);
    // A size that is known to be 0 would make the division undefined.
    Expr divisor = max(length, 1);
    e.loop(begin / divisor, ceilDiv(end, divisor), [&](Expr row) {
      Exprs at = rows.split(row);
      at.push_back(max(begin - row * length, 0));
      Runs runs(e, op, at, /*onGpu=*/false);
      e.loop(0, min(end - row * length, length) - at.back(),
             [&](Expr n) { runs.emitOne(n); });
    });
  });
}

void outlineMap(linalg::LinalgOp op, const Target &target) {
  Emitter e(op);
  if (target.isGpu())
    outlineForGpu(e, op);
  else
    outlineForCpu(e, op);
  op->erase();
}

} // namespace mlir::attn
