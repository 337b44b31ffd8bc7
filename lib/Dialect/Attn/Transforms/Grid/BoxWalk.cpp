//===- BoxWalk.cpp - The boxes that a box visits --------------------------===//

#include "attn/Dialect/Attn/Transforms/Grid/BoxWalk.h"

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Support/Generic.h"

namespace mlir::attn {

Sight look(OnlineOpInterface op, ArrayRef<Expr> arguments, Expr numKeys) {
  Emitter &e = numKeys.getEmitter();
  Expr zero = e.i32(0);
  if (op.getVisit().empty())
    return {zero, numKeys, zero, op.getMask().empty() ? numKeys : zero};
  Exprs ranges = inlineRegion(e, op.getVisit(), arguments);
  Expr begin = clamp(ranges[0], 0, numKeys);
  return {begin, clamp(ranges[1], begin, numKeys), ranges[2],
          min(ranges[3], numKeys)};
}

Sight look(OnlineOpInterface op, size_t axis, const Span &queries) {
  Expr number = queries.first.getEmitter().i32(static_cast<int64_t>(axis));
  Sight sight =
      look(op, {number, queries.length, queries.first, queries.getLast()},
           queries.length);
  // The shorter of the interleaved grids may end before their last span.
  if (queries.dilation > 1)
    sight.end = select(queries.first < queries.length, sight.end, sight.begin);
  return sight;
}

BoxWalk::BoxWalk(OnlineOpInterface op, const Box &queries,
                 ArrayRef<int64_t> sides)
    : corner(queries) {
  Exprs counts;
  for (auto [axis, span] : llvm::enumerate(corner.axes)) {
    const Sight &sight = sights.emplace_back(look(op, axis, span));
    span.first = sight.begin;
    span.side = sides[axis];
    counts.push_back(ceilDiv(sight.end - sight.begin, span.side));
  }
  odometer = Odometer(counts);
  corner = corner.onlyIf(getNumSteps() > 0);
}

Box BoxWalk::at(Expr step) const {
  Box box = corner;
  for (auto [span, digit] : llvm::zip(box.axes, odometer.read(step)))
    span.first = span.first + digit * span.side;
  return box;
}

BoxVisitors::BoxVisitors(Emitter &e, OnlineOpInterface op,
                         ArrayRef<int64_t> querySides,
                         ArrayRef<int64_t> keySides)
    : queries(e, op, querySides) {
  auto axes = llvm::seq(querySides.size());
  auto spansInGrid = [&](size_t axis) {
    return (queries.getCount(axis) / onAxis(op.getDilation(), axis)).toI32();
  };
  // A box of keys starts where the middle queries start to see.
  keys = Lattice(e, op, keySides, llvm::map_to_vector(axes, [&](size_t axis) {
                   Span middle =
                       queries.spanBeside(axis, queries.spanAt(axis, e.i32(0)),
                                          max(spansInGrid(axis) - 1, 0) / 2);
                   int64_t side = keySides[axis];
                   return (side - look(op, axis, middle).begin % side) % side;
                 }));

  Expr most = e.index(0);
  for (size_t axis : axes)
    most = max(most, keys.getCount(axis));
  ranges =
      allocate(e, Storage::Buffer,
               {e.index(static_cast<int64_t>(axes.size())), most, e.index(2)},
               e.getI32Type());
  e.parallel(most, [&](ArrayRef<Expr> at) {
    for (size_t axis : axes) {
      Span own = keys.spanAt(axis, at[0].toI32());
      Exprs range =
          e.loop(0, spansInGrid(axis), {e.i32(INT32_MAX), e.i32(0)},
                 [&](Expr n, ArrayRef<Expr> soFar) {
                   Expr meets = look(op, axis, queries.spanBeside(axis, own, n))
                                    .meets(own.first, own.side);
                   return Exprs{select(meets, min(soFar[0], n), soFar[0]),
                                select(meets, n + 1, soFar[1])};
                 });
      Expr row = e.index(static_cast<int64_t>(axis)),
           first = min(range[0], range[1]);
      e.write(first, ranges, {row, at[0], e.index(0)});
      e.write(range[1] - first, ranges, {row, at[0], e.index(1)});
    }
  });
}

BoxVisitors::Range BoxVisitors::find(const Box &box) const {
  Emitter &e = keys.getCount().getEmitter();
  Exprs firsts, counts;
  for (auto [axis, span] : llvm::enumerate(box.axes)) {
    Expr row = e.index(static_cast<int64_t>(axis));
    firsts.push_back(e.read(ranges, {row, span.number, e.index(0)}));
    counts.push_back(e.read(ranges, {row, span.number, e.index(1)}));
  }
  return {box, firsts, Odometer(counts)};
}

Box BoxVisitors::at(const Range &range, Expr step) const {
  Box box;
  for (auto [axis, digit] : llvm::enumerate(range.odometer.read(step)))
    box.axes.push_back(queries.spanBeside(axis, range.keys.axes[axis],
                                          range.firsts[axis] + digit));
  return box.onlyIf(range.odometer.getCount() > 0);
}

} // namespace mlir::attn
