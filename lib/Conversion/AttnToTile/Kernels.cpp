//===- Kernels.cpp - The kernels of each op -------------------------------===//

#include "Kernels.h"
#include "Addressable.h"
#include "Launch.h"
#include "Programs.h"
#include "Schedules.h"

#include "attn/Support/Generic.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::attn {

static Tokens forReading(Emitter &e, OnlineOpInterface op, Value tokens) {
  return {e, op, Addressable::forReading(e, tokens)};
}

static void launchByQueries(Emitter &e, OnlineOpInterface op,
                            const Target &target, const Tiling &schedule,
                            StringRef purpose,
                            function_ref<void(const QueryItem &)> program) {
  WorkOrder order(e, op, schedule, Walk::Forward,
                  Lattice(e, op, schedule.boxes.queries));
  launchItems(e, target, schedule, purpose, order,
              [&](const QueryBlock &queries) {
                program({schedule, queries, order.keyHeadOf(queries)});
              });
}

LogicalResult launchKernels(OnlineOp op, const Target &target) {
  FailureOr<Tiling> schedule = chooseSchedule(op, target, Walk::Forward);
  if (failed(schedule))
    return failure();
  Emitter e(op);
  bool argmax = op.getArgmax();
  Addressable out = Addressable::forWriting(e, op.getOut());
  Operands operands{op,
                    forReading(e, op, op.getQuery()),
                    forReading(e, op, op.getKey()),
                    argmax ? Tokens() : forReading(e, op, op.getValue()),
                    Tokens(e, op, out),
                    SoftmaxScale(e, op, !argmax && op.getScore().empty())};
  launchByQueries(e, op, target, *schedule, "online",
                  [&](const QueryItem &item) {
                    (argmax ? emitArgmax : emitSoftmax)(e, operands, item);
                  });
  out.writeBack(e);
  return success();
}

namespace {

class Backward {
public:
  Backward(OnlineBackwardOp op, ArrayRef<Read> reads, const Target &target,
           const Tiling &byKeys, const Tiling &byQueries)
      : e(op), op(op), target(target), byKeys(byKeys), byQueries(byQueries),
        fused(byKeys.fused && !op.getDeterministic()), shape(op, byKeys, fused),
        operands{op,
                 forReading(e, op, op.getQuery()),
                 forReading(e, op, op.getKey()),
                 forReading(e, op, op.getValue()),
                 forReading(e, op, op.getOutGrad()),
                 SoftmaxScale(e, op,
                              !op.getArgmax() && op.getScore().empty() &&
                                  op.getWeight().empty())},
        rule(e, op, reads,
             {byKeys.queries, shape.partials, /*approximate=*/true,
              operands.scale.folded, byKeys.boxes.queries}) {}

  void launch() {
    if (op.getArgmax())
      launchByQueries(e, op, target, byQueries, "statistics",
                      [&](const QueryItem &item) {
                        emitStatistics(e, operands, item, rule);
                      });
    Visitors visitors(e, op, byKeys.queries, byKeys.keys, byKeys.boxes);
    Value dqSums = fused ? allocateSums() : Value();
    sweepByKeys(visitors, dqSums);
    rule.endSweep(Sweep::First);

    Addressable dq = Addressable::forWriting(e, op.getQueryGrad());
    Tokens dqTokens(e, op, dq);
    if (fused)
      collect(dqSums, visitors.getBoxes().getQueries(), dqTokens);
    else
      launchByQueries(e, op, target, byQueries, "dq",
                      [&](const QueryItem &item) {
                        emitQueryGradient(e, operands, item, rule, dqTokens);
                      });
    dq.writeBack(e);
    rule.endSweep(Sweep::Second);
  }

private:
  Value allocateSums() {
    // Like the statistics, they lie by block of queries.
    Exprs sizes = e.dims(rule.getStatistics());
    sizes.truncate(3);
    sizes.push_back(e.index(byKeys.queries * shape.queryGradient.getColumns()));
    return allocateZeros(e, sizes, e.getF32Type());
  }

  void sweepByKeys(const Visitors &visitors, Value dqSums) {
    WorkOrder order(e, op, byKeys, Walk::KeySweep,
                    visitors.getBoxes().getKeys());
    auto sweep = [&](StringRef purpose, const KeySweepResults &results) {
      launchItems(e, target, byKeys, purpose, order,
                  [&](const QueryBlock &keys) {
                    emitKeySweep(e, operands, byKeys, shape, rule,
                                 QueryWalk(visitors, {keys.batch, keys.head,
                                                      keys.first, keys.box}),
                                 results);
                  });
    };
    Addressable dk = Addressable::forWriting(e, op.getKeyGrad());
    Addressable dv = Addressable::forWriting(e, op.getValueGrad());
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

  void collect(Value dqSums, const Lattice &boxes, const Tokens &dq) {
    WorkOrder order(e, op, byKeys, Walk::QuerySweep, boxes);
    launchBlocks(e, byKeys, "collect", order, [&](const QueryBlock &queries) {
      Expr block = boxes.exists() ? boxes.numberOf(queries.box)
                                  : queries.first / byKeys.queries;
      Value sums = tile::CollectOp::create(
          e, shape.queryGradient, dqSums,
          ValueRange{queries.batch, queries.head, block});
      dq.store(scaleBy(e, sums, rule.getFactor()),
               {queries.batch, queries.head, queries.first, queries.box});
    });
  }

  Emitter e;
  OnlineBackwardOp op;
  const Target &target;
  const Tiling &byKeys, &byQueries;
  /// Whether the sweep by keys gives dq as well.
  bool fused;
  KeySweepShape shape;
  Operands operands;
  BackwardRule rule;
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
