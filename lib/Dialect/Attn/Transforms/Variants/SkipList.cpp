//===- SkipList.cpp - attn.skip_list as attn.online -----------------------===//
//
// read list -> named tiles -> table -> attn.online -> votes -> written list
//
//===----------------------------------------------------------------------===//

#include "OnlineBuilder.h"
#include "Variants.h"

#include "attn/Support/Generic.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::attn {

static constexpr double kDefaultThreshold = -10;

/// A copy of the one-dimensional tensor `row` with one element replaced.
static Expr insert(Expr element, Expr row, Expr at) {
  Emitter &e = row.getEmitter();
  Value stored = element.to(getElementTypeOrSelf(row.getType()));
  return e(tensor::InsertOp::create(e, stored, row, ValueRange{at.toIndex()}));
}

/// Rewrites each row along the last axis of `rows`, all in parallel. `body`
/// takes a row's three indices and the row.
static Value mapRows(Emitter &e, Value rows,
                     function_ref<Expr(Expr, Expr, Expr, Expr)> body) {
  SmallVector<OpFoldResult> shape = tensor::getMixedSizes(e, e.getLoc(), rows);
  auto forall = scf::ForallOp::create(e, ArrayRef(shape).drop_back(), rows,
                                      /*mapping=*/std::nullopt);
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToStart(forall.getBody());
  SmallVector<Value> at = forall.getInductionVars();
  Value shared = forall.getRegionIterArgs().front();
  OpFoldResult zero = e.getIndexAttr(0), one = e.getIndexAttr(1);
  SmallVector<OpFoldResult> offsets{at[0], at[1], at[2], zero},
      sizes{one, one, one, shape.back()}, strides(4, one);
  auto type = cast<RankedTensorType>(rows.getType());
  Value row =
      tensor::ExtractSliceOp::create(e, type.clone(type.getShape().take_back()),
                                     shared, offsets, sizes, strides);
  row = body(e(at[0]), e(at[1]), e(at[2]), e(row));
  e.setInsertionPointToStart(forall.getTerminator().getBody());
  tensor::ParallelInsertSliceOp::create(e, row, shared, offsets, sizes,
                                        strides);
  return forall.getResult(0);
}

namespace {

class SkipList {
public:
  template <typename Op>
  SkipList(Emitter &e, Op op, Value descending = {}, ValueRange mustKeep = {})
      : online(e, op), e(e), query(op.getQuery()), readList(op.getReadList()),
        descending(descending), mustKeep(mustKeep), causal(op.getCausal()),
        tile(op.getTileShape()), numKeys(e.dim(op.getKey(), kToken)),
        numTiles(ceilDiv(numKeys, tile.keys).toI32()), marks(markTiles()),
        table(buildTable(marks[0])) {
    if (causal)
      online.keysUpTo(e.i32(0));
    online.walk(table, op.getTileAttr());
  }

  SmallVector<Value> buildForward(SkipListOp op) {
    online.vote([&](Expr tileMax, Expr before) {
      Expr threshold = op.getThreshold() ? e.scalar(op.getThreshold())
                                         : e.f32(kDefaultThreshold);
      return !((tileMax - before) * llvm::numbers::log2e <= threshold);
    });
    SmallVector<Value> outputs = op.getOutputs();
    outputs[1] = marks[1];
    SmallVector<Value> results = online.build(outputs);
    results[1] = writeList(results[1], op.getWriteList());
    return results;
  }

  OnlineBuilder online;

private:
  /// An empty tensor with a row of `width` for each query tile.
  Value emptyRows(Expr width, Type element) {
    Exprs q = e.dims(query);
    return allocate(
        e, Storage::Tensor,
        {q[kBatch], q[kHead], ceilDiv(q[kToken], tile.queries), width},
        element);
  }

  Expr isListed(Expr b, Expr h, Expr row, Expr keyTile) {
    if (!readList)
      return e.i1(true);
    auto at = [&](Expr n) { return e.read(readList, {b, h, row, n}).toI32(); };
    Expr pairs = clamp(at(e.i32(0)), 0, numTiles + 1) / 2;
    return e.loop(0, pairs, e.i1(false), [&](Expr n, ArrayRef<Expr> found) {
      Expr from = at(2 * n + 1), to = at(2 * n + 2);
      return Exprs{found[0] || (from <= keyTile && keyTile < to) ||
                   (to < keyTile && keyTile <= from)};
    })[0];
  }

  /// For each tile: whether it is walked, and whether it is kept whatever the
  /// vote.
  ValueRange markTiles() {
    Type i8 = e.getI8Type();
    Indexed walked = Indexed::leading(emptyRows(numTiles, i8));
    Indexed kept = Indexed::leading(emptyRows(numTiles, i8));
    return generic(e, {}, {walked, kept}, [&](ArrayRef<Expr>) {
      Expr row = loopIndex(e, 2), keyTile = loopIndex(e, 3);
      Expr first = keyTile * tile.keys, end = min(first + tile.keys, numKeys);
      Expr walk =
          isListed(loopIndex(e, 0), loopIndex(e, 1), row, keyTile.toI32());
      if (causal)
        walk = walk && first < (row + 1) * tile.queries;
      Expr keep = e.i1(false);
      for (size_t n = 0; n < mustKeep.size(); n += 2)
        keep = keep || max(first, mustKeep[n]) < min(end, mustKeep[n + 1]);
      return Exprs{walk.to(i8), (walk && keep).to(i8)};
    });
  }

  /// +1 or -1.
  Expr direction() {
    if (!descending)
      return e.i32(1);
    return select(e.scalar(descending), e.i32(-1), 1);
  }

  /// The tile that a walk over all of them reaches at `step`.
  Expr tileAt(Expr step, Expr stride) {
    return select(stride > 0, step, numTiles - 1 - step);
  }

  Value buildTable(Value walked) {
    Value empty = emptyRows(numTiles + 1, e.getI32Type());
    return mapRows(e, empty, [&](Expr b, Expr h, Expr r, Expr row) {
      Expr stride = direction();
      // Every tile is written after the last one walked; only a walked one
      // stays.
      Exprs done = e.loop(
          0, numTiles, {row, e.i32(0)}, [&](Expr step, ArrayRef<Expr> x) {
            Expr keyTile = tileAt(step, stride), count = x[1];
            return Exprs{insert(keyTile, x[0], count + 1),
                         count + e.read(walked, {b, h, r, keyTile}).toI32()};
          });
      return insert(done[1], done[0], e.i32(0));
    });
  }

  Value writeList(Value votes, Value list) {
    return mapRows(e, list, [&](Expr b, Expr h, Expr r, Expr row) {
      Expr stride = direction();
      Expr first = e.choose(
          e.read(table, {b, h, r, e.i32(0)}) > 0,
          [&] { return e.read(table, {b, h, r, e.i32(1)}); },
          [&] { return e.i32(-1); });

      // A run starts or ends wherever a tile's fate differs from the last
      // one's. As in the table, a tile where it does not is overwritten.
      Exprs runs = e.loop(
          0, numTiles, {row, e.i32(0)}, [&](Expr step, ArrayRef<Expr> x) {
            Expr keyTile = tileAt(step, stride), count = x[1];
            Expr kept =
                e.read(votes, {b, h, r, keyTile}) != 0 || keyTile == first;
            return Exprs{insert(keyTile, x[0], count + 1),
                         count + (kept.toI32() ^ count % 2)};
          });
      row = insert(tileAt(numTiles, stride), runs[0], runs[1] + 1);
      Expr count = runs[1] + runs[1] % 2;
      row = e.loop(count + 1, numTiles + 2, row, [&](Expr n, ArrayRef<Expr> x) {
        return Exprs{insert(e.i32(-1), x[0], n)};
      })[0];
      return insert(count, row, e.i32(0));
    });
  }

  Emitter &e;
  Value query, readList, descending;
  ValueRange mustKeep;
  bool causal;
  TileShape tile;
  Expr numKeys, numTiles;
  ValueRange marks;
  Value table;
};

} // namespace

SmallVector<Value> generalize(Emitter &e, SkipListOp op) {
  return SkipList(e, op, op.getDescending(), op.getMustKeep()).buildForward(op);
}

SmallVector<Value> generalize(Emitter &e, SkipListBackwardOp op) {
  return SkipList(e, op).online.buildBackward(op);
}

} // namespace mlir::attn
