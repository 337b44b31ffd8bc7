//===- Steps.cpp - The steps of a loop nest, as one range -----------------===//

#include "Steps.h"

#include "attn/Support/Outline.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn {

static constexpr int64_t kFewSteps = int64_t{1} << 30;

Expr Steps::count() const {
  Expr product = e.index(1);
  for (Expr size : sizes)
    product = product * size;
  return product;
}

void Steps::prepareDivisors() {
  for (size_t axis = 1; axis < sizes.size(); ++axis)
    divisors.emplace_back(min(sizes[axis], kFewSteps));
  areFew = count() <= kFewSteps;
}

Exprs Steps::split(Expr step) const {
  if (divisors.empty())
    return split(step, /*narrow=*/false);
  auto branch = [&](bool narrow) {
    return [=](OpBuilder &, Location) {
      scf::YieldOp::create(e, toValues(split(step, narrow)));
    };
  };
  return e.all(
      scf::IfOp::create(e, areFew, branch(true), branch(false)).getResults());
}

Exprs Steps::split(Expr step, bool narrow) const {
  Exprs counters(sizes.size());
  if (narrow)
    step = step.toI32();
  for (size_t axis = sizes.size(); axis-- > 1;) {
    auto [rest, own] = narrow
                           ? divisors[axis - 1].divide(step)
                           : std::pair(step / sizes[axis], step % sizes[axis]);
    counters[axis] = own.toIndex();
    step = rest;
  }
  if (!counters.empty())
    counters.front() = step.toIndex();
  return counters;
}

void launchSteps(Emitter &e, StringRef purpose, ArrayRef<Expr> sizes,
                 int64_t threads, std::optional<int64_t> mostBlocks,
                 function_ref<void(ArrayRef<Expr>)> body) {
  Steps steps(e, sizes);
  Expr count = steps.count();
  Expr blocks = ceilDiv(count, threads);
  if (mostBlocks)
    blocks = min(blocks, *mostBlocks);
  Expr stride = blocks * threads;
  steps.prepareDivisors();
  outlineKernel(e, purpose, blocks, threads, [&] {
    Expr first = e(gpu::BlockIdOp::create(e, gpu::Dimension::x)) * threads +
                 Value(gpu::ThreadIdOp::create(e, gpu::Dimension::x));
    if (!mostBlocks)
      return e.when(first < count, [&] { body(steps.split(first)); });
    scf::ForOp::create(e, first, count, stride, ValueRange(),
                       [&](OpBuilder &, Location, Value step, ValueRange) {
                         body(steps.split(e(step)));
                         scf::YieldOp::create(e);
                       });
  });
}

} // namespace mlir::attn
