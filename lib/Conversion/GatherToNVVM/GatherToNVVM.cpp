//===- GatherToNVVM.cpp - attn.gather and its backward as kernels ---------===//

#include "Scatter.h"
#include "lib/Conversion/GPUCommon/Addressable.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Conversion/Passes.h"
#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "attn/Support/Adjoint.h"
#include "attn/Support/Walk.h"
#include "attn/Target/Target.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn {

#define GEN_PASS_DEF_CONVERTGATHERTONVVMPASS
#include "attn/Conversion/Passes.h.inc"

/// For each chunk of a row that a lane holds.
static constexpr int64_t kRegisters = 64;

namespace {

/// Each member of a team evaluates one sample, and then all of them go through
/// the taps of each. So a tap is computed once, and not once for each channel.
class Round {
public:
  Round(const Gather &gather, const Team &team, RowPlace query, Expr number)
      : team(team), query(query),
        left(gather.getNumSamples(number.getEmitter()) -
             number * team.getSize()),
        sample(gather, query,
               number * team.getSize() + min(team.getMember(), left - 1)) {}

  static Expr count(Emitter &e, const Gather &gather, const Team &team) {
    return ceilDiv(gather.getNumSamples(e), team.getSize());
  }

  /// One tap of the sample of member `owner`.
  struct Visit {
    Expr owner;
    size_t tap;
    Expr weight;
    Exprs row;
  };

  Exprs forEachTap(Value values, ArrayRef<Expr> initial,
                   function_ref<void(const Visit &, Exprs &)> visit) const {
    return left.getEmitter().loop(
        0, min(left, team.getSize()), initial,
        [&](Expr owner, ArrayRef<Expr> carried) {
          // All of a sample's loads are in flight before the first is used.
          SmallVector<Visit, 0> visits;
          for (auto [n, tap] : llvm::enumerate(sample.taps)) {
            RowPlace source{query.batch, team.fromMember(tap.row, owner),
                            query.head};
            visits.push_back({owner, n, team.fromMember(tap.weight, owner),
                              team.load(values, source)});
          }
          Exprs state(carried);
          for (const Visit &each : visits)
            visit(each, state);
          return state;
        });
  }

  /// Whether this lane's sample is its own.
  Expr hasSample() const { return team.isReal() && team.getMember() < left; }
  const Sample &getSample() const { return sample; }

private:
  const Team &team;
  RowPlace query;
  /// The samples of this round and of later ones.
  Expr left;
  Sample sample;
};

} // namespace

/// A team with more lanes than a query has samples evaluates some in vain. For
/// a long region, that costs more than loading a row in two halves.
static Team teamForRounds(const Gather &gather, const Team &whole) {
  constexpr int64_t kLongRegion = 80;
  int64_t ops = 0;
  gather.region->walk([&](Operation *) { ++ops; });
  return ops > kLongRegion ? whole.halved() : whole;
}

static void convert(Emitter &e, GatherOp op, const Team &whole,
                    int64_t registers) {
  Gather gather(op);
  Team team = teamForRounds(gather, whole);
  Value values = Addressable::forReadingChunks(e, op.getValues());
  Addressable out = Addressable::forWriting(e, op.getOut());
  team.launch("gather", op.getOut(), [&](RowPlace query) {
    team.allowRowsInFlight(registers);
    Exprs zeros(team.getLaneChannels(), e.f32(0));
    Exprs total = e.loop(
        0, Round::count(e, gather, team), zeros,
        [&](Expr n, ArrayRef<Expr> soFar) {
          return Round(gather, team, query, n)
              .forEachTap(values, soFar,
                          [&](const Round::Visit &tap, Exprs &sums) {
                            for (auto [sum, x] : llvm::zip(sums, tap.row))
                              sum = fma(tap.weight, x, sum);
                          });
        });
    team.store(total, out, query);
  });
  out.writeBack(e);
}

static void convert(Emitter &e, GatherBackwardOp op, const Team &whole,
                    int64_t registers) {
  Gather gather(op);
  Team team = teamForRounds(gather, whole);
  Value values = Addressable::forReadingChunks(e, op.getValues());
  Value dout = Addressable::forReadingChunks(e, op.getOutGrad());
  std::optional<FixedPoint> fixedPoint;
  if (op.getDeterministic())
    fixedPoint.emplace(e, values);

  team.launch("samples", dout, [&](RowPlace query) {
    team.allowRowsInFlight(registers);
    Exprs gradient = team.load(dout, query);
    e.loop(0, Round::count(e, gather, team), [&](Expr n) {
      Round round(gather, team, query, n);
      if (fixedPoint) {
        fixedPoint->observe(query, round.getSample().taps,
                            team.largest(gradient));
        reconverge(e);
      }
      Exprs own = round.forEachTap(values, Exprs(gather.getNumTaps(), e.f32(0)),
                                   [&](const Round::Visit &tap, Exprs &dots) {
                                     Expr dot = team.dot(gradient, tap.row);
                                     dots[tap.tap] =
                                         select(team.getMember() == tap.owner,
                                                dot, dots[tap.tap]);
                                   });
      e.when(round.hasSample(), [&] {
        round.getSample().writeGradients(own, op.getSampleGrads());
      });
      reconverge(e);
    });
  });

  Addressable dvalues = Addressable::forWriting(e, op.getValuesGrad());
  scatter(e, gather, whole, dout, dvalues, fixedPoint);
  dvalues.writeBack(e);
}

template <typename Op>
static LogicalResult convertAll(Operation *root, const Target &target) {
  // The gradient of a long region spills a little.
  bool needsRoom = std::is_same_v<Op, GatherBackwardOp> && !target.maySpill();
  int64_t registers = needsRoom ? 2 * kRegisters : kRegisters;
  for (Op op : collect<Op>(root)) {
    if (!op.hasPureBufferSemantics() ||
        !isa<FunctionOpInterface>(op->getParentOp()))
      return emitError(op.getLoc(),
                       "on a GPU target, a gather must be on buffers, and "
                       "outside any loop or branch");
    if (ShapedType::isDynamic(getHeadSize(op.getValues())))
      return emitError(op.getLoc(),
                       "a gather needs a static number of channels on ")
             << target.name;
    if (isa<GatherBackwardOp>(op) &&
        failed(verifyDifferentiable(op.getTaps().front(),
                                    Gather(op).getElements())))
      return failure();
    Emitter e(op);
    convert(e, op, Team(e, op.getValues(), target.getAtomicWidth()), registers);
    op.erase();
  }
  return success();
}

namespace {

struct ConvertGatherToNVVM
    : impl::ConvertGatherToNVVMPassBase<ConvertGatherToNVVM> {
  using ConvertGatherToNVVMPassBase::ConvertGatherToNVVMPassBase;

  void runOnOperation() override {
    const Target *gpu = findGpuTarget(target, getOperation().getLoc());
    if (!gpu || failed(convertAll<GatherOp>(getOperation(), *gpu)) ||
        failed(convertAll<GatherBackwardOp>(getOperation(), *gpu)))
      signalPassFailure();
  }
};

} // namespace
} // namespace mlir::attn
