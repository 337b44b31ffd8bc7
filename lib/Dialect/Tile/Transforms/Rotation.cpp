//===- Rotation.cpp - Software pipelining of two products -----------------===//

#include "Rotation.h"

#include "attn/Support/Expr.h"
#include "attn/Support/Generic.h"
#include "mlir/IR/IRMapping.h"
#include "mlir/IR/Matchers.h"

namespace mlir::attn::tile {

using Ops = ArrayRef<Operation *>;

static SmallVector<Operation *> opsOf(Block::iterator begin,
                                      Block::iterator end) {
  return llvm::to_vector(
      llvm::make_pointer_range(llvm::make_range(begin, end)));
}

static void cloneAll(OpBuilder &builder, Ops ops, IRMapping &mapping) {
  for (Operation *op : ops)
    builder.clone(*op, mapping);
}

static SmallVector<Value> lookup(const IRMapping &mapping, ValueRange values) {
  return llvm::map_to_vector(
      values, [&](Value x) { return mapping.lookupOrDefault(x); });
}

/// The values of `block` that `ops` use but do not define.
static SmallVector<Value> inputsOf(Ops ops, Block *block) {
  SetVector<Value> inputs;
  for (Operation *op : ops)
    op->walk([&](Operation *user) {
      for (Value x : user->getOperands())
        if (x.getParentBlock() == block &&
            !llvm::is_contained(ops, x.getDefiningOp()))
          inputs.insert(x);
    });
  return inputs.takeVector();
}

static bool usesAny(Ops ops, const DenseSet<Value> &values) {
  return llvm::any_of(ops, [&](Operation *op) {
    return llvm::any_of(inputsOf(op, op->getBlock()),
                        [&](Value x) { return values.contains(x); });
  });
}

/// The first op after `op` that is not a release.
static Block::iterator afterReleases(Operation *op) {
  return std::find_if_not(++op->getIterator(), op->getBlock()->end(),
                          [](Operation &next) { return isa<ReleaseOp>(next); });
}

StartOp startProduct(OpBuilder &builder, MatmulOp matmul,
                     const IRMapping &mapping) {
  return StartOp::create(
      builder, matmul.getLoc(),
      TypeRange(PendingType::get(builder.getContext(), matmul.getType())),
      lookup(mapping, matmul->getOperands()), matmul->getAttrs());
}

namespace {

/// Consecutive ops, with one product among them.
struct Half {
  static std::optional<Half> of(Ops ops) {
    if (llvm::count_if(ops, llvm::IsaPred<MatmulOp>) != 1)
      return std::nullopt;
    Ops before = ops.take_until(llvm::IsaPred<MatmulOp>);
    Ops after = ops.drop_front(before.size() + 1);
    Ops releases = after.take_while(llvm::IsaPred<ReleaseOp>);
    return Half{before, cast<MatmulOp>(ops[before.size()]), releases,
                after.drop_front(releases.size())};
  }

  StartOp start(OpBuilder &builder, IRMapping &mapping) const {
    cloneAll(builder, before, mapping);
    return startProduct(builder, product, mapping);
  }

  Value finish(OpBuilder &builder, StartOp started, IRMapping &mapping) const {
    Value result = WaitOp::create(builder, started.getLoc(),
                                  started.getType().getResult(), started);
    mapping.map(product->getResult(0), result);
    cloneAll(builder, releases, mapping);
    return result;
  }

  Ops before;
  MatmulOp product;
  Ops releases, after;
};

} // namespace

/// Emits one step's early half beside the previous step's late half. In the
/// early half, `awaited` stands for the late product; it may be null.
static void overlap(OpBuilder &builder, const Half &early,
                    IRMapping &earlyValues, const Half &late,
                    IRMapping &lateValues, Value awaited) {
  StartOp first = early.start(builder, earlyValues);
  StartOp second = late.start(builder, lateValues);
  early.finish(builder, first, earlyValues);

  // A conversion waits too, so that it can reuse the registers that the second
  // product is reading.
  DenseSet<Value> unready{awaited};
  SmallVector<Operation *> deferred;
  for (Operation *op : early.after) {
    if (isa<ConvertOp>(op) || usesAny(op, unready)) {
      deferred.push_back(op);
      unready.insert_range(op->getResults());
    } else {
      builder.clone(*op, earlyValues);
    }
  }

  Value product = late.finish(builder, second, lateValues);
  if (awaited)
    earlyValues.map(awaited, product);
  cloneAll(builder, deferred, earlyValues);
  cloneAll(builder, late.after, lateValues);
}

bool runsAtLeastOnce(scf::ForOp loop) {
  auto isPositive = [](Value x) {
    return getConstantIntValue(x).value_or(0) > 0;
  };
  auto atLeast = loop.getUpperBound().getDefiningOp<arith::MaxSIOp>();
  return matchPattern(loop.getLowerBound(), m_Zero()) &&
         (isPositive(loop.getUpperBound()) ||
          (atLeast && llvm::any_of(atLeast->getOperands(), isPositive)));
}

scf::ForOp rotateLoop(scf::ForOp loop) {
  // The late half is the last product, with the ring traffic around it.
  Block *body = loop.getBody();
  SmallVector<Operation *> ops = opsOf(body->begin(), --body->end());
  auto last = llvm::find_if(llvm::reverse(ops), llvm::IsaPred<MatmulOp>);
  if (last == ops.rend() || !runsAtLeastOnce(loop))
    return nullptr;
  size_t split =
      ops.rend() -
      std::find_if_not(last + 1, ops.rend(), llvm::IsaPred<FillOp, AcquireOp>);
  Ops earlyOps = Ops(ops).take_front(split),
      lateOps = Ops(ops).drop_front(split);
  std::optional<Half> early = Half::of(earlyOps), late = Half::of(lateOps);
  if (!early || !late || !late->after.empty() || !late->product->hasOneUse())
    return nullptr;
  unsigned position = late->product->use_begin()->getOperandNumber();
  Value accumulator = loop.getRegionIterArg(position);
  if (usesAny(earlyOps.take_front(early->before.size() + 1), {accumulator}))
    return nullptr;

  // The new loop carries the old one's state but for the accumulator, and then
  // what the late half needs.
  auto without = [&](ValueRange values) {
    SmallVector<Value> rest = values;
    rest.erase(rest.begin() + position);
    return rest;
  };
  SmallVector<Value> state = without(loop.getRegionIterArgs());
  SmallVector<Value> crossing = inputsOf(lateOps, body);
  SmallVector<Value> carried = without(loop.getYieldedValues());
  llvm::append_range(carried, crossing);

  Emitter e(loop);
  IRMapping firstStep;
  firstStep.map(loop.getInductionVar(), loop.getLowerBound());
  firstStep.map(loop.getRegionIterArgs(), loop.getInitArgs());
  cloneAll(e, earlyOps, firstStep);

  auto rotated = scf::ForOp::create(
      e, loop.getStep(), loop.getUpperBound(), loop.getStep(),
      lookup(firstStep, carried),
      [&](OpBuilder &, Location, Value step, ValueRange arguments) {
        IRMapping current, previous;
        current.map(loop.getInductionVar(), step);
        current.map(state, arguments.take_front(state.size()));
        previous.map(crossing, arguments.drop_front(state.size()));
        overlap(e, *early, current, *late, previous, accumulator);
        scf::YieldOp::create(e, lookup(current, carried));
      });

  // Tiles that only the early half reads are released before the last product.
  Block::iterator next = afterReleases(loop);
  DenseSet<Value> lateTiles(late->product->operand_begin(),
                            late->product->operand_end());
  if (!usesAny(opsOf(++loop->getIterator(), next), lateTiles))
    e.setInsertionPoint(loop->getBlock(), next);
  IRMapping lastStep;
  lastStep.map(crossing, rotated.getResults().drop_front(state.size()));
  cloneAll(e, lateOps, lastStep);

  SmallVector<Value> results = rotated.getResults().take_front(state.size());
  results.insert(results.begin() + position,
                 lastStep.lookup(late->product.getResult()));
  loop->replaceAllUsesWith(results);
  loop.erase();
  return rotated;
}

static Expr nextItem(Emitter &e, ItemsOp items, Value item) {
  Expr blocks = e(gpu::GridDimOp::create(e, gpu::Dimension::x)).toI32();
  if (!items.getCounter())
    return blocks + item;
  // Whatever the counter holds, the sum does not wrap below the grid.
  return blocks +
         (addAtomically(e.i32(1), items.getCounter(), {}) && (kMaxItems - 1));
}

void expandItems(ItemsOp items, scf::ForOp rotated) {
  Block *body = items.getBody();
  Value item = body->getArgument(0);
  SmallVector<Operation *> head, middle = opsOf(body->begin(), body->end()),
                                 tail;
  std::optional<Half> early, late;
  if (rotated) {
    head = opsOf(body->begin(), rotated->getIterator());
    tail = opsOf(afterReleases(rotated), body->end());
    early = Half::of(head);
    late = Half::of(tail);
  }
  bool overlaps = early && late;
  if (overlaps) {
    middle = opsOf(rotated->getIterator(), afterReleases(rotated));
  } else {
    head.clear();
    tail.clear();
  }

  // head(first); while { middle; more? } { head(next) beside tail }; tail
  SmallVector<Value> intoTail = inputsOf(tail, body);
  SetVector<Value> fromHead;
  fromHead.insert(item);
  fromHead.insert_range(
      inputsOf(llvm::to_vector(llvm::concat<Operation *>(middle, tail)), body));

  Emitter e(items);
  IRMapping firstItem;
  firstItem.map(item,
                Value(e(gpu::BlockIdOp::create(e, gpu::Dimension::x)).toI32()));
  cloneAll(e, head, firstItem);

  SmallVector<Type> forwarded{item.getType()};
  llvm::append_range(forwarded, ValueRange(intoTail).getTypes());
  auto loop = scf::WhileOp::create(
      e, forwarded, lookup(firstItem, fromHead.getArrayRef()),
      [&](OpBuilder &, Location, ValueRange arguments) {
        IRMapping current;
        current.map(fromHead, arguments);
        cloneAll(e, middle, current);
        Expr next = nextItem(e, items, arguments.front());
        SmallVector<Value> values = lookup(current, intoTail);
        values.insert(values.begin(), next);
        scf::ConditionOp::create(e, next < items.getCount(), values);
      },
      [&](OpBuilder &, Location, ValueRange arguments) {
        IRMapping next, previous;
        next.map(item, arguments.front());
        previous.map(intoTail, arguments.drop_front());
        if (overlaps)
          overlap(e, *early, next, *late, previous, /*awaited=*/nullptr);
        scf::YieldOp::create(e, lookup(next, fromHead.getArrayRef()));
      });

  IRMapping lastItem;
  lastItem.map(intoTail, loop.getResults().drop_front());
  cloneAll(e, tail, lastItem);
  items.erase();
}

} // namespace mlir::attn::tile
