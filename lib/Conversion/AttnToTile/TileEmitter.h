//===- TileEmitter.h - Building tile programs -------------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_TILEEMITTER_H
#define ATTN_CONVERSION_ATTNTOTILE_TILEEMITTER_H

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Support/Expr.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

/// One element of a tile.map: its place, and its value in each input.
struct Element {
  Expr operator[](size_t input) const { return inputs[input]; }

  Expr row, column;
  ArrayRef<Expr> inputs;
};

/// The row and column of a tile's first element; either may be null, for 0.
struct Corner {
  Value row, column;
};

/// Writes `region` as the body of a map of `inputs`. Returns what it yields.
inline Exprs fillBody(Emitter &e, Region &region, TypeRange inputs,
                      function_ref<Exprs(Element)> body) {
  OpBuilder::InsertionGuard guard(e);
  SmallVector<Type> types = tile::getBodyTypes(e.getContext(), inputs);
  Exprs arguments =
      e.all(e.createBlock(&region, {}, types,
                          SmallVector<Location>(types.size(), e.getLoc()))
                ->getArguments());
  Exprs yielded =
      body({arguments[0], arguments[1], ArrayRef(arguments).drop_front(2)});
  tile::YieldOp::create(e, toValues(yielded));
  return yielded;
}

/// A tile.map with as many results, shaped like `shape`, as `body` yields.
inline ValueRange mapAll(Emitter &e, tile::RegsType shape, ValueRange inputs,
                         Corner corner, function_ref<Exprs(Element)> body) {
  Region region;
  Exprs yielded = fillBody(e, region, inputs.getTypes(), body);
  auto types = llvm::map_to_vector(
      yielded, [&](Expr x) -> Type { return shape.withElement(x.getType()); });
  auto op = tile::MapOp::create(e, types, inputs, corner.row, corner.column);
  op.getRegion().takeBody(region);
  return op.getResults();
}

/// A tile.map with one result, shaped like the first input.
inline Value map(Emitter &e, ValueRange inputs, Corner corner,
                 function_ref<Expr(Element)> body) {
  return mapAll(e, cast<tile::RegsType>(inputs.front().getType()), inputs,
                corner, [&](Element x) { return Exprs{body(x)}; })
      .front();
}

inline Value map(Emitter &e, ValueRange inputs,
                 function_ref<Expr(Element)> body) {
  return map(e, inputs, {}, body);
}

/// A tile.map that is run for what it writes.
inline void forEach(Emitter &e, ValueRange inputs, Corner corner,
                    function_ref<void(Element)> body) {
  mapAll(e, {}, inputs, corner, [&](Element x) {
    body(x);
    return Exprs{};
  });
}

inline Value reduce(Emitter &e, tile::Combiner combiner, Value input,
                    int64_t columns) {
  auto type = cast<tile::RegsType>(input.getType());
  return tile::ReduceOp::create(e, type.withColumns(columns), combiner, input,
                                /*through=*/Value());
}

inline Value adjustRows(Emitter &e, tile::Combiner combiner, Value input,
                        Value amounts) {
  return tile::AdjustRowsOp::create(e, input.getType(), combiner, input,
                                    amounts);
}

inline Value convert(Emitter &e, Value input, Type element) {
  auto type = cast<tile::RegsType>(input.getType());
  return tile::ConvertOp::create(e, type.withElement(element), input);
}

/// A product steps through its inner axis by this much.
inline constexpr int64_t kChannelStep = 16;

/// The rows of one warpgroup's product, and the columns of a panel.
inline constexpr int64_t kGroupSide = 64;

/// The width at which a sum needs no exchange between threads.
inline constexpr int64_t kPartialSums = 8;

inline int64_t channelsOf(Value tokens, int64_t step = kChannelStep) {
  return llvm::divideCeilSigned(getHeadSize(tokens), step) * step;
}

/// The dot product of each row of `a` with each of `b`. See `tile.matmul` for
/// `held`.
inline Value dotRows(Emitter &e, tile::RegsType result, Value a, Value b,
                     int64_t held = 0) {
  return tile::MatmulOp::create(e, result, a, b, /*accumulator=*/Value(),
                                /*transpose_a=*/false, /*transpose_b=*/true,
                                held);
}

inline Expr multiplyAdd(Emitter &e, Value a, Value b, Value sums) {
  return e(tile::MatmulOp::create(e, sums.getType(), a, b, sums));
}

inline Value share(Emitter &e, Value tile) {
  return tile::ShareOp::create(
      e, tile::getSharedType(cast<tile::RegsType>(tile.getType())), tile,
      /*through=*/Value());
}

/// A product takes its first operand from registers only if rows are split.
inline Value asOperand(Emitter &e, Value tile) {
  return cast<tile::RegsType>(tile.getType()).getSplit() == tile::Split::Rows
             ? tile
             : share(e, tile);
}

inline Value scaleBy(Emitter &e, Value input, Expr factor) {
  return map(e, input, [&](Element x) { return x[0] * factor; });
}

inline Value changeIf(Expr condition, Value tile,
                      function_ref<Value()> changed) {
  return condition.getEmitter().choose(condition, changed,
                                       [&] { return tile; });
}

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_TILEEMITTER_H
