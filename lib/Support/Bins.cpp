//===- Bins.cpp - A counting sort on buffers ------------------------------===//

#include "attn/Support/Bins.h"

#include "attn/Support/Generic.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn {

/// Returns the count from before.
static Expr addAtomically(Expr amount, Value counts, Expr group, Expr bin) {
  Emitter &e = amount.getEmitter();
  return e(
      memref::AtomicRMWOp::create(e, arith::AtomicRMWKind::addi, amount, counts,
                                  toValues({group.toIndex(), bin.toIndex()})));
}

Bins::Bins(Emitter &e, Expr groups, Expr bins, Expr capacity, int64_t words,
           ArrayRef<Expr> sizes,
           function_ref<void(ArrayRef<Expr>, Put)> entries)
    : words(words) {
  Type i32 = e.getI32Type();
  // After a group's counts comes the number of slots that its bins have taken.
  Value counts = allocateZeros(e, {groups, bins + 1}, i32);
  ranges = allocate(e, Storage::Buffer, {groups, bins, e.index(2)}, i32);
  slots = allocate(e, Storage::Buffer, {groups, capacity, e.index(words)}, i32);
  auto forEachKept = [&](Put put) {
    e.parallel(sizes, [&](ArrayRef<Expr> at) {
      entries(at, [&](Expr group, Expr bin, ArrayRef<Expr> entry) {
        e.when(isBelow(bin.toIndex(), bins), [&] { put(group, bin, entry); });
      });
    });
  };

  forEachKept([&](Expr group, Expr bin, ArrayRef<Expr>) {
    addAtomically(e.i32(1), counts, group, bin);
  });

  // Bins need not lie in order, which spares a scan.
  e.parallel({groups, bins}, [&](ArrayRef<Expr> at) {
    Expr count = e.read(counts, at), room = capacity.toI32();
    Expr taken = e.choose(
        count > 0, [&] { return addAtomically(count, counts, at[0], bins); },
        [&] { return e.i32(0); });
    Expr begin = clamp(taken, 0, room);
    e.write(begin, ranges, {at[0], at[1], e.index(0)});
    e.write(begin + clamp(count, 0, room - begin), ranges,
            {at[0], at[1], e.index(1)});
  });

  forEachKept([&](Expr group, Expr bin, ArrayRef<Expr> entry) {
    std::pair<Expr, Expr> range = rangeOf(group, bin);
    Expr left = addAtomically(e.i32(-1), counts, group, bin);
    e.when(left > 0 && left <= range.second - range.first, [&] {
      for (int64_t n : llvm::seq(words))
        e.write(entry[n], slots, {group, range.second - left, e.index(n)});
    });
  });
}

std::pair<Expr, Expr> Bins::rangeOf(Expr group, Expr bin) const {
  Emitter &e = group.getEmitter();
  return {e.read(ranges, {group, bin, e.index(0)}),
          e.read(ranges, {group, bin, e.index(1)})};
}

Exprs Bins::entryAt(Expr group, Expr slot) const {
  Emitter &e = group.getEmitter();
  return llvm::map_to_vector(llvm::seq(words), [&](int64_t n) {
    return e.read(slots, {group, slot, e.index(n)});
  });
}

Expr Bins::isEmpty(Expr group, Expr bin) const {
  auto [begin, end] = rangeOf(group, bin);
  return begin == end;
}

Exprs Bins::forEach(
    Expr group, Expr bin, ArrayRef<Expr> carried,
    function_ref<Exprs(ArrayRef<Expr>, ArrayRef<Expr>)> body) const {
  Emitter &e = group.getEmitter();
  auto [begin, end] = rangeOf(group, bin);
  return e.loop(begin, end, carried, [&](Expr slot, ArrayRef<Expr> soFar) {
    return body(entryAt(group, slot), soFar);
  });
}

} // namespace mlir::attn
