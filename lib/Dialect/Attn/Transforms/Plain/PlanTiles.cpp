//===- PlanTiles.cpp - attn.plan_tiles as loops ---------------------------===//

#include "Plain.h"
#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

namespace mlir::attn {

static constexpr int64_t kSide = TileShape::kUnit;

/// What a tile holds, each as a byte.
enum Finding : uint8_t { kVisiblePair, kHiddenPair, kNumFindings };

/// A thread takes one key of one tile. Threads only ever store a 1, so they
/// need not agree on who stores it.
static Value survey(Emitter &e, PlanTilesOp op, const Exprs &tiles) {
  Exprs shape = tiles;
  shape.push_back(e.index(kNumFindings));
  Value findings = allocateZeros(e, shape, e.getI8Type());
  shape.pop_back();
  shape.back() = e.dim(op.getKey(), kToken);
  Expr queries = e.dim(op.getQuery(), kToken).toI32();
  e.parallel(shape, [&](ArrayRef<Expr> at) {
    Expr first = at[2].toI32() * kSide, end = min(first + kSide, queries);
    Expr seen = countOver(first, end, [&](Expr query) {
      Exprs pair{at[0].toI32(), at[1].toI32(), query, at[3].toI32()};
      return inlineRegion(e, op.getMask(), pair)[0];
    });
    auto record = [&](Finding finding, Expr holds) {
      e.when(holds, [&] {
        e.write(e.i32(1), findings,
                {at[0], at[1], at[2], at[3] / kSide, e.index(finding)});
      });
    };
    record(kVisiblePair, seen > 0);
    record(kHiddenPair, seen < end - first);
  });
  return findings;
}

LogicalResult decompose(PlanTilesOp op) {
  Emitter e(op);
  Value table = op.getOutputs().front();
  Exprs tiles = e.dims(table);
  tiles.back() = tiles.back() - 1;
  Value findings = survey(e, op, tiles);

  Expr perRow = tiles.back().toI32();
  e.parallel(ArrayRef(tiles).drop_back(), [&](ArrayRef<Expr> at) {
    auto put = [&](Expr column, Expr entry) {
      e.write(entry, table, {at[0], at[1], at[2], column});
    };
    // Every tile is written after the last one named; only a visible one stays.
    Expr count =
        e.loop(0, perRow, e.i32(0), [&](Expr tile, ArrayRef<Expr> soFar) {
          auto has = [&](Finding finding) {
            return e
                .read(findings, {at[0], at[1], at[2], tile, e.index(finding)})
                .toI32();
          };
          put(soFar[0] + 1, tile + (1 - has(kHiddenPair)) * TileShape::kClear);
          return Exprs{soFar[0] + has(kVisiblePair)};
        })[0];
    put(e.i32(0), count);
    e.loop(count, perRow, [&](Expr n) { put(n + 1, e.i32(-1)); });
  });
  return success();
}

} // namespace mlir::attn
