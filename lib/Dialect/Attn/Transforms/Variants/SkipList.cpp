//===- SkipList.cpp - attn.skip_list as attn.online -----------------------===//
//
// read list -> table -> attn.online -> votes -> written list
//
//===----------------------------------------------------------------------===//

#include "OnlineBuilder.h"
#include "Variants.h"

#include "attn/Support/Generic.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::attn {

static constexpr double kDefaultThreshold = -10;

/// The read list is gone through once for this many tiles.
static constexpr int64_t kBatchTiles = 32;

/// A copy of the one-dimensional tensor `row` with one element replaced.
static Expr insert(Expr element, Expr row, Expr at) {
  Emitter &e = row.getEmitter();
  Value stored = element.to(getElementTypeOrSelf(row.getType()));
  return e(tensor::InsertOp::create(e, stored, row, ValueRange{at.toIndex()}));
}

/// Rewrites each row along the last axis of `arrays`, all in parallel. `body`
/// takes three indices, and that row of each array.
static ValueRange mapRows(Emitter &e, ValueRange arrays,
                          function_ref<Exprs(Expr, Expr, Expr, Exprs)> body) {
  auto shapeOf = [&](Value x) {
    return tensor::getMixedSizes(e, e.getLoc(), x);
  };
  auto shapes = llvm::map_to_vector(arrays, shapeOf);
  auto forall =
      scf::ForallOp::create(e, ArrayRef(shapes[0]).drop_back(), arrays,
                            /*mapping=*/std::nullopt);
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointToStart(forall.getBody());
  SmallVector<Value> at = forall.getInductionVars();
  OpFoldResult zero = e.getIndexAttr(0), one = e.getIndexAttr(1);
  SmallVector<OpFoldResult> offsets{at[0], at[1], at[2], zero}, strides(4, one);
  Exprs rows;
  for (auto [shared, sizes] : llvm::zip(forall.getRegionIterArgs(), shapes)) {
    sizes = {one, one, one, sizes.back()};
    auto type = cast<RankedTensorType>(shared.getType());
    rows.push_back(e(tensor::ExtractSliceOp::create(
        e, type.clone(type.getShape().take_back()), shared, offsets, sizes,
        strides)));
  }
  rows = body(e(at[0]), e(at[1]), e(at[2]), rows);
  e.setInsertionPointToStart(forall.getTerminator().getBody());
  for (auto [row, shared, sizes] :
       llvm::zip(rows, forall.getRegionIterArgs(), shapes))
    tensor::ParallelInsertSliceOp::create(e, row, shared, offsets, sizes,
                                          strides);
  return forall.getResults();
}

namespace {

class SkipList {
public:
  template <typename Op>
  SkipList(Emitter &e, Op op, Value descending = {}, ValueRange mustKeep = {})
      : online(e, op), e(e), query(op.getQuery()), readList(op.getReadList()),
        descending(descending), mustKeep(mustKeep), causal(op.getCausal()),
        tile(op.getTileShape()), numKeys(e.dim(op.getKey(), kToken)),
        numTiles(ceilDiv(numKeys, tile.keys).toI32()) {
    buildTable(/*withVotes=*/isa<SkipListOp>(op));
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
    outputs[1] = votes;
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

  /// An i64 with a bit for each tile of a batch, from `first` on: whether the
  /// row's list names it.
  Expr findListed(Expr b, Expr h, Expr row, Expr first) {
    if (!readList)
      return e.i64(-1);
    Type i64 = e.getI64Type();
    auto at = [&](Expr n) { return e.read(readList, {b, h, row, n}).toI32(); };
    auto below = [&](Expr keyTile) {
      return (1 << clamp(keyTile - first.to(i64), 0, kBatchTiles)) - 1;
    };
    Expr pairs = clamp(at(e.i32(0)), 0, numTiles + 1) / 2;
    return e.loop(0, pairs, e.i64(0), [&](Expr n, ArrayRef<Expr> listed) {
      // A run holds `from` and not `to`, whichever is the larger.
      Expr from = at(2 * n + 1).to(i64), to = at(2 * n + 2).to(i64);
      Expr falls = (to < from).unsignedTo(i64);
      return Exprs{listed[0] || (below(from + falls) ^ below(to + falls))};
    })[0];
  }

  Expr isKept(Expr keyTile) {
    Expr first = keyTile.toIndex() * tile.keys,
         end = min(first + tile.keys, numKeys);
    Expr keep = e.i1(false);
    for (size_t n = 0; n < mustKeep.size(); n += 2)
      keep = keep || max(first, mustKeep[n]) < min(end, mustKeep[n + 1]);
    return keep;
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

  /// Adds the tiles that a batch of steps walks to `state`: their count, the
  /// table's row, and any row of votes.
  Exprs addBatch(Expr b, Expr h, Expr r, Expr stride, Expr begin,
                 ArrayRef<Expr> state) {
    Expr end = min(begin + kBatchTiles, numTiles);
    Expr lowest = min(tileAt(begin, stride), tileAt(end - 1, stride));
    Expr listed = findListed(b, h, r, lowest);
    return e.loop(begin, end, state, [&](Expr step, ArrayRef<Expr> x) {
      Expr keyTile = tileAt(step, stride), count = x[0];
      Expr walks = (listed.toI32() >> (keyTile - lowest) && 1) != 0;
      if (causal)
        walks = walks && keyTile.toIndex() * tile.keys < (r + 1) * tile.queries;
      // Every tile is written after the last one walked; only a walked one
      // stays.
      Exprs next{count + walks.toI32(), insert(keyTile, x[1], count + 1)};
      if (x.size() > next.size())
        next.push_back(insert(walks && isKept(keyTile), x[2], keyTile));
      return next;
    });
  }

  void buildTable(bool withVotes) {
    SmallVector<Value> empty{emptyRows(numTiles + 1, e.getI32Type())};
    if (withVotes)
      empty.push_back(emptyRows(numTiles, e.getI8Type()));
    ValueRange built =
        mapRows(e, empty, [&](Expr b, Expr h, Expr r, Exprs rows) {
          Expr stride = direction();
          rows.insert(rows.begin(), e.i32(0));
          Exprs done =
              e.loop(0, ceilDiv(numTiles, kBatchTiles), rows,
                     [&](Expr n, ArrayRef<Expr> state) {
                       return addBatch(b, h, r, stride, n * kBatchTiles, state);
                     });
          done[1] = insert(done[0], done[1], e.i32(0));
          return Exprs(llvm::drop_begin(done));
        });
    table = built.front();
    votes = withVotes ? built.back() : Value();
  }

  Value writeList(Value voted, Value list) {
    return mapRows(e, list, [&](Expr b, Expr h, Expr r, Exprs rows) {
      Expr row = rows[0];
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
                e.read(voted, {b, h, r, keyTile}) != 0 || keyTile == first;
            return Exprs{insert(keyTile, x[0], count + 1),
                         count + (kept.toI32() ^ count % 2)};
          });
      row = insert(tileAt(numTiles, stride), runs[0], runs[1] + 1);
      Expr count = runs[1] + runs[1] % 2;
      row = e.loop(count + 1, numTiles + 2, row, [&](Expr n, ArrayRef<Expr> x) {
        return Exprs{insert(e.i32(-1), x[0], n)};
      })[0];
      return Exprs{insert(count, row, e.i32(0))};
    })[0];
  }

  Emitter &e;
  Value query, readList, descending;
  ValueRange mustKeep;
  bool causal;
  TileShape tile;
  Expr numKeys, numTiles;
  /// A vote starts as whether its tile is kept whatever the scores.
  Value table, votes;
};

} // namespace

SmallVector<Value> generalize(Emitter &e, SkipListOp op) {
  return SkipList(e, op, op.getDescending(), op.getMustKeep()).buildForward(op);
}

SmallVector<Value> generalize(Emitter &e, SkipListBackwardOp op) {
  return SkipList(e, op).online.buildBackward(op);
}

} // namespace mlir::attn
