//===- Kernels.cpp - The kernels of each op -------------------------------===//

#include "Kernels.h"
#include "Launch.h"
#include "Programs.h"
#include "Schedules.h"
#include "lib/Conversion/GPUCommon/Addressable.h"

#include "attn/Support/Generic.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn {

static Tokens forReading(Emitter &e, OnlineOpInterface op, Value tokens) {
  return {e, op, Addressable::forReading(e, tokens)};
}

static void launchByQueries(Emitter &e, OnlineOpInterface op,
                            const Target &target, const Tiling &schedule,
                            Walk walk, StringRef purpose,
                            function_ref<void(const QueryItem &)> program) {
  WorkOrder order(e, op, schedule, walk,
                  Blocks(e, op, kQueries, schedule.queries,
                         Lattice(e, op, schedule.boxes.queries)));
  launchItems(e, target, schedule, purpose, order,
              [&](const QueryBlock &queries) {
                program({schedule, queries, order.keyHeadOf(queries)});
              });
}

static Value sliceChannels(Emitter &e, Value tokens, int64_t first,
                           int64_t count) {
  if (count == getHeadSize(tokens))
    return tokens;
  OpFoldResult zero = e.getIndexAttr(0), one = e.getIndexAttr(1);
  SmallVector<OpFoldResult> sizes =
      memref::getMixedSizes(e, e.getLoc(), tokens);
  sizes.back() = e.getIndexAttr(count);
  return memref::SubViewOp::create(
      e, tokens,
      ArrayRef<OpFoldResult>{zero, zero, zero, e.getIndexAttr(first)}, sizes,
      ArrayRef{one, one, one, one});
}

static Tokens prepareValues(Emitter &e, OnlineOp op, Value v,
                            Schedule::Values how) {
  if (op.getArgmax() || how == Schedule::Values::InKeys)
    return {};
  if (how == Schedule::Values::Transposed)
    v = memref::TransposeOp::create(
        e, v,
        AffineMapAttr::get(AffineMap::getPermutationMap(
            ArrayRef<unsigned>{kBatch, kHead, kChannel, kToken},
            e.getContext())));
  return forReading(e, op, v);
}

LogicalResult launchKernels(OnlineOp op, const Target &target) {
  if (op.getSplits())
    return op.emitOpError("must have its keys split to become a kernel");
  Walk walk = op.getAddress().empty() ? Walk::Forward : Walk::Split;
  FailureOr<Tiling> schedule = chooseSchedule(op, target, walk);
  if (failed(schedule))
    return failure();
  Emitter e(op);
  bool argmax = op.getArgmax();
  Tokens q = forReading(e, op, op.getQuery()),
         k = forReading(e, op, op.getKey());
  SoftmaxScale scale(e, op, !argmax && op.getScore().empty());

  // Values that one warpgroup cannot hold take several kernels.
  int64_t channels = getHeadSize(op.getValue());
  int64_t most =
      schedule->values == Schedule::Values::InKeys ? channels : kMaxHeadSize;
  for (int64_t first = 0; first < channels; first += most) {
    int64_t count = std::min(most, channels - first);
    SmallVector<Addressable, 1> arrays;
    for (Value array : op.getStoredArrays())
      arrays.push_back(
          Addressable::forWriting(e, sliceChannels(e, array, first, count)));
    Operands operands{
        op,
        q,
        k,
        prepareValues(e, op, sliceChannels(e, op.getValue(), first, count),
                      schedule->values),
        Tokens(e, op, arrays.front()),
        scale};
    for (const Addressable &array : llvm::drop_begin(arrays))
      operands.moreStored.emplace_back(e, op, array);
    launchByQueries(e, op, target, *schedule, walk, "online",
                    [&](const QueryItem &item) {
                      (argmax ? emitArgmax : emitSoftmax)(e, operands, item);
                    });
    for (const Addressable &array : arrays)
      array.writeBack(e);
  }
  return success();
}

namespace {

class Backward {
public:
  Backward(OnlineBackwardOp op, ArrayRef<Read> reads, const Target &target,
           const Tiling &byKeys, const Tiling &byQueries)
      : e(op), op(op), target(target), byKeys(byKeys), byQueries(byQueries),
        fused(byKeys.fused && !op.getDeterministic()), shape(op, byKeys, fused),
        scale(e, op,
              !op.getArgmax() && op.getScore().empty() &&
                  op.getWeight().empty()),
        visitors(e, op, byKeys.queries, byKeys.keys, byKeys.boxes),
        rule(e, op, reads,
             {&visitors.getQueries(),
              {shape.partials, /*diagonals=*/true},
              /*approximate=*/true,
              scale.folded}),
        operands{op,
                 forReading(e, op, op.getQuery()),
                 forReading(e, op, op.getKey()),
                 forReading(e, op, op.getValue()),
                 forReading(e, op, rule.getOutGrad()),
                 scale} {}

  void launch() {
    std::optional<Spans> spans =
        op.getArgmax() ? findStatistics() : std::nullopt;
    if (spans)
      visitors.list([&](auto... at) { return spans->meets(at...); });
    else
      visitors.list();
    Value dqSums = fused ? allocateSums() : Value();
    sweepByKeys(dqSums);
    rule.endSweep(Sweep::First);

    Addressable dq = Addressable::forWriting(e, op.getQueryGrad());
    Tokens dqTokens(e, op, dq);
    if (fused)
      collect(dqSums, dqTokens);
    else
      launchByQueries(e, op, target, byQueries, Walk::QuerySweep, "dq",
                      [&](const QueryItem &item) {
                        emitQueryGradient(e, operands, item, rule, dqTokens);
                      });
    dq.writeBack(e);
    rule.endSweep(Sweep::Second);
  }

private:
  std::optional<Spans> findStatistics() {
    std::optional<Spans> spans;
    if (Spans::serve(op, visitors.getQueries()))
      spans.emplace(e, op, visitors.getQueries());
    launchByQueries(e, op, target, byQueries, Walk::QuerySweep, "statistics",
                    [&](const QueryItem &item) {
                      emitStatistics(e, operands, item, rule, spans);
                    });
    return spans;
  }

  Value allocateSums() {
    // Like the statistics, they lie by block of queries.
    Exprs sizes = e.dims(rule.getStatistics());
    sizes.truncate(3);
    sizes.push_back(e.index(byKeys.queries * shape.queryGradient.getColumns()));
    return allocateZeros(e, sizes, e.getF32Type());
  }

  /// Each takes enough steps to pay for its first loads and its stores, and the
  /// parts of dk have no more rows than q.
  Expr mostShares() {
    constexpr int64_t kFewestSteps = 8;
    Expr group = getOrigin(e, op).group;
    return min(visitors.getQueries().getCount() * group / kFewestSteps,
               e.dim(op.getQuery(), kToken) * group /
                   max(e.dim(op.getKey(), kToken), 1));
  }

  void sweepByKeys(Value dqSums) {
    WorkOrder order(e, op, byKeys, Walk::KeySweep, visitors.getKeys());
    // A read's sums for each key have one owner.
    Expr shares;
    if (hasRegularBlocks(op) && !op.getTable() && op.getWrt().empty())
      shares = order.share(mostShares());
    auto sweep = [&](StringRef purpose, const KeySweepResults &results) {
      launchItems(e, target, byKeys, purpose, order,
                  [&](const QueryBlock &keys) {
                    emitKeySweep(e, operands, byKeys, shape, rule,
                                 QueryWalk(visitors, keys), results);
                  });
    };
    Addressable dk = Addressable::forWriting(e, op.getKeyGrad(), shares);
    Addressable dv = Addressable::forWriting(e, op.getValueGrad(), shares);
    Tokens dkTokens(e, op, dk), dvTokens(e, op, dv);
    if (byKeys.fused) {
      sweep(fused ? "backward" : "dk_dv", {dkTokens, dvTokens, dqSums});
    } else {
      sweep("dk", {dkTokens, {}, {}});
      sweep("dv", {{}, dvTokens, {}});
    }
    // With no queries, the sweep has no items.
    e.when(order.getCount() == 0, [&] {
      for (Value gradient : {Value(dk), Value(dv)})
        linalg::FillOp::create(
            e, Value(e.materialize(0, getElementTypeOrSelf(gradient))),
            gradient);
    });
    dk.writeBack(e);
    dv.writeBack(e);
  }

  void collect(Value dqSums, const Tokens &dq) {
    const Blocks &blocks = visitors.getQueries();
    WorkOrder order(e, op, byKeys, Walk::QuerySweep, blocks);
    // The last heads' sums are still in the cache.
    order.reverse();
    launchBlocks(e, byKeys, "collect", order, [&](const QueryBlock &queries) {
      Value sums = tile::CollectOp::create(
          e, shape.queryGradient, dqSums,
          ValueRange{queries.batch, queries.head, blocks.numberOf(queries)});
      dq.store(scaleBy(e, sums, rule.getFactor()), Place::of(queries));
    });
  }

  Emitter e;
  OnlineBackwardOp op;
  const Target &target;
  const Tiling &byKeys, &byQueries;
  /// Whether the sweep by keys gives dq as well.
  bool fused;
  KeySweepShape shape;
  SoftmaxScale scale;
  Visitors visitors;
  BackwardRule rule;
  Operands operands;
};

} // namespace

LogicalResult launchKernels(OnlineBackwardOp op, const Target &target) {
  FailureOr<SmallVector<Read>> reads = findReads(op);
  FailureOr<Tiling> byKeys = chooseSchedule(op, target, Walk::KeySweep);
  FailureOr<Tiling> byQueries = chooseSchedule(op, target, Walk::QuerySweep);
  if (failed(reads) || failed(byKeys) || failed(byQueries))
    return failure();
  Backward(op, *reads, target, *byKeys, *byQueries).launch();
  return success();
}

} // namespace mlir::attn
