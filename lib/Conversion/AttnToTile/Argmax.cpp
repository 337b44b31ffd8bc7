//===- Argmax.cpp - The tile program of an argmax -------------------------===//

#include "QueryProgram.h"

namespace mlir::attn {
namespace {

class Argmax : QueryProgram {
public:
  Argmax(Emitter &e, const Operands &operands, const QueryItem &item)
      : QueryProgram(e, operands, item), op(cast<OnlineOp>(operands.op)) {}

  void emit() {
    Value q = loadQueries(operands.q);
    ValueRange none = mapAll(e, rowsOf(1), {}, {}, [&](Element) {
      return Exprs{e.f32(-INFINITY), e.i32(-1)};
    });
    Value winners = forEachKeyBlock(e.all(none), [&](const KeyBlock &keys,
                                                     const Exprs &best) {
      ValueRange found = search(q, keys, best[0]);
      return e.all(mapAll(e, rowsOf(1), {found[0], found[1], best[0], best[1]},
                          {}, [](Element x) {
                            auto [score, key] =
                                better({x[0], x[1]}, {x[2], x[3]});
                            return Exprs{score, key};
                          }));
    })[1];
    copyRows(winners);
    if (op.getIndex())
      forEachQuery(winners, [&](Element x) {
        e.write(x[0], op.getIndex(), {queries.batch, queries.head, x.row});
      });
  }

private:
  ValueRange search(Value q, const KeyBlock &keys, Value floor) {
    Value products = hidePairs(
        dotRows(e, rowsOf(schedule.keys), q, loadKeys(operands.k, keys)), keys);
    auto found = tile::ArgmaxOp::create(
        e, floor.getType(), rowsOf(1).withElement(e.getI32Type()), products,
        floor, queries.first, keys.first);
    fillBody(e, found.getValue(), products.getType(),
             [&](Element x) { return Exprs{scoreOf(keys, x)}; });
    if (!op.getBound().empty())
      fillBody(e, found.getBound(), products.getType(), [&](Element x) {
        return inlineRegion(
            e, op.getBound(),
            {x[0] * scale.scale, queries.batch, queries.head, x.row, x.column});
      });
    if (!op.getCeiling().empty())
      fillBody(e, found.getCeiling(), products.getType(),
               [&](Element x) { return ceilingOf(x); });
    return found.getResults();
  }

  /// Under a negative scale, the largest product is not the largest scaled one.
  Exprs ceilingOf(Element largest) {
    Expr scaled = largest[0] * scale.scale;
    return inlineRegion(
        e, op.getCeiling(),
        {select(scale.scale >= 0 && scaled == scaled, scaled, INFINITY),
         queries.batch, queries.head, largest.row, largest.column,
         largest.column + (schedule.keys - 1)});
  }

  /// The rows pass as integers, so that even a NaN keeps its bits, and a few
  /// channels at a time.
  void copyRows(Value winners) {
    constexpr int64_t kChannels = 32;
    Value v = op.getValue();
    e.loop(0, e.i32(channelsOf(v, kChannels) / kChannels), [&](Expr part) {
      Expr first = part * kChannels;
      Value bits = mapAll(
          e, rowsOf(kChannels), winners, {nullptr, first}, [&](Element x) {
            auto read = [&] {
              return e.read(v, {queries.batch, keyHead, x[0], x.column})
                  .as(e.getI16Type())
                  .unsignedTo(e.getI32Type());
            };
            return Exprs{e.choose(x[0] >= 0 && x.column < getHeadSize(v), read,
                                  [&] { return e.i32(0); })};
          })[0];
      tile::StoreOp::create(
          e, convert(e, bits, element), operands.out,
          ValueRange{queries.batch, queries.head, queries.first, first},
          /*count=*/Value(), /*through=*/Value());
    });
  }

  OnlineOp op;
};

} // namespace

void emitArgmax(Emitter &e, const Operands &operands, const QueryItem &item) {
  Argmax(e, operands, item).emit();
}

} // namespace mlir::attn
