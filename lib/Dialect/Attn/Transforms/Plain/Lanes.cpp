//===- Lanes.cpp - Scratch buffers, by lane -------------------------------===//

#include "Plain.h"

#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn {

Value Lanes::scratch(ArrayRef<int64_t> shape, Type element) {
  return memref::AllocaOp::create(
      e, MemRefType::get(shape, element ? element : e.getF32Type()),
      e.getI64IntegerAttr(lanes > 1 ? 64 : 16));
}

Value Lanes::channelScratch(Value tokens) {
  int64_t channels = getHeadSize(tokens);
  if (ShapedType::isStatic(channels))
    return scratch({channels, lanes});
  return leadingRows(scratch({widestHead, lanes}), e.dim(tokens, kChannel));
}

Value Lanes::leadingRows(Value buffer, Expr count) {
  OpFoldResult zero = e.getIndexAttr(0), one = e.getIndexAttr(1);
  return memref::SubViewOp::create(
      e, buffer, ArrayRef{zero, zero},
      ArrayRef<OpFoldResult>{Value(count), e.getIndexAttr(lanes)},
      ArrayRef{one, one});
}

void Lanes::perLane(ArrayRef<Value> inputs, Value output,
                    function_ref<Expr(ArrayRef<Expr>)> body) {
  generic(e, llvm::map_to_vector(inputs, Indexed::leading),
          Indexed::leading(output),
          [&](ArrayRef<Expr> x) { return Exprs{body(x)}; });
}

void Lanes::fill(Value buffer, double value) {
  linalg::FillOp::create(e, Value(e.f32(value)), buffer);
}

Lanes::OtherRows Lanes::readRows(Value tokens, Expr batch, Expr head,
                                 Expr first, const Box &box) {
  // A box's tokens are found once, and not for each channel.
  Value found;
  if (box.exists())
    found = tabulate(
        e, scratch(llvm::product_of(box.getSides()), e.getI32Type()),
        [&](ArrayRef<Expr> row) { return box.tokenOf(row[0].toI32()); });
  return [=, &e = e](Expr row, Expr channel) {
    Expr token = found ? e.read(found, row) : first.toIndex() + row;
    return e.read(tokens, {batch, head, token, channel}).toF32();
  };
}

void Lanes::multiply(Value own, Others others, Value products) {
  fill(products, 0);
  generic(e, {{own, {1, 2}}}, {{products, {0, 2}}}, [&](ArrayRef<Expr> x) {
    Expr row = loopIndex(e, 0);
    return Exprs{x[1] + x[0] * others(row, loopIndex(e, 1))};
  });
}

void Lanes::accumulate(Value weights, Others others, Value partial, Value sums,
                       Value decay) {
  e.loop(0, e.dim(sums, 0), [&](Expr channel) {
    fill(partial, 0);
    generic(e, Indexed::leading(weights), {{partial, {1}}},
            [&](ArrayRef<Expr> x) {
              return Exprs{x[1] + x[0] * others(loopIndex(e, 0), channel)};
            });
    e.loop(0, e.index(lanes), [&](Expr lane) {
      Expr kept = e.read(sums, {channel, lane});
      if (decay)
        kept = kept * e.read(decay, lane);
      e.write(kept + e.read(partial, lane), sums, {channel, lane});
    });
  });
}

} // namespace mlir::attn
