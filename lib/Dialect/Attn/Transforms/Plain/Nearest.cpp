//===- Nearest.cpp - attn.nearest4 as a search through bins ---------------===//
//
// Points are sorted into square bins of whole cells; one off the grid goes to
// the bin at the edge. Each cell takes the lines of bins from its own outwards.
// A line's points lie in the order of its bins, so a walk along it steps from
// one occupied bin to the next, however many empty ones lie between.
//
//===----------------------------------------------------------------------===//

#include "Bins.h"
#include "Plain.h"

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
  return condition.getEmitter().chooseAll(condition, update,
                                          [&] { return Exprs(old); });
}

static Exprs join(Exprs front, ArrayRef<Expr> rest) {
  llvm::append_range(front, rest);
  return front;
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

namespace {

/// A point, by its squared distance from a cell.
struct Candidate {
  Expr distance, index;

  /// `best` is four pairs of a distance and an index, in order.
  Expr beats(ArrayRef<Expr> best, size_t place) const {
    return isBelow(distance, best[2 * place]) ||
           (distance == best[2 * place] && index < best[2 * place + 1]);
  }

  Exprs enter(ArrayRef<Expr> best) const {
    return updateIf(beats(best, 3), best, [&] {
      Exprs next;
      for (size_t n : llvm::seq(best.size())) {
        Expr own = n % 2 == 0 ? distance : index;
        Expr entering =
            n < 2 ? own : select(beats(best, n / 2 - 1), best[n - 2], own);
        next.push_back(select(beats(best, n / 2), entering, best[n]));
      }
      return next;
    });
  }
};

/// One axis of the grid. All are i32s.
struct GridAxis {
  Expr cells, side, bins;

  Expr binOf(Expr coordinate) const {
    return clamp(coordinate, 0, cells - 1) / side;
  }
  /// No point of `bin` is nearer to `cell` than this.
  Expr gap(Expr cell, Expr bin) const {
    return max(max(bin * side - cell, cell - (bin * side + side - 1)), 0);
  }
};

/// The search of one cell. It carries `best`, as a Candidate takes that.
struct Search {
  Emitter &e;
  const Bins &bins;
  GridAxis across, down;
  Expr batch, x, y;

  static Expr mayImprove(Expr distance, ArrayRef<Expr> best) {
    return !isBelow(best[6], distance);
  }

  Candidate candidateAt(Expr slot) const {
    auto apart = [](Expr a, Expr b) { return max(a, b) - min(a, b); };
    Exprs point = bins.entryAt(batch, slot);
    return {square(apart(point[0], x)) + square(apart(point[1], y)), point[2]};
  }

  /// Most points of a crowded bin lose. So a whole group is tested first, with
  /// one branch, and with its loads in flight together.
  Exprs visit(Expr begin, Expr end, ArrayRef<Expr> initial) const {
    constexpr int64_t kGroup = 8;
    auto visitGroup = [&](Expr n, ArrayRef<Expr> best) {
      Expr from = begin + n * kGroup, count = min(end - from, kGroup);
      auto anyEnters = [&] {
        Expr any = e.i1(false);
        for (int64_t k : llvm::seq(kGroup))
          any = any || candidateAt(from.toIndex() + k).beats(best, 3);
        return any;
      };
      Expr matters =
          e.choose(count == kGroup, anyEnters, [&] { return e.i1(true); });
      return e.loop(from, from + select(matters, count, 0), best,
                    [&](Expr slot, ArrayRef<Expr> soFar) {
                      return candidateAt(slot).enter(soFar);
                    });
    };
    return e.loop(0, ceilDiv(end - begin, kGroup), initial, visitGroup);
  }

  /// Walks to the right, and then to the left. As one loop does both, the
  /// threads of a warp read a crowded bin together, on whichever side they are.
  Exprs searchLine(Expr line, Expr least, ArrayRef<Expr> initial) const {
    Expr origin = line * across.bins;
    Expr begin = bins.rangeOf(batch, origin).first,
         own = bins.rangeOf(batch, origin + across.binOf(x)).first,
         end = bins.rangeOf(batch, origin + across.bins - 1).second;
    // The slots from `left` to `right` are done with. A step stays in the line
    // and moves on, whatever a slot holds.
    auto step = [&](ArrayRef<Expr> now) {
      Expr left = now[0], right = now[1], goesRight = right < end;
      ArrayRef<Expr> best = now.drop_front(2);
      Expr slot = select(goesRight, right, left - 1);
      Expr column = clamp(bins.entryAt(batch, slot)[3], 0, across.bins - 1);
      Expr open = mayImprove(least + square(across.gap(x, column)), best);
      auto [first, last] = bins.rangeOf(batch, origin + column);
      left = select(goesRight, left, select(open, min(first, slot), begin));
      right = select(goesRight && open, max(last, slot + 1), end);
      return join({left > begin || right < end, left, right},
                  visit(first, select(open, last, first), best));
    };
    return updateIf(begin < end, initial, [&] {
      Exprs state = repeat(e, join({own, own}, initial), step);
      return Exprs(ArrayRef(state).drop_front(2));
    });
  }

  /// Takes lines below and above in turn, until both sides are closed.
  Exprs find() const {
    Exprs state = {e.i32(0), e.i1(true)};
    for (int place = 0; place < 4; ++place)
      state.append({e.i64(-1), e.i32(0)});
    Expr own = down.binOf(y);
    state = repeat(e, state, [&](ArrayRef<Expr> now) {
      Expr turn = now[0], wasOpen = now[1], away = (turn + 1) / 2;
      ArrayRef<Expr> best = now.drop_front(2);
      Expr line = own + select(turn % 2 == 1, away, -away);
      Expr least = square(down.gap(y, line));
      Expr open = isBelow(line, down.bins) && mayImprove(least, best);
      Exprs better =
          updateIf(open, best, [&] { return searchLine(line, least, best); });
      return join({open || wasOpen, turn + 1, open}, better);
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
  GridAxis across{width, side, ceilDiv(width, side)},
      down{height, side, ceilDiv(height, side)};

  // An entry is a point's x, y and index, and the column of its bin.
  auto entries = [&](ArrayRef<Expr> at, Bins::Put put) {
    auto coordinate = [&](int64_t axis, Expr size) {
      return toCoordinate(e.read(points, {at[0], at[1], e.index(axis)}), size);
    };
    Expr x = coordinate(0, width), y = coordinate(1, height),
         column = across.binOf(x);
    put(at[0], down.binOf(y) * across.bins + column,
        {x, y, at[1].toI32(), column});
  };
  Bins bins(e, batches, (down.bins * across.bins).toIndex(),
            across.bins.toIndex(), count, /*words=*/4, {batches, count},
            entries);

  e.parallel({batches, e.dim(table, 1)}, [&](ArrayRef<Expr> at) {
    Expr x = at[1].toI32() % width, y = at[1].toI32() / width;
    Exprs best = Search{e, bins, across, down, at[0], x, y}.find();
    for (int64_t place : llvm::seq(4))
      e.write(best[2 * place + 1], table, {at[0], at[1], e.index(place)});
  });
  return success();
}

} // namespace mlir::attn
