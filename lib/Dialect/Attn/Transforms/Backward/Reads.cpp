//===- Reads.cpp - The gradients of what regions read ---------------------===//

#include "attn/Dialect/Attn/Transforms/Backward/Reads.h"

#include "attn/Support/Adjoint.h"
#include "attn/Support/Generic.h"
#include "mlir/Dialect/Bufferization/IR/Bufferization.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/IRMapping.h"

#include <cmath>

namespace mlir::attn {

/// So many threads share a head's terms, where all go to one element.
static constexpr int64_t kThreadsPerHead = 128;

/// The array that `view` is another name for.
static Value underlying(Value view) {
  while (isa_and_nonnull<bufferization::ToBufferOp, memref::CastOp,
                         tensor::CastOp>(view.getDefiningOp()))
    view = view.getDefiningOp()->getOperand(0);
  return view;
}

/// A read takes its array, then its indices. One on an axis of size 1 is
/// clamped to 0, and so depends on nothing.
static bool follows(Operation *read, ValueRange arguments) {
  SetVector<Value> dependent =
      findDependents(*read->getParentRegion(), arguments);
  ArrayRef<int64_t> shape =
      cast<ShapedType>(read->getOperand(0).getType()).getShape();
  return llvm::any_of(llvm::enumerate(shape), [&](auto axis) {
    return axis.value() != 1 &&
           dependent.contains(read->getOperand(axis.index() + 1));
  });
}

Value Read::getValue() const { return afterWidening(op->getResult(0)); }

/// Appends the reads of `region`.
static LogicalResult findReadsIn(OnlineBackwardOp op, Region &region,
                                 SmallVectorImpl<Read> &reads) {
  if (region.empty())
    return success();
  // The product comes before b, h, i and, but for `initial`, j. An element of
  // out comes after them. A place on a grid counts as the query's, since only a
  // pair knows it.
  ValueRange arguments = region.getArguments();
  SmallVector<Value> product = llvm::filter_to_vector(
      arguments, [](Value x) { return x.getType().isF32(); });
  arguments = arguments.drop_front(&region == &op.getScore() ? 3 : 2);
  SmallVector<Value> ofQuery = product;
  ofQuery.push_back(arguments.front());
  Value key = arguments.size() > 1 ? arguments[1] : Value();
  if (key)
    llvm::append_range(ofQuery, arguments.drop_front(2));

  auto wrt = llvm::map_to_vector(op.getWrt(), underlying);
  WalkResult walk = region.walk([&](Operation *read) -> WalkResult {
    if (!isa<memref::LoadOp, tensor::ExtractOp>(read))
      return WalkResult::advance();
    const auto *found = llvm::find(wrt, underlying(read->getOperand(0)));
    if (found == wrt.end())
      return WalkResult::advance();
    if (read->getParentRegion() != &region)
      return emitError(read->getLoc(), "a tensor with a gradient must be read "
                                       "outside any loop or branch");
    reads.push_back({read, static_cast<unsigned>(found - wrt.begin()),
                     follows(read, ofQuery), key && follows(read, key)});
    return WalkResult::advance();
  });
  if (walk.wasInterrupted())
    return failure();
  llvm::append_range(product, getValuesRead(reads, region));
  return verifyDifferentiable(region.front(), product);
}

FailureOr<SmallVector<Read>> findReads(OnlineBackwardOp op) {
  SmallVector<Read> reads;
  for (Region *region :
       {&op.getScore(), &op.getWeight(), &op.getInitial(), &op.getOutput()})
    if (failed(findReadsIn(op, *region, reads)))
      return failure();
  return reads;
}

SmallVector<Value> getValuesRead(ArrayRef<Read> reads, Region &region) {
  SmallVector<Value> values;
  for (const Read &read : reads)
    if (read.getRegion() == &region)
      values.push_back(read.getValue());
  return values;
}

Exprs throughOutput(OnlineBackwardOp op, ArrayRef<Expr> place,
                    ValueRange inputs, IRMapping &copies) {
  Emitter &e = place.front().getEmitter();
  Exprs arguments =
      llvm::map_to_vector(place, [](Expr x) { return x.toI32(); });
  arguments.push_back(e.read(op.getSaved()[0], place).toF32());
  inlineRegion(e, op.getOutput(), arguments, copies);
  return emitAdjoints(e, op.getOutput().front(), copies,
                      e.read(op.getOutGrad(), place), inputs);
}

static Exprs placeRead(Emitter &e, const Read &read, const IRMapping &copies) {
  return e.all(copies.lookup(read.op)->getOperands().drop_front());
}

ReadSums::ReadSums(Emitter &e, OnlineBackwardOp op, ArrayRef<Read> reads,
                   EarlySums early)
    : e(e), op(op), deterministic(op.getDeterministic()),
      partials(early.partials) {
  Exprs q = e.dims(op.getQuery());
  Expr numKeys = e.dim(op.getKey(), kToken);
  auto bits = [&](Expr count) { return bitLength(count.to(e.getI64Type())); };
  for (auto [tensor, gradient] : llvm::enumerate(op.getWrtGrads())) {
    Expr perHead = e.index(0);
    bool crowded = !hasRegularBlocks(op);
    for (const Read &read : reads) {
      if (read.tensor != tensor)
        continue;
      if (read.getRegion() == &op.getInitial()) {
        perHead = perHead + q[kToken];
      } else if (read.getRegion() == &op.getOutput()) {
        perHead = perHead + q[kToken] * e.dim(op.getValue(), kChannel);
        crowded = true;
      } else {
        perHead = perHead + (read.followsQuery ? q[kToken] * numKeys : numKeys);
      }
    }
    sums.emplace_back(e, gradient, deterministic,
                      bits(q[kBatch] * q[kHead]) + bits(perHead), crowded);
  }

  for (const Read &read : reads) {
    if (read.getRegion() == &op.getInitial() ||
        read.getRegion() == &op.getOutput()) {
      (read.getRegion() == &op.getInitial() ? initialReads : outputReads)
          .push_back(read);
      continue;
    }
    pairReads.push_back(read);
    if (!read.followsQuery)
      keySums[read.op] = allocateZeros(
          e, {q[kBatch], q[kHead], numKeys, e.index(partials)}, e.getF32Type());
    else if (early.diagonals && !deterministic && hasRegularBlocks(op) &&
             followsOnlyDistance(read.op))
      diagonals.try_emplace(read.op, e, op);
  }
}

void ReadSums::offerPair(Sweep sweep, const Read &read, Expr scaledProduct,
                         const Pair &pair, Expr term) const {
  // Hidden pairs have a term of 0.
  e.when(term != 0 && sums[read.tensor].hasElements(), [&] {
    Exprs all = pair.getArguments(scaledProduct);
    Region &region = *read.getRegion();
    bool takesProduct = region.getArgument(0).getType().isF32();
    IRMapping copies;
    inlineRegion(
        e, region,
        ArrayRef(all).slice(takesProduct ? 0 : 1, region.getNumArguments()),
        copies);
    sums[read.tensor].offer(sweep, placeRead(e, read, copies), term,
                            pair.batch + pair.query);
  });
}

void ReadSums::addForKey(const Read &read, const Pair &pair, Expr partial,
                         Expr sum) const {
  // It is atomic only so that the thread need not wait for the old value.
  Value sumsOfKeys = keySums.at(read.op);
  e.when(pair.key < e.dim(sumsOfKeys, kToken).toI32(), [&] {
    addAtomically(sum, sumsOfKeys, {pair.batch, pair.head, pair.key, partial});
  });
}

/// Offers a term for each of a head's tokens of one kind, which stand for its
/// queries and its keys alike: the read follows at most one of them.
void ReadSums::offerAlong(Sweep sweep, const Read &read, TokenKind kind,
                          function_ref<Expr(const Pair &)> term) {
  Expr length = countTokens(e, op, kind).toI32();
  bool isPacked = !op.getOffsets().empty();
  Expr threads = read.followsQuery || read.followsKey || isPacked
                     ? length
                     : min(length, kThreadsPerHead);
  e.parallel(
      {e.dim(op.getQuery(), kBatch), e.dim(op.getQuery(), kHead), threads},
      [&](ArrayRef<Expr> at) {
        Sequence sequence = isPacked
                                ? findSequenceOfToken(op, kind, at[2].toI32())
                                : Sequence();
        auto pairOf = [&](Expr n) {
          Expr token = at[2].toI32() + n * threads;
          Exprs nowhere(op.getGrid().size(), e.i32(0));
          return Pair{at[0].toI32(), at[1].toI32(), token,   token,
                      nowhere,       nowhere,       sequence};
        };
        Expr sum = sumOver(ceilDiv(length - at[2].toI32(), threads),
                           [&](Expr n) { return term(pairOf(n)); });
        offerPair(sweep, read, e.f32(0), pairOf(e.i32(0)), sum);
      });
}

void ReadSums::offerOutput(Sweep sweep) {
  e.parallel(e.dims(op.getOutGrad()), [&](ArrayRef<Expr> at) {
    IRMapping copies;
    Exprs terms = throughOutput(
        op, at, getValuesRead(outputReads, op.getOutput()), copies);
    for (size_t n : llvm::seq(terms.size())) {
      const Sums &ofTensor = sums[outputReads[n].tensor];
      e.when(ofTensor.hasElements(), [&] {
        ofTensor.offer(sweep, placeRead(e, outputReads[n], copies),
                       terms[n].toF32(), at[kToken].toI32());
      });
    }
  });
}

void ReadSums::offerRows(Sweep sweep, function_ref<Expr(const Pair &)> delta) {
  if (sweep == Sweep::Second && !deterministic)
    return;
  if (!outputReads.empty())
    offerOutput(sweep);
  for (const Read &read : pairReads) {
    if (const DiagonalSums *ofRead = getDiagonals(read))
      ofRead->forEach([&](const Pair &pair, Expr sum) {
        offerPair(sweep, read, e.f32(0), pair, sum);
      });
    if (read.followsQuery)
      continue;
    offerAlong(sweep, read, kKeys, [&](const Pair &pair) {
      Expr sum = e.f32(0);
      for (int64_t n : llvm::seq(partials))
        sum = sum + e.read(keySums.at(read.op),
                           {pair.batch, pair.head, pair.key, e.index(n)});
      return sum;
    });
  }
  // The denominator starts from sum * exp(max), and the adjoint of its
  // logarithm is -delta.
  for (const Read &read : initialReads)
    offerAlong(sweep, read, kQueries, [&](const Pair &pair) {
      Exprs row{pair.batch, pair.head, pair.query};
      IRMapping copies;
      Exprs arguments = pair.getArguments();
      Exprs state = inlineRegion(e, op.getInitial(),
                                 ArrayRef(arguments).take_front(3), copies);
      Expr lse = e.read(op.getSaved()[1], row);
      Expr ofSum =
          select(lse == -INFINITY, 0, -delta(pair) * exp(state[0] - lse));
      return emitAdjoints(e, op.getInitial().front(), copies,
                          {ofSum * state[1], ofSum}, read.getValue())[0]
          .toF32();
    });
}

void ReadSums::finish(Expr factor) const {
  for (const Sums &ofTensor : sums)
    ofTensor.finish(factor);
}

} // namespace mlir::attn
