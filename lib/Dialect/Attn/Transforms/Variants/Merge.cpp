//===- Merge.cpp - attn.merge as linalg -----------------------------------===//

#include "Variants.h"

#include "attn/Support/Generic.h"
#include "mlir/IR/TypeUtilities.h"

#include <cmath>

namespace mlir::attn {
namespace {

/// A softmax over the parts' lses.
struct Weights {
  explicit Weights(ArrayRef<Expr> lses) {
    Expr largest = lses.front();
    for (Expr lse : lses.drop_front())
      largest = max(largest, lse);
    shift = select(largest == -INFINITY, 0, largest);
    for (Expr lse : lses) {
      each.push_back(exp(lse - shift));
      sum = sum.exists() ? sum + each.back() : each.back();
    }
  }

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
        Weights weights(x.take_front(count));
        Expr total = e.f32(0);
        // An empty part may hold anything, and 0 * NaN is NaN.
        for (auto [n, weight] : llvm::enumerate(weights.each))
          total = select(x[n] == -INFINITY, total,
                         fma(weight, x[count + n].toF32(), total));
        Expr out = select(weights.sum == 0, 0, total / weights.sum);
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

} // namespace mlir::attn
