//===- TileEmitter.h - Building tile programs -------------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_TILEEMITTER_H
#define ATTN_CONVERSION_ATTNTOTILE_TILEEMITTER_H

#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Support/Expr.h"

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

/// A tile.map with as many results, of type `shape`, as `body` yields.
inline ValueRange mapAll(Emitter &e, tile::RegsType shape, ValueRange inputs,
                         Corner corner, function_ref<Exprs(Element)> body) {
  Region region;
  Exprs yielded;
  SmallVector<Type> types(2, e.getI32Type());
  types.append(inputs.size(), e.getF32Type());
  {
    OpBuilder::InsertionGuard guard(e);
    Exprs arguments =
        e.all(e.createBlock(&region, {}, types,
                            SmallVector<Location>(types.size(), e.getLoc()))
                  ->getArguments());
    yielded =
        body({arguments[0], arguments[1], ArrayRef(arguments).drop_front(2)});
    tile::YieldOp::create(e, toValues(yielded));
  }
  auto op = tile::MapOp::create(e, SmallVector<Type>(yielded.size(), shape),
                                inputs, corner.row, corner.column);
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
  return tile::ReduceOp::create(e, type.withColumns(columns), combiner, input);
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

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_TILEEMITTER_H
