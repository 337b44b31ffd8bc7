//===- Neighborhood.cpp - attn.neighborhood as attn.online ----------------===//

#include "OnlineBuilder.h"
#include "Variants.h"

#include "attn/Support/Generic.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

/// The keys that query `i` sees on an axis of length `n`.
static Window windowOf(Expr n, Expr i, int64_t kernel, int64_t stride,
                       bool causal) {
  Expr group = i / stride * stride;
  if (causal)
    return {min(group + (stride - 1), n - 1) - (kernel - 1), i + 1};
  Expr start = clamp(group + (stride / 2 - kernel / 2), 0, n - kernel);
  return {start, start + kernel};
}

template <typename Op>
static OnlineBuilder describe(Emitter &e, Op op) {
  OnlineBuilder online(e, op);
  online.slide(op.getGrid(), op.getDilationAttr(),
               [op](size_t axis, Expr n, Expr i) mutable {
                 return windowOf(n, i, op.getKernel()[axis],
                                 onAxis(op.getStride(), axis),
                                 onAxis(op.getCausal(), axis, false));
               });
  if (Value bias = op.getPositionBias())
    online.score([&e, bias, kernel = op.getKernel()](Expr s, const Pair &p) {
      Exprs at{p.head};
      for (auto [k, i, j] : llvm::zip(kernel, p.queryPlace, p.keyPlace))
        at.push_back(j - i + (k - 1));
      return s + e.read(bias, at).toF32();
    });
  return online;
}

template <typename Op>
static SmallVector<Value> generalizeAndErase(Emitter &e, Op op) {
  SmallVector<Value> results = generalize(e, op);
  op->erase();
  return results;
}

/// Extra keys are dense attention of their own, merged with the window's.
SmallVector<Value> generalize(Emitter &e, NeighborhoodOp op) {
  if (!op.getExtraKey())
    return describe(e, op).build(op.getOutputs());
  auto makeOutputs = [&] {
    Exprs rows = e.dims(op.getOut());
    rows.pop_back();
    return SmallVector<Value>{
        emptyLike(e, op.getOut()),
        allocate(e, Storage::Tensor, rows, e.getF32Type())};
  };
  SmallVector<Value> near = describe(e, op).build(makeOutputs());
  SmallVector<Value> extra = OnlineBuilder(e, op)
                                 .withKeys(op.getExtraKey(), op.getExtraValue())
                                 .build(makeOutputs());
  return generalizeAndErase(
      e, MergeOp::create(e, op.getResultTypes(), ValueRange{near[0], extra[0]},
                         ValueRange{near[1], extra[1]}, op.getOutputs(),
                         /*stacked=*/false, /*stores=*/nullptr));
}

/// Given the whole's out and lse, each part of the keys has its own gradients,
/// and its own term of dq.
SmallVector<Value> generalize(Emitter &e, NeighborhoodBackwardOp op) {
  SmallVector<Value> wrt, outputs = op.getOutputs();
  if (op.getPositionBiasGrad())
    wrt.push_back(op.getPositionBias());
  if (!op.getExtraKey())
    return describe(e, op).buildBackward(op, wrt);

  Value dq = std::exchange(outputs[0], emptyLike(e, outputs[0]));
  SmallVector<Value> extra =
      OnlineBuilder(e, op)
          .withKeys(op.getExtraKey(), op.getExtraValue())
          .buildBackward(op, {emptyLike(e, dq), outputs[3], outputs[4]}, {},
                         {});
  outputs.erase(outputs.begin() + 3, outputs.begin() + 5);
  SmallVector<Value> results =
      describe(e, op).buildBackward(op, outputs, wrt, {});
  results[0] = addUp(e, {results[0], extra[0]}, dq);
  results.insert(results.begin() + 3, {extra[1], extra[2]});
  return results;
}

} // namespace mlir::attn
