//===- KeyWalk.cpp - The keys that a block of queries visits --------------===//

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

#include <cmath>

namespace mlir::attn {

KeyWalk::KeyWalk(Emitter &e, OnlineOpInterface op, QueryBlock block,
                 int64_t blockKeys, ArrayRef<int64_t> sides)
    : e(e), op(op), queries(std::move(block)), blockKeys(blockKeys),
      blocksPerTile(op.getTileShape().keys / blockKeys),
      numKeys(e.dim(op.getKey(), kToken).toI32()),
      // Past the end even of an empty tensor, which hardware sees as one row.
      nowhere(numKeys + 1) {
  if (queries.box.exists()) {
    boxes = BoxWalk(op, queries.box, sides);
    numKeys = e.i32(blockKeys);
    numSteps = boxes.getNumSteps();
    return;
  }
  auto forward = dyn_cast<OnlineOp>(*op);
  bool isAddressed = forward && !forward.getAddress().empty();
  if (isAddressed) {
    numKeys = e(forward.getKeys()).toI32();
    paged = forward.getPaged();
    if (!paged) {
      storage = locate(e.i32(0), numKeys);
      numKeys = storage->count;
    }
  }
  if (queries.sequence.exists())
    lookInSequence();
  else
    sight = look(op, {queries.batch, queries.head, queries.first, queries.last},
                 numKeys);
  if (isAddressed) {
    // Blocks start at whole runs; `&&` on integers is a bitwise and.
    sight.begin =
        select(sight.begin < sight.end, sight.begin && -kRunKeys, sight.begin);
    nowhere = ceilDiv(numKeys, kRunKeys) * kRunKeys;
  }
  if (op.getTable()) {
    Expr capacity = e.dim(op.getTable(), 3).toI32() - 1;
    numSteps = clamp(readTable(e.i32(0)), 0, capacity) * blocksPerTile;
    return;
  }
  numSteps = ceilDiv(sight.end - sight.begin, blockKeys);
  if (op.getArgmax()) {
    Expr position =
        queries.last + numKeys - e.dim(op.getQuery(), kToken).toI32();
    diagonal = clamp(position - sight.begin, 0, sight.end - sight.begin - 1) /
               blockKeys;
  }
  begin = select(numSteps > 0, sight.begin, nowhere);
}

void KeyWalk::lookInSequence() {
  const Sequence &own = queries.sequence;
  Expr start = own.starts[kKeys];
  Expr sees = isBelow(own.number, countSequences(e, op).toI32()) &&
              queries.first <= queries.last;
  Expr length = select(sees, own.ends[kKeys] - start, 0);
  sight = look(op,
               {own.number, queries.head, queries.first - own.starts[kQueries],
                queries.last - own.starts[kQueries]},
               length);
  for (Expr *bound :
       {&sight.begin, &sight.end, &sight.clearBegin, &sight.clearEnd})
    *bound = *bound + start;
  nowhere = numKeys = start + length;
  storage = {queries.batch, e.i32(0), numKeys};
}

KeyRun KeyWalk::locate(Expr key, Expr most) {
  auto forward = cast<OnlineOp>(*op);
  Exprs at = inlineRegion(e, forward.getAddress(), {queries.batch, key});
  Expr rows = e.dim(op.getKey(), kToken).toI32();
  // Keys that lie next to each other are copied 16 bytes at a time.
  Expr row = forward.getTransposedV() ? at[1] && -8 : at[1];
  Expr inside =
      isBelow(at[0], e.dim(op.getKey(), kBatch).toI32()) && isBelow(row, rows);
  return {select(inside, at[0], 0), select(inside, row, 0),
          select(inside, max(min(at[2], min(most, rows - row)), 0), 0)};
}

SmallVector<KeyRun, 1> KeyWalk::runsFrom(Expr first) {
  SmallVector<KeyRun, 1> runs;
  if (storage)
    runs.push_back({storage->batch, storage->row + first, numKeys - first});
  for (int64_t n = 0; paged && n < blockKeys; n += kRunKeys)
    runs.push_back(locate(first + n, min(numKeys - first - n, kRunKeys)));
  return runs;
}

Expr KeyWalk::getLastOf(const KeyBlock &block) const {
  if (paged)
    return block.first + (blockKeys - kRunKeys - 1) + block.runs.back().count;
  return min(block.first + blockKeys, numKeys) - 1;
}

Expr KeyWalk::isReal(const KeyBlock &block, Expr key) const {
  if (!paged)
    return key < numKeys && block.box.isReal(key);
  Expr real = e.i1(false), first = block.first;
  for (const KeyRun &run : block.runs) {
    real = real || isBelow(key - first, run.count);
    first = first + kRunKeys;
  }
  return real;
}

Expr KeyWalk::isRagged(const KeyBlock &block) const {
  if (block.box.exists())
    return block.box.isRagged();
  if (!paged)
    return block.first + blockKeys > numKeys;
  Expr ragged = e.i1(false);
  for (const KeyRun &run : block.runs)
    ragged = ragged || run.count < kRunKeys;
  return ragged;
}

Expr KeyWalk::readTable(Expr column) {
  Exprs at = queries.tableRow;
  at.push_back(column);
  return e.read(op.getTable(), at);
}

KeyBlock KeyWalk::at(Expr step) {
  if (queries.box.exists())
    return {e.i32(0), {}, {}, {}, boxes.at(step)};
  // The best keys are mostly near, and once they are known, bounds rule out the
  // rest. So argmax walks down from the diagonal, and then up.
  if (diagonal.exists())
    step = select(step <= diagonal, diagonal - step, step);
  if (!op.getTable()) {
    Expr first = begin + step * blockKeys;
    return {first, {}, {}, {}, {}, runsFrom(first)};
  }
  int64_t tileKeys = op.getTileShape().keys;
  // The one step of an empty walk reads the count, and no tile is in range.
  Expr taken = numSteps > 0, part = step % blocksPerTile;
  Expr tile = readTable(step / blocksPerTile + taken.toI32());
  Expr isMarked;
  if (marksTiles(op)) {
    isMarked = tile >= TileShape::kClear;
    tile = tile && ~TileShape::kClear;
  }
  Expr real = isBelow(tile, select(taken, ceilDiv(numKeys, tileKeys), 0));
  return {select(real, tile * tileKeys + part * blockKeys, nowhere),
          tile,
          real,
          part == blocksPerTile - 1,
          {},
          {},
          isMarked};
}

Expr KeyWalk::needsMask(const KeyBlock &block, size_t part) const {
  if (block.isMarked.exists())
    return !block.isMarked || isRagged(block);
  return block.box.exists() ? boxes.isOnEdge(part, block.box)
                            : sight.isOnEdge(block.first, blockKeys);
}

Expr KeyWalk::needsMask(const KeyBlock &block) const {
  // The clear range ends with the last key, but may start before the first.
  Expr needs = paged ? isRagged(block) : e.i1(false);
  for (const Span &span : block.box.axes)
    needs = needs || span.first < 0;
  for (size_t part : llvm::seq(getNumMasks()))
    needs = needs || needsMask(block, part);
  return needs;
}

Expr KeyWalk::score(Expr scaledProduct, const Pair &pair) {
  if (op.getScore().empty())
    return scaledProduct;
  return inlineRegion(e, op.getScore(), pair.getArguments(scaledProduct))[0];
}

Expr KeyWalk::isVisible(const Pair &pair, size_t part) {
  if (op.getMask().empty())
    return e.i1(true);
  if (!queries.box.exists())
    return inlineRegion(e, op.getMask(), pair.getArguments())[0];
  return inlineRegion(e, op.getMask(),
                      {e.i32(static_cast<int64_t>(part)),
                       queries.box.axes[part].length, pair.queryPlace[part],
                       pair.keyPlace[part]})[0];
}

Expr KeyWalk::isVisible(const Pair &pair) {
  Expr visible = e.i1(true);
  for (size_t part : llvm::seq(getNumMasks()))
    visible = visible && isVisible(pair, part);
  return visible;
}

Expr KeyWalk::weight(const Pair &pair) {
  if (op.getWeight().empty())
    return e.f32(1);
  return inlineRegion(e, op.getWeight(), pair.getArguments())[0];
}

std::pair<Expr, Expr> KeyWalk::initialMaxAndSum(Expr query) {
  if (op.getInitial().empty())
    return {e.f32(-INFINITY), e.f32(0)};
  Exprs arguments = pairOf({}, query, query).getArguments();
  Exprs state =
      inlineRegion(e, op.getInitial(), ArrayRef(arguments).take_front(3));
  return {state[0], state[1]};
}

void KeyWalk::vote(const KeyBlock &block, Expr isRealRow, Expr tileMax,
                   Expr maxBefore) {
  auto voter = cast<OnlineOp>(*op);
  Expr wanted = inlineRegion(e, voter.getVote(), {tileMax, maxBefore})[0];
  // Rows only ever store a 1, so they need not agree on who stores it.
  e.when(block.isInRange && isRealRow && wanted, [&] {
    Exprs at = queries.tableRow;
    at.push_back(block.tile);
    e.write(e.i32(1), voter.getVotes(), at);
  });
}

} // namespace mlir::attn
