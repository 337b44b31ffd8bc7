//===- Steps.h - The steps of a loop nest, as one range ---------*- C++ -*-===//

#ifndef ATTN_CONVERSION_LOOPSTOTASKS_STEPS_H
#define ATTN_CONVERSION_LOOPSTOTASKS_STEPS_H

#include "attn/Support/Divisor.h"

namespace mlir::attn {

/// The steps of loops of these sizes, numbered in row-major order.
class Steps {
public:
  Steps(Emitter &e, ArrayRef<Expr> sizes) : e(e), sizes(sizes) {}

  Expr count() const;

  /// Lets steps be taken apart in 32 bits, where there are few enough. It is
  /// the host's work.
  void prepareDivisors();

  /// The counter of each loop.
  Exprs split(Expr step) const;

private:
  Exprs split(Expr step, bool narrow) const;

  Emitter &e;
  Exprs sizes;
  SmallVector<Divisor> divisors;
  Expr areFew;
};

/// Launches a kernel of at most `mostBlocks`, whose threads share the steps.
void launchSteps(Emitter &e, StringRef purpose, ArrayRef<Expr> sizes,
                 int64_t threads, std::optional<int64_t> mostBlocks,
                 function_ref<void(ArrayRef<Expr>)> body);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_LOOPSTOTASKS_STEPS_H
