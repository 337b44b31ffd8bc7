//===- Runs.h - A linalg op's operands, a run at a time ---------*- C++ -*-===//
//
// A run is some consecutive steps of the op's last loop.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_LOOPSTOTASKS_RUNS_H
#define ATTN_CONVERSION_LOOPSTOTASKS_RUNS_H

#include "attn/Support/Expr.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::attn {

inline constexpr int64_t kRunThreads = 128;

/// Whether `op` computes from inputs that can be read in runs, and has a body
/// that may be repeated for each step of one.
bool hasRuns(linalg::LinalgOp op);

/// How much a GPU thread loads before it computes.
struct Portion {
  static Portion of(linalg::LinalgOp op);

  /// The steps of a run, and how many runs.
  int64_t lanes, runs;
};

/// An operand's elements along the last loop, from some step on.
class Run {
public:
  Run(Emitter &e, OpOperand &operand, ArrayRef<Expr> at, unsigned space);

  Expr load(Expr n) const { return fromBits(loadBits(n)); }
  void store(Expr value, Expr n) const;

  /// `lanes` elements, of which those past `last` repeat that one.
  Exprs load(int64_t lanes, Expr last) const;
  /// Likewise. The repeats are stored too, which spares a branch for each.
  void store(ArrayRef<Expr> values, Expr last) const;

private:
  Expr isOneAccess(int64_t lanes, Expr last) const;
  Value pointerTo(Expr n) const;
  Expr loadBits(Expr n) const;
  Expr fromBits(Expr x) const;
  Expr toBits(Expr x) const;
  Value pack(ArrayRef<Expr> lanes) const;

  Emitter &e;
  Type element;
  IntegerType bits;
  int64_t bytes;
  Expr address, stride;
  Value first;
};

/// All operands of an op along its last loop, from the step `at` on.
class Runs {
public:
  Runs(Emitter &e, linalg::LinalgOp op, ArrayRef<Expr> at, bool onGpu);

  /// The step `n` after `at`.
  void emitOne(Expr n);

  /// The elements of `lanes` steps, but of none past the `last` after `at`.
  SmallVector<Exprs> loadLanes(int64_t lanes, Expr last);

  /// The rest of those steps.
  void finishLanes(ArrayRef<Exprs> elements, Expr last);

  /// What the body yields for the step `n` after `at`.
  Exprs compute(ArrayRef<Expr> elements, Expr n);

private:
  SmallVector<unsigned> getRead();
  ArrayRef<std::optional<Run>> getOutputs();

  Emitter &e;
  linalg::LinalgOp op;
  Exprs at;
  /// An operand has a run, or else one element for all of it.
  std::vector<std::optional<Run>> runs;
  Exprs fixed;
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_LOOPSTOTASKS_RUNS_H
