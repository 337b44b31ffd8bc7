//===- Reductions.cpp - Sums along rows, by teams of lanes ----------------===//

#include "Reductions.h"
#include "Runs.h"
#include "Steps.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Dialect/Attn/Transforms/Elementwise.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Linalg/Utils/Utils.h"

namespace mlir::attn {

/// The op that joins a step's term to the result so far, or null.
static Operation *getCombiner(linalg::LinalgOp op) {
  BlockArgument soFar = op.getRegionOutputArgs().front();
  Value yielded = op.getBlock()->getTerminator()->getOperand(0);
  Operation *combiner = yielded.getDefiningOp();
  return soFar.hasOneUse() && *soFar.user_begin() == combiner &&
                 yielded.hasOneUse() && arith::getNeutralElement(combiner)
             ? combiner
             : nullptr;
}

bool reducesRows(Operation *any) {
  auto op = dyn_cast<linalg::LinalgOp>(any);
  if (!op || op.getNumDpsInits() != 1 || op.getNumReductionLoops() != 1 ||
      !linalg::isReductionIterator(op.getIteratorTypesArray().back()) ||
      !op.hasOnlyProjectedPermutations() || !hasRuns(op))
    return false;
  SmallVector<AffineMap> maps = op.getIndexingMapsArray();
  AffineMap written = maps.pop_back_val();
  unsigned last = op.getNumLoops() - 1;
  // Down a column, a thread for each result already reads beside its neighbour.
  auto isAlongRows = [&](AffineMap map) {
    return !map.isFunctionOfDim(last) ||
           map.getResults().back().isFunctionOfDim(last);
  };
  Type element = op.getRegionOutputArgs().front().getType();
  return llvm::all_of(maps, isAlongRows) && written.getNumResults() == last &&
         !written.isFunctionOfDim(last) &&
         (element.isF32() || element.isInteger(32)) && getCombiner(op);
}

/// Erases a fill of the output that nothing sees before `op`, and returns its
/// value. Null if there is none.
static Value absorbFill(linalg::LinalgOp op) {
  Operation *before = op->getPrevNode();
  while (before && isMemoryEffectFree(before))
    before = before->getPrevNode();
  auto fill = dyn_cast_or_null<linalg::FillOp>(before);
  if (!fill || fill.output() != op.getDpsInits().front() ||
      llvm::is_contained(op.getDpsInputs(), fill.output()))
    return nullptr;
  Value value = fill.value();
  fill.erase();
  return value;
}

namespace {

/// The lanes of a team take a row's runs in turn, and then join their results.
class Reduction {
public:
  explicit Reduction(linalg::LinalgOp op)
      : e(op), op(op), combiner(getCombiner(op)), portion(Portion::of(op)),
        sizes(getLoopSizes(e, op)), length(sizes.pop_back_val()) {
    int64_t known = op.getStaticLoopRanges().back();
    while (ShapedType::isStatic(known) && team > 1 &&
           known <= team / 2 * portion.lanes * portion.runs)
      team /= 2;
  }

  void launch(Value start) {
    Steps rows(e, sizes);
    rows.prepareDivisors();
    Expr count = rows.count();
    // Warps are whole, for their exchanges. Spare teams repeat the last row.
    Expr threads = ceilDiv(count * team, kWarpThreads) * kWarpThreads;
    launchSteps(
        e, "reduce", threads, kRunThreads, std::nullopt,
        [&](ArrayRef<Expr> thread) {
          Expr row = thread[0] / team, member = thread[0] % team;
          Exprs at = rows.split(min(row, count - 1));
          Expr total =
              combineLanes(reduceShare(at, member), team,
                           [&](Expr a, Expr b) { return combine(a, b); });
          e.when(member == 0 && row < count, [&] { store(at, start, total); });
        });
  }

private:
  Expr combine(Expr a, Expr b) {
    Operation *copy = e.clone(*combiner);
    copy->setOperands({a, b});
    return e(copy->getResult(0));
  }

  /// Over the runs that fall to one `member` of the team.
  Expr reduceShare(ArrayRef<Expr> row, Expr member) {
    int64_t distance = team * portion.lanes, round = distance * portion.runs;
    Expr neutral =
        e(arith::ConstantOp::create(e, *arith::getNeutralElement(combiner)));
    return e.loop(
        0, ceilDiv(length, round), neutral, [&](Expr n, ArrayRef<Expr> soFar) {
          return Exprs{addRuns(row, n * round + member * portion.lanes,
                               distance, soFar[0])};
        })[0];
  }

  /// Adds runs that lie `distance` apart, from the step `first` on. One that
  /// would lie past the end loads the row's last element, and does not count.
  Expr addRuns(ArrayRef<Expr> row, Expr first, int64_t distance, Expr total) {
    std::vector<std::tuple<Runs, SmallVector<Exprs>, Expr>> started;
    for (int64_t n : llvm::seq(portion.runs)) {
      Expr begin = first + n * distance;
      Expr last = clamp(length - 1 - begin, -1, portion.lanes - 1).toI32();
      Exprs at(row);
      at.push_back(min(begin, length - 1));
      Runs runs(e, op, at, /*onGpu=*/true);
      started.emplace_back(runs, runs.loadLanes(portion.lanes, max(last, 0)),
                           last);
    }
    for (auto &[runs, lanes, last] : started)
      for (auto [n, elements] : llvm::enumerate(lanes)) {
        auto lane = static_cast<int64_t>(n);
        elements.back() = total;
        total = select(lane <= last,
                       runs.compute(elements, clamp(last, 0, lane))[0], total);
      }
    return total;
  }

  void store(ArrayRef<Expr> row, Value start, Expr total) {
    OpOperand *output = op.getDpsInitOperand(0);
    Exprs at = getIndices(*output, row);
    e.write(combine(start ? e(start) : e.read(output->get(), at), total),
            output->get(), at);
  }

  Emitter e;
  linalg::LinalgOp op;
  Operation *combiner;
  Portion portion;
  /// Of all loops but the last, whose size is `length`.
  Exprs sizes;
  Expr length;
  int64_t team = kWarpThreads;
};

} // namespace

/// Promises of no NaN or no overflow hold neither for the neutral element nor
/// in another order.
static void dropPromises(Operation *combiner) {
  if (auto real = dyn_cast<arith::ArithFastMathInterface>(combiner))
    combiner->setAttr(
        real.getFastMathAttrName(),
        arith::FastMathFlagsAttr::get(combiner->getContext(), {}));
  if (auto integer =
          dyn_cast<arith::ArithIntegerOverflowFlagsInterface>(combiner))
    combiner->setAttr(
        integer.getIntegerOverflowAttrName(),
        arith::IntegerOverflowFlagsAttr::get(combiner->getContext(), {}));
}

void outlineReduction(linalg::LinalgOp op) {
  dropPromises(getCombiner(op));
  Value start = absorbFill(op);
  Reduction(op).launch(start);
  op->erase();
}

} // namespace mlir::attn
