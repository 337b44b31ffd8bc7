//===- Box.cpp - Boxes of tokens on a grid --------------------------------===//

#include "attn/Dialect/Attn/Transforms/Grid/Box.h"

namespace mlir::attn {

Expr Box::placeOn(size_t axis, Expr row) const {
  int64_t inner = 1;
  for (const Span &later : ArrayRef(axes).drop_front(axis + 1))
    inner *= later.side;
  row = row / inner;
  return axes[axis].first + (axis == 0 ? row : row % axes[axis].side);
}

Exprs Box::placeOf(Expr row) const {
  return llvm::map_to_vector(llvm::seq(axes.size()),
                             [&](size_t axis) { return placeOn(axis, row); });
}

Expr Box::isReal(Expr row) const {
  Expr real = row.getEmitter().i1(true);
  for (auto [span, place] : llvm::zip(axes, placeOf(row)))
    real = real && isBelow(place, span.length);
  return real;
}

Expr Box::tokenOf(Expr row) const {
  if (!exists())
    return row;
  Expr token = row.getEmitter().i32(0);
  for (auto [span, place] : llvm::zip(axes, placeOf(row)))
    token = token * span.whole +
            min(span.inWhole(clamp(place, 0, span.length - 1)), span.whole - 1);
  return token;
}

Expr Box::isRagged() const {
  Expr ragged = axes.front().first.getEmitter().i1(false);
  for (const Span &span : axes)
    ragged = ragged || span.first < 0 || span.first + span.side > span.length;
  return ragged;
}

Box Box::onlyIf(Expr condition) const {
  Box box = *this;
  for (Span &span : MutableArrayRef(box.axes).take_front())
    span.first = select(condition, span.first, span.length);
  return box;
}

Sides Box::getSides() const {
  return llvm::map_to_vector(axes, [](const Span &x) { return x.side; });
}

Sides Box::getDilations() const {
  return llvm::map_to_vector(axes, [](const Span &x) { return x.dilation; });
}

Lattice::Lattice(Emitter &e, OnlineOpInterface op, ArrayRef<int64_t> sides,
                 ArrayRef<Expr> shifts)
    : count(e.index(1)) {
  for (auto [axis, side] : llvm::enumerate(sides)) {
    Expr whole = e(op.getGrid()[axis]);
    int64_t dilation = onAxis(op.getDilation(), axis);
    Expr shift = shifts.empty() ? e.i32(0) : shifts[axis];
    Expr spans =
        ceilDiv(ceilDiv(whole, dilation) + shift.toIndex(), side) * dilation;
    axes.push_back(
        {whole.toI32(), shift, spans, Divisor(spans), dilation, side});
    count = count * spans;
  }
}

Span Lattice::spanAt(size_t axis, Expr number) const {
  const Axis &a = axes[axis];
  Expr residue = number % a.dilation;
  return {a.whole,
          a.dilation,
          residue,
          ceilDiv(a.whole - residue, a.dilation),
          number / a.dilation * a.side - a.shift,
          a.side,
          number};
}

Span Lattice::spanBeside(size_t axis, const Span &other, Expr index) const {
  Span span = other;
  span.side = axes[axis].side;
  span.first = index * span.side - axes[axis].shift;
  span.number = other.inWhole(index);
  return span;
}

Box Lattice::at(Expr number) const {
  Box box;
  for (size_t axis : llvm::reverse(llvm::seq(axes.size()))) {
    Expr own = number;
    if (axis > 0)
      std::tie(number, own) = axes[axis].byCount.divide(number);
    box.axes.insert(box.axes.begin(), spanAt(axis, own));
  }
  return box;
}

Expr Lattice::numberOf(const Box &box) const {
  Expr number = count.getEmitter().i32(0);
  for (auto [axis, span] : llvm::zip(axes, box.axes))
    number = number * axis.byCount.value + span.number;
  return number;
}

Odometer::Odometer(ArrayRef<Expr> sizes) : count(sizes.front()) {
  for (Expr size : sizes.drop_front()) {
    count = count * size;
    size = max(size, 1);
    wheels.emplace_back(size, INT32_MAX / size + 1);
  }
}

Exprs Odometer::read(Expr step) const {
  Exprs digits;
  for (auto [size, inverse] : llvm::reverse(wheels)) {
    // The inverse is rounded up, so the quotient may be one too large.
    Expr quotient = multiplyWide(step * 2, inverse).first;
    quotient = quotient - ((step - quotient * size) >> 31);
    digits.insert(digits.begin(), step - quotient * size);
    step = quotient;
  }
  digits.insert(digits.begin(), step);
  return digits;
}

} // namespace mlir::attn
