//===- Taps.cpp - Describing a variant of attn.gather ---------------------===//

#include "Taps.h"

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::attn {

template <typename Op>
static Op describe(Emitter &e, Op op, Operation *source, TapsOf tapsOf) {
  op->setDiscardableAttrs(source->getDiscardableAttrDictionary());
  SmallVector<Type> types(4, e.getI32Type());
  for (Value array : op.getSamples()) {
    ArrayRef<int64_t> shape = cast<ShapedType>(array.getType()).getShape();
    types.append(shape.size() == 4 ? 1 : shape.back(), e.getF32Type());
  }
  fillRegion(e, op.getTaps(), types, [&](ArrayRef<Expr> x) {
    Exprs yielded;
    for (Tap tap : tapsOf({x[0], x[1], x[2], x[3], x.drop_front(4)}))
      yielded.append({tap.row, tap.weight});
    return yielded;
  });
  return op;
}

Value gather(Emitter &e, Operation *source, Value values, ValueRange samples,
             Value out, TapsOf tapsOf) {
  auto op = GatherOp::create(e, out.getType(), values, samples, out);
  return describe(e, op, source, tapsOf).getResult(0);
}

SmallVector<Value> gatherBackward(Emitter &e, Operation *source, Value values,
                                  ValueRange samples, Value outGrad,
                                  bool deterministic, ValueRange gradients,
                                  TapsOf tapsOf) {
  auto op = GatherBackwardOp::create(e, gradients.getTypes(), values, samples,
                                     outGrad, deterministic, gradients);
  return describe(e, op, source, tapsOf).getResults();
}

Value asPairs(Emitter &e, Value array) {
  auto type = cast<RankedTensorType>(array.getType());
  SmallVector<int64_t> shape(type.getShape());
  shape.back() = 2;
  return e.createOrFold<tensor::CastOp>(type.clone(shape), array);
}

Expr cellAt(Expr position, Expr size) {
  return min(clamp(position, 0, kMaxLength).toI32(), size - 1);
}

} // namespace mlir::attn
