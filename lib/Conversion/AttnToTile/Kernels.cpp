//===- Kernels.cpp - The kernels of each op -------------------------------===//

#include "Kernels.h"
#include "Addressable.h"
#include "Launch.h"
#include "Programs.h"
#include "Schedules.h"

#include "attn/Support/Generic.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::attn {

static void launchByQueries(Emitter &e, OnlineOpInterface op,
                            const Target &target, const Schedule &schedule,
                            StringRef purpose,
                            function_ref<void(const QueryItem &)> program) {
  WorkOrder order(e, op, schedule, Walk::Forward);
  launchItems(e, target, schedule, purpose, order,
              [&](const QueryBlock &queries) {
                program({schedule, queries, order.keyHeadOf(queries)});
              });
}

LogicalResult launchKernels(OnlineOp op, const Target &target) {
  FailureOr<Schedule> schedule = chooseSchedule(op, target, Walk::Forward);
  if (failed(schedule))
    return failure();
  Emitter e(op);
  bool argmax = op.getArgmax();
  Addressable out = Addressable::forWriting(e, op.getOut());
  Operands operands{op,
                    Addressable::forReading(e, op.getQuery()),
                    Addressable::forReading(e, op.getKey()),
                    argmax ? Value()
                           : Addressable::forReading(e, op.getValue()),
                    out,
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
           const Schedule &byKeys, const Schedule &byQueries)
      : e(op), op(op), target(target), byKeys(byKeys), byQueries(byQueries),
        fused(byKeys.fused && !op.getDeterministic()), shape(op, byKeys, fused),
        operands{op,
                 Addressable::forReading(e, op.getQuery()),
                 Addressable::forReading(e, op.getKey()),
                 Addressable::forReading(e, op.getValue()),
                 Addressable::forReading(e, op.getOutGrad()),
                 SoftmaxScale(e, op,
                              !op.getArgmax() && op.getScore().empty() &&
                                  op.getWeight().empty())},
        rule(e, op, reads,
             {byKeys.queries, shape.partials, /*approximate=*/true,
              operands.scale.folded}) {}

  void launch() {
    if (op.getArgmax())
      launchByQueries(e, op, target, byQueries, "statistics",
                      [&](const QueryItem &item) {
                        emitStatistics(e, operands, item, rule);
                      });
    Value dqSums = fused ? allocateSums() : Value();
    sweepByKeys(dqSums);
    rule.endSweep(Sweep::First);

    Addressable dq = Addressable::forWriting(e, op.getQueryGrad());
    if (fused)
      collect(dqSums, dq);
    else
      launchByQueries(e, op, target, byQueries, "dq",
                      [&](const QueryItem &item) {
                        emitQueryGradient(e, operands, item, rule, dq);
                      });
    dq.writeBack(e);
    rule.endSweep(Sweep::Second);
  }

private:
  Value allocateSums() {
    Exprs q = e.dims(op.getQuery());
    return allocateZeros(
        e,
        {q[kBatch], q[kHead], ceilDiv(q[kToken], byKeys.queries),
         e.index(byKeys.queries * shape.queryGradient.getColumns())},
        e.getF32Type());
  }

  void sweepByKeys(Value dqSums) {
    Visitors visitors(e, op, byKeys.queries, byKeys.keys);
    WorkOrder order(e, op, byKeys, Walk::KeySweep);
    auto sweep = [&](StringRef purpose, KeySweepResults results) {
      launchItems(
          e, target, byKeys, purpose, order, [&](const QueryBlock &keys) {
            emitKeySweep(
                e, operands, byKeys, shape, target.generation, rule,
                QueryWalk(visitors, {keys.batch, keys.head, keys.first}),
                results);
          });
    };
    Addressable dk = Addressable::forWriting(e, op.getKeyGrad());
    Addressable dv = Addressable::forWriting(e, op.getValueGrad());
    if (byKeys.fused) {
      sweep(fused ? "backward" : "dk_dv", {dk, dv, dqSums});
    } else {
      sweep("dk", {dk, {}, {}});
      sweep("dv", {{}, dv, {}});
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

  void collect(Value dqSums, Value dq) {
    WorkOrder order(e, op, byKeys, Walk::QuerySweep);
    launchBlocks(e, byKeys, "collect", order, [&](const QueryBlock &queries) {
      Value sums =
          tile::CollectOp::create(e, shape.queryGradient, dqSums,
                                  ValueRange{queries.batch, queries.head,
                                             queries.first / byKeys.queries});
      store(e, scaleBy(e, sums, rule.getFactor()), dq,
            {queries.batch, queries.head, queries.first});
    });
  }

  Emitter e;
  OnlineBackwardOp op;
  const Target &target;
  const Schedule &byKeys, &byQueries;
  /// Whether the sweep by keys gives dq as well.
  bool fused;
  KeySweepShape shape;
  Operands operands;
  BackwardRule rule;
};

} // namespace

LogicalResult launchKernels(OnlineBackwardOp op, const Target &target) {
  FailureOr<SmallVector<Read>> reads = findReads(op);
  FailureOr<Schedule> byKeys = chooseSchedule(op, target, Walk::KeySweep);
  FailureOr<Schedule> byQueries = chooseSchedule(op, target, Walk::QuerySweep);
  if (failed(reads) || failed(byKeys) || failed(byQueries))
    return failure();
  Backward(op, *reads, target, *byKeys, *byQueries).launch();
  return success();
}

} // namespace mlir::attn
