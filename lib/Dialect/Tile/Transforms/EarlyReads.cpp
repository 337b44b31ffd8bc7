//===- EarlyReads.cpp - A map's read, under its product -------------------===//

#include "EarlyReads.h"

#include "attn/Support/Expr.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/Transforms/RegionUtils.h"

namespace mlir::attn::tile {

using OpSet = DenseSet<Operation *>;

/// The first of the products' starts and waits that `map` follows, with only
/// traffic of rings between; or null.
static Operation *findProducts(MapOp map) {
  Operation *first = nullptr;
  for (Operation *op = map->getPrevNode();
       isa_and_present<AcquireOp, FillOp, ReleaseOp, StartOp, WaitOp>(op);
       op = op->getPrevNode())
    if (!isa<ReleaseOp>(op))
      first = op;
  return first;
}

/// The ops of `body` that depend on any of `arguments`.
static OpSet findUsers(Block &body, ValueRange arguments) {
  OpSet users;
  SmallVector<Value> pending = arguments;
  while (!pending.empty())
    for (Operation *nested : pending.pop_back_val().getUsers())
      if (Operation *user = body.findAncestorOpInBlock(*nested);
          users.insert(user).second)
        llvm::append_range(pending, user->getResults());
  return users;
}

/// The first read that depends on the column, is not `late`, and fits an
/// element of a tile; or null.
static memref::LoadOp findRead(Block &body, const OpSet &late) {
  OpSet ofColumn = findUsers(body, body.getArgument(1));
  for (memref::LoadOp read : body.getOps<memref::LoadOp>())
    if (Type type = read.getType();
        ofColumn.contains(read) && !late.contains(read) &&
        type.isSignlessIntOrFloat() && type.getIntOrFloatBitWidth() <= 32)
      return read;
  return nullptr;
}

void readEarly(MapOp map) {
  Operation *products = findProducts(map);
  if (!products || map.getNumResults() == 0)
    return;
  Block &body = *map.getBody();
  OpSet late = findUsers(body, body.getArguments().drop_front(2));
  memref::LoadOp read = findRead(body, late);
  if (!read)
    return;

  // An element travels as the lowest bits of an i32.
  Emitter e(products);
  Type i32 = e.getI32Type(),
       bits = e.getIntegerType(read.getType().getIntOrFloatBitWidth());
  auto early = MapOp::create(e, TypeRange(map.getDomain().withElement(i32)),
                             ValueRange(), map.getRow(), map.getColumn());
  Block *place = e.createBlock(&early.getRegion(), {}, {i32, i32},
                               {e.getLoc(), e.getLoc()});
  IRMapping copies;
  copies.map(body.getArguments().take_front(2), place->getArguments());
  for (Operation &op : llvm::make_range(body.begin(), ++read->getIterator()))
    if (!late.contains(&op))
      e.clone(op, copies);
  YieldOp::create(e,
                  Value(e(copies.lookup(read.getResult())).as(bits).toI32()));

  map.getInputsMutable().append(early.getResults());
  e.setInsertionPoint(read);
  read.replaceAllUsesWith(Value(
      e(body.addArgument(i32, read.getLoc())).to(bits).as(read.getType())));
  IRRewriter rewriter(map);
  for (MapOp each : {early, map})
    (void)runRegionDCE(rewriter, each->getRegions());
}

} // namespace mlir::attn::tile
