//===- OnlineSemantics.cpp - What attn.online means, as expressions -------===//

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::attn {

Expr getGroupSize(Emitter &e, Value query, Value key) {
  Expr keyHeads = max(e.dim(key, kHead), 1);
  return e.dim(query, kHead) / keyHeads;
}

Origin getOrigin(Emitter &e, OnlineOpInterface op) {
  if (auto tile = dyn_cast<OnlineOp>(*op); tile && !tile.getOrigin().empty()) {
    Exprs given = e.all(tile.getOrigin());
    return {given[0], given[1], given[2], max(given[3], 1)};
  }
  Expr zero = e.index(0);
  return {zero, zero, zero,
          max(getGroupSize(e, op.getQuery(), op.getKey()), 1)};
}

void fillRegion(Emitter &e, Region &region, TypeRange arguments,
                function_ref<Exprs(ArrayRef<Expr>)> body) {
  OpBuilder::InsertionGuard guard(e);
  SmallVector<Location> locations(arguments.size(), e.getLoc());
  Block *block = e.createBlock(&region, {}, arguments, locations);
  YieldOp::create(e, toValues(body(e.all(block->getArguments()))));
}

static void clampIndices(Operation *read, Value array,
                         MutableOperandRange indices) {
  Emitter e(read);
  for (auto [axis, index] : llvm::enumerate(indices)) {
    Expr at = e(index.get()),
         last = e.dim(array, static_cast<int64_t>(axis)) - 1;
    // On a GPU, a clamp in 32 bits takes a third of the instructions.
    if (auto cast = index.get().getDefiningOp<arith::IndexCastOp>();
        cast && cast.getIn().getType().isInteger(32)) {
      at = e(cast.getIn());
      last = min(last, INT32_MAX).toI32();
    }
    index.set(clamp(at, 0, last).toIndex());
  }
}

Exprs inlineRegion(Emitter &e, Region &region, ArrayRef<Expr> arguments) {
  IRMapping copies;
  return inlineRegion(e, region, arguments, copies);
}

Exprs inlineRegion(Emitter &e, Region &region, ArrayRef<Expr> arguments,
                   IRMapping &copies) {
  copies.map(region.getArguments(), toValues(arguments));
  for (Operation &op : region.front().without_terminator())
    e.clone(op, copies)->walk([](Operation *copy) {
      if (auto extract = dyn_cast<tensor::ExtractOp>(copy))
        clampIndices(copy, extract.getTensor(), extract.getIndicesMutable());
      else if (auto load = dyn_cast<memref::LoadOp>(copy))
        clampIndices(copy, load.getMemRef(), load.getIndicesMutable());
    });
  return llvm::map_to_vector(
      region.front().getTerminator()->getOperands(),
      [&](Value x) { return e(copies.lookupOrDefault(x)); });
}

Exprs finishElement(OnlineOp op, ArrayRef<Expr> place, Expr element) {
  if (op.getOutput().empty())
    return {element};
  Exprs arguments =
      llvm::map_to_vector(place, [](Expr x) { return x.toI32(); });
  arguments.push_back(element);
  return inlineRegion(element.getEmitter(), op.getOutput(), arguments);
}

SetVector<Value> findDependents(Region &region, ValueRange sources) {
  SetVector<Value> dependent(sources.begin(), sources.end());
  for (size_t n = 0; n < dependent.size(); ++n)
    for (Operation *user : dependent[n].getUsers()) {
      // What enters or leaves a nested region may reach any of its values.
      if (user->hasTrait<OpTrait::IsTerminator>() &&
          user->getParentRegion() != &region)
        user = user->getParentOp();
      dependent.insert_range(user->getResults());
      for (Region &nested : user->getRegions())
        dependent.insert_range(nested.getArguments());
    }
  return dependent;
}

Pair Pair::fromArguments(ArrayRef<Expr> arguments) {
  ArrayRef<Expr> places = arguments.drop_front(4);
  return {arguments[0],
          arguments[1],
          arguments[2],
          arguments[3],
          Exprs(places.take_front(places.size() / 2)),
          Exprs(places.take_back(places.size() / 2))};
}

Exprs Pair::getArguments(ArrayRef<Expr> leading) const {
  Exprs all(leading);
  if (sequence.exists())
    all.append({sequence.number, head, query - sequence.starts[kQueries],
                key - sequence.starts[kKeys]});
  else
    all.append({batch, head, query, key});
  all.append(queryPlace);
  all.append(keyPlace);
  return all;
}

QueryBlock QueryBlock::ofBox(Expr batch, Expr head, const Box &box) {
  Emitter &e = batch.getEmitter();
  return {batch, head, e.i32(0), e.i32(llvm::product_of(box.getSides()) - 1),
          {},    box};
}

Candidate better(Candidate challenger, Candidate holder) {
  Expr wins = challenger.score > holder.score ||
              (challenger.score == holder.score && challenger.key < holder.key);
  return {select(wins, challenger.score, holder.score),
          select(wins, challenger.key, holder.key)};
}

} // namespace mlir::attn
