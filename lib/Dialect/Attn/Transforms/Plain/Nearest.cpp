//===- Nearest.cpp - attn.nearest4 as a search through bins ---------------===//
//
// Points are sorted into square bins of whole cells; one off the grid goes to
// the bin at the edge. Each cell walks the rings of bins around its own. A ring
// is four runs: a column on either side, then a row above and below.
//
//===----------------------------------------------------------------------===//

#include "Plain.h"

#include "attn/Support/Bins.h"

#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn {

/// Runs `body` until the first value that it returns is false. The others are
/// the state, both for the next step and for the caller.
static Exprs repeat(Emitter &e, ArrayRef<Expr> initial,
                    function_ref<Exprs(ArrayRef<Expr>)> body) {
  SmallVector<Value> state = toValues(initial);
  auto loop = scf::WhileOp::create(
      e, ValueRange(state).getTypes(), state,
      [&](OpBuilder &, Location, ValueRange now) {
        SmallVector<Value> next = toValues(body(e.all(now)));
        scf::ConditionOp::create(e, next[0], ValueRange(next).drop_front());
      },
      [&](OpBuilder &, Location, ValueRange next) {
        scf::YieldOp::create(e, next);
      });
  return e.all(loop.getResults());
}

static Exprs updateIf(Expr condition, ArrayRef<Expr> old,
                      function_ref<Exprs()> update) {
  Emitter &e = condition.getEmitter();
  auto branch = scf::IfOp::create(
      e, condition,
      [&](OpBuilder &, Location) {
        scf::YieldOp::create(e, toValues(update()));
      },
      [&](OpBuilder &, Location) { scf::YieldOp::create(e, toValues(old)); });
  return e.all(branch.getResults());
}

/// A point's coordinate as an i32, on an axis of `size` cells.
static Expr toCoordinate(Expr given, Expr size) {
  Emitter &e = given.getEmitter();
  if (given.getType().isInteger(64))
    return clamp(given, INT32_MIN, INT32_MAX).toI32();
  if (given.getType().isInteger())
    return given.toI32();
  Expr x = given.toF32();
  Expr inRange = select(x > 0, min(x, kMaxLength), 0);
  return min(e(math::RoundEvenOp::create(e, inRange)).toI32(), size - 1);
}

/// Of an i32 that has no sign. Two squares of distances fit 64 such bits.
static Expr square(Expr x) {
  Expr wide = x.unsignedTo(x.getEmitter().getI64Type());
  return wide * wide;
}

/// `best` is four pairs of a squared distance and an index, in order.
static Exprs offer(Expr distance, Expr index, ArrayRef<Expr> best) {
  auto beats = [&](size_t place) {
    return isBelow(distance, best[2 * place]) ||
           (distance == best[2 * place] && index < best[2 * place + 1]);
  };
  return updateIf(beats(3), best, [&] {
    Exprs next;
    for (size_t n : llvm::seq(best.size())) {
      Expr own = n % 2 == 0 ? distance : index;
      Expr entering = n < 2 ? own : select(beats(n / 2 - 1), best[n - 2], own);
      next.push_back(select(beats(n / 2), entering, best[n]));
    }
    return next;
  });
}

namespace {

/// A cell, seen along one axis. All are i32s.
struct Place {
  Expr cell, bin;
  /// How many bins the axis has, and how far apart their numbers are.
  Expr bins, stride;

  static Place pick(Expr first, const Place &a, const Place &b) {
    return {select(first, a.cell, b.cell), select(first, a.bin, b.bin),
            select(first, a.bins, b.bins), select(first, a.stride, b.stride)};
  }
};

/// One side of a ring, clipped to the grid.
struct Run {
  /// Its bins are `origin + step * stride`, for steps from `first` to `last`.
  Expr origin, stride, first, last;
  /// Whether it may hold a better point. If not, no later run on its side does.
  Expr open;
};

/// The search of one cell.
struct Search {
  Emitter &e;
  const Bins &bins;
  Expr batch, side;
  Place x, y;

  Run runAt(Expr number, Expr fourthBest) const {
    Expr ring = number / 4, isColumn = number % 4 < 2, after = number % 2 == 1;
    Place across = Place::pick(isColumn, x, y),
          along = Place::pick(isColumn, y, x);
    Expr line = across.bin + select(after, ring, -ring);
    Expr gap = select(after, line * side - across.cell,
                      across.cell - (line * side + side - 1));
    Expr reach = ring - isColumn.toI32();
    return {line * across.stride, along.stride, max(along.bin - reach, 0),
            min(along.bin + reach, along.bins - 1),
            isBelow(line, across.bins) &&
                !isBelow(fourthBest, square(max(gap, 0)))};
  }

  /// From a step of a run on: the run, the step and the number of the next bin
  /// that is worth a visit, or -1. As this is a loop of its own, the threads of
  /// a warp meet again before they visit, and read a crowded bin together.
  Exprs nextBin(Expr number, Expr step, Expr fourthBest) const {
    Expr none = e.i32(-1);
    Exprs found =
        repeat(e, {number, step, none, e.i32(0)}, [&](ArrayRef<Expr> now) {
          Run run = runAt(now[0], fourthBest);
          Expr last = select(run.open, run.last, -1);
          Expr at = skipEmpty(run, max(now[1], run.first), last);
          Expr hit = at <= last, closed = select(run.open, 0, now[3] + 1);
          return Exprs{!hit && closed < 4, select(hit, now[0], now[0] + 1),
                       select(hit, at, 0),
                       select(hit, run.origin + at * run.stride, none), closed};
        });
    found.pop_back();
    return found;
  }

  Expr skipEmpty(const Run &run, Expr first, Expr last) const {
    return repeat(e, first, [&](ArrayRef<Expr> at) {
      Expr skips = e.choose(
          at[0] <= last,
          [&] { return bins.isEmpty(batch, run.origin + at[0] * run.stride); },
          [&] { return e.i1(false); });
      return Exprs{skips, at[0] + skips.toI32()};
    })[0];
  }

  Exprs visit(Expr bin, ArrayRef<Expr> best) const {
    auto apart = [](Expr a, Expr b) { return max(a, b) - min(a, b); };
    return bins.forEach(batch, bin, best,
                        [&](ArrayRef<Expr> point, ArrayRef<Expr> soFar) {
                          return offer(square(apart(point[0], x.cell)) +
                                           square(apart(point[1], y.cell)),
                                       point[2], soFar);
                        });
  }

  /// The four best, as `offer` holds them.
  Exprs find() const {
    // The last run of ring 0 is the cell's own bin.
    Exprs state = {e.i32(3), e.i32(0)};
    for (int place = 0; place < 4; ++place)
      state.append({e.i64(-1), e.i32(0)});
    state = repeat(e, state, [&](ArrayRef<Expr> now) {
      ArrayRef<Expr> best = now.drop_front(2);
      Exprs next = nextBin(now[0], now[1], best[6]);
      Expr found = next[2] >= 0;
      Exprs result = {found, next[0], next[1] + 1};
      result.append(
          updateIf(found, best, [&] { return visit(next[2], best); }));
      return result;
    });
    return Exprs(ArrayRef(state).drop_front(2));
  }
};

} // namespace

/// In cells, for about two points a bin, on a narrow grid too.
static Expr chooseBinSide(Expr height, Expr width, Expr points) {
  Emitter &e = points.getEmitter();
  Expr area =
      (2 * height * width).to(e.getF64Type()) / points.to(e.getF64Type());
  return max((sqrt(area) + 0.5).toI32(),
             ceilDiv(2 * max(height, width), points).toI32());
}

LogicalResult decompose(Nearest4Op op) {
  Emitter e(op);
  Value points = op.getPoints(), table = op.getOutputs().front();
  Expr batches = e.dim(points, kBatch), count = e.dim(points, kRow);
  Expr side = chooseBinSide(e(op.getHeight()), e(op.getWidth()), count);
  Expr height = e(op.getHeight()).toI32(), width = e(op.getWidth()).toI32();
  Expr rows = ceilDiv(height, side), columns = ceilDiv(width, side);

  Bins bins(e, batches, (rows * columns).toIndex(), count, /*words=*/3,
            {batches, count}, [&](ArrayRef<Expr> at, Bins::Put put) {
              auto coordinate = [&](int64_t axis, Expr size) {
                return toCoordinate(
                    e.read(points, {at[0], at[1], e.index(axis)}), size);
              };
              Expr x = coordinate(0, width), y = coordinate(1, height);
              put(at[0],
                  clamp(y, 0, height - 1) / side * columns +
                      clamp(x, 0, width - 1) / side,
                  {x, y, at[1].toI32()});
            });

  e.parallel({batches, e.dim(table, 1)}, [&](ArrayRef<Expr> at) {
    Expr x = at[1].toI32() % width, y = at[1].toI32() / width;
    Exprs best = Search{
        e,
        bins,
        at[0],
        side,
        {x, x / side, columns, e.i32(1)},
        {y, y / side, rows,
         columns}}.find();
    for (int64_t place : llvm::seq(4))
      e.write(best[2 * place + 1], table, {at[0], at[1], e.index(place)});
  });
  return success();
}

} // namespace mlir::attn
