//===- Bins.cpp - A counting sort on buffers ------------------------------===//

#include "Bins.h"

#include "attn/Support/Generic.h"

namespace mlir::attn {

Bins::Bins(Emitter &e, Expr groups, Expr bins, Expr lineBins, Expr capacity,
           int64_t words, ArrayRef<Expr> sizes,
           function_ref<void(ArrayRef<Expr>, Put)> entries)
    : words(words) {
  Type i32 = e.getI32Type();
  // After a group's counts comes the number of slots that its bins have taken.
  Value counts = allocateZeros(e, {groups, bins + 1}, i32);
  ranges = allocate(e, Storage::Buffer, {groups, bins, e.index(2)}, i32);
  slots = allocate(e, Storage::Buffer, {groups, e.index(words), capacity}, i32);
  auto forEachKept = [&](Put put) {
    e.parallel(sizes, [&](ArrayRef<Expr> at) {
      entries(at, [&](Expr group, Expr bin, ArrayRef<Expr> entry) {
        e.when(isBelow(bin.toIndex(), bins), [&] { put(group, bin, entry); });
      });
    });
  };

  forEachKept([&](Expr group, Expr bin, ArrayRef<Expr>) {
    addAtomically(e.i32(1), counts, {group, bin});
  });

  // Lines need not lie in order, which spares a scan of all bins.
  e.parallel({groups, bins / lineBins}, [&](ArrayRef<Expr> at) {
    Expr room = capacity.toI32();
    auto alongLine = [&](Expr start,
                         function_ref<Expr(Expr, Expr, Expr)> step) {
      return e.loop(0, lineBins, start, [&](Expr n, ArrayRef<Expr> soFar) {
        Expr bin = at[1] * lineBins + n;
        return Exprs{step(bin, e.read(counts, {at[0], bin}), soFar[0])};
      })[0];
    };
    Expr total = alongLine(
        e.i32(0), [](Expr, Expr count, Expr sum) { return sum + count; });
    Expr taken = e.choose(
        total > 0, [&] { return addAtomically(total, counts, {at[0], bins}); },
        [&] { return e.i32(0); });
    alongLine(clamp(taken, 0, room), [&](Expr bin, Expr count, Expr begin) {
      Expr end = begin + clamp(count, 0, room - begin);
      e.write(begin, ranges, {at[0], bin, e.index(0)});
      e.write(end, ranges, {at[0], bin, e.index(1)});
      return end;
    });
  });

  forEachKept([&](Expr group, Expr bin, ArrayRef<Expr> entry) {
    std::pair<Expr, Expr> range = rangeOf(group, bin);
    Expr left = addAtomically(e.i32(-1), counts, {group, bin});
    e.when(left > 0 && left <= range.second - range.first, [&] {
      for (int64_t n : llvm::seq(words))
        e.write(entry[n], slots, {group, e.index(n), range.second - left});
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
    return e.read(slots, {group, e.index(n), slot});
  });
}

} // namespace mlir::attn
