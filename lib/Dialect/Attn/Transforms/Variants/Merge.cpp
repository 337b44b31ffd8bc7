//===- Merge.cpp - attn.merge and its backward as linalg ------------------===//

#include "Variants.h"

#include "attn/Support/Generic.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlir::attn {
namespace {

/// A softmax over the parts' lses. An empty part is left out, not weighted by
/// zero: it may hold anything, and 0 * NaN is NaN.
struct Weights {
  explicit Weights(ArrayRef<Expr> lses) : lses(lses) {
    Expr largest = lses.front();
    for (Expr lse : lses.drop_front())
      largest = max(largest, lse);
    shift = select(largest == -INFINITY, 0, largest);
    for (Expr lse : lses) {
      each.push_back(exp(lse - shift));
      sum = sum.exists() ? sum + each.back() : each.back();
    }
  }

  /// Of one value for each part.
  Expr mean(ArrayRef<Expr> values) const {
    Expr total = sum.getEmitter().f32(0);
    for (auto [lse, weight, value] : llvm::zip_equal(lses, each, values))
      total =
          select(lse == -INFINITY, total, fma(weight, value.toF32(), total));
    return select(sum == 0, 0, total / sum);
  }

  /// Part n's share of `whole`.
  Expr share(size_t n, Expr whole) const {
    return select(lses[n] == -INFINITY, 0, each[n] / sum * whole);
  }

  ArrayRef<Expr> lses;
  Expr shift, sum;
  Exprs each;
};

} // namespace

SmallVector<Value> generalize(Emitter &e, MergeOp op) {
  size_t count = op.getParts().size();
  SmallVector<Indexed> inputs;
  for (Value array : llvm::concat<Value>(op.getLses(), op.getParts()))
    inputs.push_back(Indexed::leading(array));

  SmallVector<Value> results =
      generic(e, inputs, Indexed::leading(op.getOut()), [&](ArrayRef<Expr> x) {
        Expr out = Weights(x.take_front(count)).mean(x.slice(count, count));
        return Exprs{out.to(getElementTypeOrSelf(op.getOut()))};
      });
  if (op.getLse())
    llvm::append_range(
        results, generic(e, ArrayRef(inputs).take_front(count),
                         Indexed::leading(op.getLse()), [&](ArrayRef<Expr> x) {
                           Weights weights(x.take_front(count));
                           return Exprs{weights.shift + log(weights.sum)};
                         }));
  return results;
}

/// With `w_n = exp(lse_n - lse)` and `t_n = dot(dout, part_n)`:
///
///     dpart_n = w_n * dout
///     dlse_n  = w_n * (t_n - sum_m w_m * t_m + dlse)
SmallVector<Value> generalize(Emitter &e, MergeBackwardOp op) {
  size_t count = op.getParts().size();
  Value dout = op.getOutGrad();
  auto outputs = llvm::map_to_vector(op.getOutputs(), Indexed::leading);
  auto lses = llvm::map_to_vector(op.getLses(), Indexed::leading);

  SmallVector<Indexed> inputs(lses);
  inputs.push_back(Indexed::leading(dout));
  SmallVector<Value> results = generic(
      e, inputs, ArrayRef(outputs).take_front(count), [&](ArrayRef<Expr> x) {
        Weights weights(x.take_front(count));
        return llvm::map_to_vector(llvm::seq(count), [&](size_t n) {
          return weights.share(n, x[count].toF32()).to(x[count].getType());
        });
      });

  inputs.assign(lses);
  for (Value part : op.getParts())
    inputs.push_back(Indexed::leading(dotAlongRows(e, part, dout)));
  if (op.getLseGrad())
    inputs.push_back(Indexed::leading(op.getLseGrad()));
  llvm::append_range(
      results,
      generic(e, inputs, ArrayRef(outputs).drop_front(count),
              [&](ArrayRef<Expr> x) {
                Weights weights(x.take_front(count));
                ArrayRef<Expr> dots = x.slice(count, count);
                Expr mean = weights.mean(dots);
                return llvm::map_to_vector(llvm::seq(count), [&](size_t n) {
                  Expr gain = dots[n] - mean;
                  return weights.share(n, op.getLseGrad() ? gain + x[2 * count]
                                                          : gain);
                });
              }));
  return results;
}

} // namespace mlir::attn
