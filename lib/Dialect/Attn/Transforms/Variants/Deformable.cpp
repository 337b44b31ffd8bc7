//===- Deformable.cpp - attn.deformable as attn.gather --------------------===//

#include "Taps.h"
#include "Variants.h"

#include "attn/Support/Generic.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace mlir::attn {
namespace {

/// Where a level lies among the rows of values.
struct Map {
  Expr start, height, width;

  Expr rowOf(Expr x, Expr y) const { return start + y * width + x; }
};

} // namespace

template <typename Op>
static Expr levelOf(Emitter &e, Op op, Expr sample) {
  if (op.getPoints().empty())
    return sample /
           (e.dim(op.getWeights(), kSample) / e.dim(op.getShapes(), 0));
  Expr level = e.index(0), end = e.index(0);
  for (Expr count : e.all(op.getPoints().drop_back())) {
    end = end + count;
    level = select(sample >= end, level + 1, level);
  }
  return level;
}

/// `shapes` and `level_start` may hold anything. A map that is larger or starts
/// further off than any values can be is made empty, so that rows fit an i32.
template <typename Op>
static Map mapOf(Emitter &e, Op op, Expr level) {
  auto side = [&](Expr of, int64_t axis) {
    Expr given = e.read(op.getShapes(), {of, e.index(axis)});
    return clamp(given.to(e.getI64Type()), 0, kMaxLength + 1);
  };
  auto addLevel = [&](Expr before, ArrayRef<Expr> rows) {
    return Exprs{min(rows[0] + side(before, 0) * side(before, 1), kMaxLength)};
  };
  Expr start = op.getLevelStart()
                   ? e.read(op.getLevelStart(), level).to(e.getI64Type())
                   : e.loop(0, level, e.i64(0), addLevel)[0];
  Expr height = side(level, 0), width = side(level, 1), size = height * width;
  Expr fits = size > 0 && size <= kMaxLength && start >= -kMaxLength &&
              start <= kMaxLength;
  return {select(fits, start, 0), select(fits, height, 0),
          select(fits, width, 0)};
}

/// Each sample's map, as i32 `[S,3]`.
template <typename Op>
static Value tabulateMaps(Emitter &e, Op op) {
  Value maps =
      allocate(e, Storage::Tensor,
               {e.dim(op.getWeights(), kSample), e.index(3)}, e.getI32Type());
  return tabulate(e, maps, [&](ArrayRef<Expr> at) {
    Map map = mapOf(e, op, levelOf(e, op, at[0]));
    return select(at[1] == 0, map.start,
                  select(at[1] == 1, map.height, map.width));
  });
}

static Taps bilinear(const Map &map, Expr x, Expr y, Expr weight) {
  Emitter &e = x.getEmitter();
  // All beyond 2 is off the map. Bringing it to -2 keeps what is not finite out
  // of the gradients, and pixels within an i32.
  Expr isNear = abs(x) <= 2 && abs(y) <= 2;
  struct Pixel {
    Expr at, share;
  };
  auto around = [&](Expr location, Expr size) {
    Expr position = fma(select(isNear, location, -2), size.toF32(), -0.5);
    Expr first = e(math::FloorOp::create(e, position)),
         beyond = position - first;
    return std::array<Pixel, 2>{
        {{first.toI32(), 1 - beyond}, {first.toI32() + 1, beyond}}};
  };
  std::array<Pixel, 2> columns = around(x, map.width);
  Taps taps;
  for (Pixel row : around(y, map.height))
    for (Pixel column : columns)
      taps.push_back(tapIf(
          isBelow(column.at, map.width) && isBelow(row.at, map.height),
          map.rowOf(column.at, row.at), weight * row.share * column.share));
  return taps;
}

static Taps discrete(const Map &map, Expr x, Expr y, Expr weight) {
  auto pixel = [](Expr location, Expr size) {
    return cellAt(fma(location, size.toF32(), 0.5), size);
  };
  return {tapIf(abs(x) < INFINITY && abs(y) < INFINITY && map.width > 0,
                map.rowOf(pixel(x, map.width), pixel(y, map.height)), weight)};
}

template <typename Op>
static auto describe(Emitter &e, Op op) {
  return [&e, maps = tabulateMaps(e, op),
          sampling = op.getDiscrete() ? discrete
                                      : bilinear](const SampleArguments &s) {
    auto field = [&](int64_t n) { return e.read(maps, {s.index, e.index(n)}); };
    return sampling({field(0), field(1), field(2)}, s.elements[0],
                    s.elements[1], s.elements[2]);
  };
}

SmallVector<Value> generalize(Emitter &e, DeformableOp op) {
  Value locations = asPairs(e, op.getLocations());
  return {gather(e, op, op.getValues(), {locations, op.getWeights()},
                 op.getOutputs().front(), describe(e, op))};
}

SmallVector<Value> generalize(Emitter &e, DeformableBackwardOp op) {
  Value locations = asPairs(e, op.getLocations());
  return gatherBackward(e, op, op.getValues(), {locations, op.getWeights()},
                        op.getOutGrad(), op.getDeterministic(), op.getOutputs(),
                        describe(e, op));
}

} // namespace mlir::attn
