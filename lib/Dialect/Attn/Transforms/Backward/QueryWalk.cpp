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
  Expr keyHeads = e.dim(op.getKey(), kHead);
  Expr groupSize = e.dim(op.getQuery(), kHead) / max(keyHeads, 1);
  group = groupSize.toI32();
  byGroup = Divisor(groupSize);
  bool isGrid = !op.getGrid().empty();
  if (isGrid)
    boxes = BoxVisitors(e, op, shapes.queries, shapes.keys);
  queries = Blocks(e, op, kQueries, blockQueries, boxes.getQueries());
  keys = Blocks(e, op, kKeys, blockKeys, boxes.getKeys());
  keyRows =
      isGrid || rowKeys == blockKeys ? keys : Blocks(e, op, kKeys, rowKeys);
  Exprs rows{e.dim(op.getKey(), kBatch), keyHeads, keyRows.getCount()};
  if (op.getTable())
    transposeTable(rows);
  else if (!isGrid && !(op.getVisit().empty() && keys.isRegular()))
    findRanges(rows);
}

/// `visit` need not be monotone, so a range may hold blocks that see nothing.
void Visitors::findRanges(ArrayRef<Expr> rows) {
  lists = allocate(e, Storage::Buffer, {rows[0], rows[1], rows[2], e.index(2)},
                   e.getI32Type());
  e.parallel(rows, [&](ArrayRef<Expr> at) {
    QueryBlock own = keyRows.at(at[0].toI32(), at[1].toI32(), at[2].toI32());
    Expr entries = countBlocks(own) * group;
    Exprs range = e.loop(
        0, entries, {entries, e.i32(0)}, [&](Expr entry, ArrayRef<Expr> soFar) {
          Expr meets = KeyWalk(e, op, blockOf(own, entry, 1, e.i32(0)), rowKeys)
                           .getSight()
                           .meets(own.first, rowKeys);
          return Exprs{select(meets, min(soFar[0], entry), soFar[0]),
                       select(meets, entry + 1, soFar[1])};
        });
    e.write(range[0], lists, {at[0], at[1], at[2], e.index(0)});
    e.write(max(range[1] - range[0], 0), lists,
            {at[0], at[1], at[2], e.index(1)});
  });
}

void Visitors::transposeTable(ArrayRef<Expr> rows) {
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
        e.write(e.i32(1), named, {at[0], at[1], at[2], keys.tile});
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
          e.write(entry, lists, {at[0], at[1], at[2], soFar[0] + 1});
          Expr isNamed =
              e.read(named, {at[0], at[1].toI32() * group + head, row, at[2]});
          return Exprs{soFar[0] + isNamed.toI32()};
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
  } else if (op.getTable()) {
    blocksPerRow = op.getTileShape().queries / visitors.blockQueries;
    numSteps = readList(e.i32(0)) * blocksPerRow;
  } else if (visitors.lists) {
    firstEntry = readList(e.i32(0));
    numSteps = readList(e.i32(1));
    // An empty block reads the range of another.
    if (keys.sequence.exists()) {
      Expr isEmpty = keys.first > keys.last;
      firstEntry = select(isEmpty, visitors.countBlocks(keys) * visitors.group,
                          firstEntry);
      numSteps = select(isEmpty, 0, numSteps);
    }
  } else {
    firstEntry = e.i32(0);
    numSteps = visitors.countBlocks(keys) * visitors.group;
  }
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
  // An empty range starts past the last block.
  if (!op.getTable())
    return visitors.blockOf(keys, firstEntry + step, 1, visitors.e.i32(0));
  Expr taken = numSteps > 0;
  Expr rows = visitors.e.dim(op.getTable(), 2).toI32();
  Expr entry = select(taken, readList(step / blocksPerRow + taken.toI32()),
                      rows * visitors.group);
  QueryBlock block =
      visitors.blockOf(keys, entry, blocksPerRow, step % blocksPerRow);
  block.tableRow = {block.batch, block.head,
                    min(block.first / op.getTileShape().queries, rows - 1)};
  return block;
}

} // namespace mlir::attn
