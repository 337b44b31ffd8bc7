//===- QueryWalk.cpp - The queries that visit a block of keys -------------===//

#include "attn/Dialect/Attn/Transforms/Backward/QueryWalk.h"

#include "attn/Support/Generic.h"

namespace mlir::attn {

/// Finding a range costs a step for each block of queries, so small blocks of
/// keys share one.
static constexpr int64_t kFewestKeys = 64;

Visitors::Visitors(Emitter &e, OnlineBackwardOp op, int64_t blockQueries,
                   int64_t blockKeys, const BoxShapes &shapes)
    : e(e), op(op), blockQueries(blockQueries),
      rowKeys(op.getTable()
                  ? op.getTileShape().keys
                  : blockKeys * llvm::divideCeilSigned(kFewestKeys, blockKeys)),
      numQueries(e.dim(op.getQuery(), kToken).toI32()) {
  Expr groupSize = getGroupSize(e, op.getQuery(), op.getKey());
  group = groupSize.toI32();
  byGroup = Divisor(groupSize);
  bool isGrid = !op.getGrid().empty();
  if (isGrid)
    boxes = BoxVisitors(e, op, shapes.queries, shapes.keys);
  queries = Blocks(e, op, kQueries, blockQueries, boxes.getQueries());
  keys = Blocks(e, op, kKeys, blockKeys, boxes.getKeys());
  keyRows =
      isGrid || rowKeys == blockKeys ? keys : Blocks(e, op, kKeys, rowKeys);
}

void Visitors::list(Wanted wanted) {
  Exprs rows{e.dim(op.getKey(), kBatch), e.dim(op.getKey(), kHead),
             keyRows.getCount()};
  if (op.getTable())
    transposeTable(rows);
  else if (op.getGrid().empty() && !(op.getVisit().empty() && keys.isRegular()))
    findRanges(rows, wanted);
}

/// `visit` need not be monotone, so a range may hold blocks that see nothing.
void Visitors::findRanges(ArrayRef<Expr> rows, Wanted wanted) {
  lists = allocate(e, Storage::Buffer, {rows[0], rows[1], rows[2], e.index(2)},
                   e.getI32Type());
  e.parallel(rows, [&](ArrayRef<Expr> at) {
    QueryBlock own = keyRows.at(at[0].toI32(), at[1].toI32(), at[2].toI32());
    Expr entries = countBlocks(own) * group;
    Exprs range = e.loop(
        0, entries, {entries, e.i32(0)}, [&](Expr entry, ArrayRef<Expr> soFar) {
          QueryBlock block = blockOf(own, entry, 1, e.i32(0));
          Expr meets = KeyWalk(e, op, block, rowKeys)
                           .getSight()
                           .meets(own.first, rowKeys);
          if (wanted)
            meets = meets && wanted(block, own.first, rowKeys);
          return Exprs{select(meets, min(soFar[0], entry), soFar[0]),
                       select(meets, entry + 1, soFar[1])};
        });
    e.write(range[0], lists, {at[0], at[1], at[2], e.index(0)});
    e.write(max(range[1] - range[0], 0), lists,
            {at[0], at[1], at[2], e.index(1)});
  });
}

void Visitors::transposeTable(ArrayRef<Expr> rows) {
  // 1 for a tile that is named, and 3 if it is marked as well.
  Exprs shape = e.dims(op.getTable());
  shape.back() = rows[2];
  Value named = allocateZeros(e, shape, e.getI8Type());
  e.parallel(ArrayRef(shape).drop_back(), [&](ArrayRef<Expr> at) {
    Expr first = at[2].toI32() * op.getTileShape().queries;
    KeyWalk walk(e, op, {at[0].toI32(), at[1].toI32(), first, first, Exprs(at)},
                 rowKeys);
    e.loop(0, walk.getNumSteps(), [&](Expr step) {
      KeyBlock keys = walk.at(step);
      e.when(keys.isInRange, [&] {
        e.write(marksTiles(op) ? select(keys.isMarked, e.i32(3), 1) : e.i32(1),
                named, {at[0], at[1], at[2], keys.tile});
      });
    });
  });

  Expr entries = shape[2].toI32() * group;
  lists = allocate(e, Storage::Buffer, {rows[0], rows[1], rows[2], entries + 1},
                   e.getI32Type());
  e.parallel(rows, [&](ArrayRef<Expr> at) {
    // Every entry is written after the last one named; only a named one stays.
    Expr count =
        e.loop(0, entries, e.i32(0), [&](Expr entry, ArrayRef<Expr> soFar) {
          auto [row, head] = byGroup.divide(entry);
          Expr bits =
              e.read(named, {at[0], at[1].toI32() * group + head, row, at[2]})
                  .toI32();
          e.write(entry + (bits >> 1) * TileShape::kClear, lists,
                  {at[0], at[1], at[2], soFar[0] + 1});
          return Exprs{soFar[0] + (bits && 1)};
        })[0];
    e.write(count, lists, {at[0], at[1], at[2], e.index(0)});
  });
}

Expr Visitors::countBlocks(const QueryBlock &own) const {
  const Sequence &sequence = own.sequence;
  return ceilDiv(sequence.exists()
                     ? sequence.ends[kQueries] - sequence.starts[kQueries]
                     : numQueries,
                 blockQueries);
}

QueryBlock Visitors::blockOf(const QueryBlock &own, Expr entry,
                             int64_t blocksPerRow, Expr part) const {
  auto [row, head] = byGroup.divide(entry);
  Expr first = (row * blocksPerRow + part) * blockQueries, end = numQueries;
  if (own.sequence.exists()) {
    first = first + own.sequence.starts[kQueries];
    end = own.sequence.ends[kQueries];
  }
  return {own.batch,   own.head * group + head,
          first,       min(first + blockQueries, end) - 1,
          {},          {},
          own.sequence};
}

QueryWalk::QueryWalk(const Visitors &visitors, QueryBlock owner)
    : visitors(visitors), keys(std::move(owner)), op(visitors.op) {
  Emitter &e = visitors.e;
  if (keys.box.exists()) {
    range = visitors.boxes.find(keys.box);
    numSteps = range.odometer.getCount() * visitors.group;
    return;
  }
  if (op.getTable()) {
    blocksPerRow = op.getTileShape().queries / visitors.blockQueries;
    numSteps = readList(e.i32(0)) * blocksPerRow;
    return;
  }
  Expr end = visitors.countBlocks(keys) * visitors.group;
  Expr first = visitors.lists ? readList(e.i32(0)) : e.i32(0);
  Expr count = visitors.lists ? readList(e.i32(1)) : end;
  // An empty block reads the range of another.
  if (visitors.lists && keys.sequence.exists())
    count = select(keys.first > keys.last, 0, count);
  bool isShared = keys.share.exists();
  Expr share = isShared ? keys.share : e.i32(0);
  stride = isShared ? keys.shares : e.i32(1);
  numSteps = ceilDiv(max(count - share, 0), stride);
  // A group's queries do not fit in the cache. But causal ranges all have the
  // same end, so blocks that start there meet the same ones at the same time.
  Expr goesDown = visitors.group > 1;
  firstEntry = select(goesDown, first + count - 1 - share, first + share);
  firstEntry = select(numSteps > 0, firstEntry, end);
  stride = select(goesDown, 0 - stride, stride);
}

Expr QueryWalk::readList(Expr column) const {
  return visitors.e.read(
      visitors.lists,
      {keys.batch, keys.head, visitors.keyRows.numberOf(keys), column});
}

QueryBlock QueryWalk::at(Expr step) {
  if (keys.box.exists()) {
    auto [box, head] = visitors.byGroup.divide(step);
    return QueryBlock::ofBox(keys.batch, keys.head * visitors.group + head,
                             visitors.boxes.at(range, box));
  }
  if (!op.getTable()) {
    // Packed sequences have no shares, and on sm_89 no register for the stride.
    Expr distance = keys.sequence.exists()
                        ? select(visitors.group > 1, 0 - step, step)
                        : step * stride;
    return visitors.blockOf(keys, firstEntry + distance, 1, visitors.e.i32(0));
  }
  Expr taken = numSteps > 0;
  Expr rows = visitors.e.dim(op.getTable(), 2).toI32();
  Expr entry = select(taken, readList(step / blocksPerRow + taken.toI32()),
                      rows * visitors.group);
  QueryBlock block = visitors.blockOf(
      keys, marksTiles(op) ? entry && ~TileShape::kClear : entry, blocksPerRow,
      step % blocksPerRow);
  if (marksTiles(op))
    block.isMarked = entry >= TileShape::kClear;
  block.tableRow = {block.batch, block.head,
                    min(block.first / op.getTileShape().queries, rows - 1)};
  return block;
}

} // namespace mlir::attn
