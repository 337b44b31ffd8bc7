//===- Worker.cpp - One thread's part in a sweep over lists ---------------===//

#include "attn/Dialect/Attn/Transforms/Indexed/Worker.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

static Expr sizeOf(Emitter &e, Value array, size_t axis) {
  return e.dim(array, static_cast<int64_t>(axis)).toI32();
}

static Exprs withLast(ArrayRef<Expr> at, Expr last) {
  Exprs moved(at);
  moved.back() = last;
  return moved;
}

Expr Worker::isInRange(Value array, ArrayRef<Expr> at) {
  size_t last = at.size() - 1;
  return isBelow(at[last - 1], sizeOf(e, array, last - 1)) &&
         isBelow(at[last], sizeOf(e, array, last));
}

Exprs Worker::read(Value array, ArrayRef<Expr> at, int64_t count, Layout) {
  Expr zero = e.materialize(0, getElementTypeOrSelf(array));
  return e.chooseAll(
      isInRange(array, at),
      [&] {
        Expr last = sizeOf(e, array, at.size() - 1) - 1;
        Exprs elements = {e.read(array, at)};
        for (int64_t n : llvm::seq<int64_t>(1, count)) {
          Expr index = at.back() + n;
          elements.push_back(
              select(index <= last,
                     e.read(array, withLast(at, min(index, last))), zero));
        }
        return elements;
      },
      [&] { return Exprs(count, zero); });
}

void Worker::write(ArrayRef<Expr> elements, Value array, ArrayRef<Expr> at,
                   Layout) {
  for (size_t n : llvm::seq(elements.size())) {
    Exprs place = withLast(at, at.back() + static_cast<int64_t>(n));
    e.when(isInRange(array, place),
           [&] { e.write(elements[n], array, place); });
  }
}

void Worker::repeat(Expr times, State state, function_ref<void(Expr)> body) {
  auto gather = [&] {
    Exprs all;
    for (Exprs *list : state)
      all.append(*list);
    return all;
  };
  auto scatter = [&](ArrayRef<Expr> all) {
    for (Exprs *list : state) {
      list->assign(all.take_front(list->size()));
      all = all.drop_front(list->size());
    }
  };
  scatter(e.loop(0, times, gather(), [&](Expr n, ArrayRef<Expr> carried) {
    scatter(carried);
    body(n);
    return gather();
  }));
}

void Worker::walkMembers(Value members, State state, Step step) {
  Expr length = sizeOf(e, members, kListSlot);
  repeat(ceilDiv(length, width), state, [&](Expr n) {
    Expr first = n * width;
    Exprs keys = read(members, {batch, rows[0], first}, width);
    for (int64_t slot : llvm::seq(width))
      keys[slot] =
          select(first + slot < length && isBelow(keys[slot], kMaxLength),
                 keys[slot].toI32(), -1);
    step(keys, {first});
  });
}

Expr Worker::readBound(const Reverse &reverse, Expr part) {
  Expr bound = read(reverse.bounds, {batch, rows[0] / kRunLength, part}, 1)[0];
  return clamp(bound, 0, sizeOf(e, reverse.entries, 1));
}

Expr Worker::readEntry(const Reverse &reverse, Expr place) {
  return e.choose(
      place >= 0, [&] { return e.read(reverse.entries, {batch, place}); },
      [&] { return e.i64(-1); });
}

void Worker::visitEntries(ArrayRef<Expr> entries, Step step) {
  Expr key = rows[0] % kRunLength;
  Exprs queries, slots;
  for (Expr entry : entries) {
    auto [query, slot, part] = Reverse::Entry::unpack(entry);
    queries.push_back(query);
    slots.push_back(select(part == Reverse::kWholePart, slot + key,
                           select(part == key, slot, -1)));
  }
  step(queries, slots);
}

/// The key's own part, and then that of whole runs.
void Worker::walkEntries(const Reverse &reverse, State state, Step step) {
  auto rangeOf = [&](Expr part) {
    Expr begin = readBound(reverse, part);
    return std::pair(begin, max(readBound(reverse, part + 1) - begin, 0));
  };
  std::pair<Expr, Expr> own = rangeOf(rows[0] % kRunLength),
                        whole = rangeOf(e.i32(Reverse::kWholePart));
  repeat(ceilDiv(own.second + whole.second, width), state, [&](Expr n) {
    Exprs entries = llvm::map_to_vector(llvm::seq(width), [&](int64_t lane) {
      Expr number = n * width + lane, rest = number - own.second;
      Expr later = select(isBelow(rest, whole.second), whole.first + rest, -1);
      return readEntry(reverse, select(isBelow(number, own.second),
                                       own.first + number, later));
    });
    visitEntries(entries, step);
  });
}

} // namespace mlir::attn
