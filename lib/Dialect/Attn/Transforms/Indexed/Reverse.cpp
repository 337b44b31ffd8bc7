//===- Reverse.cpp - The slots that name each key -------------------------===//

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Dialect/Attn/Transforms/Indexed/Plans.h"
#include "attn/Support/Generic.h"

namespace mlir::attn {

/// A pass of the sort merges 2^this many sorted pieces. Most parts are no
/// longer, and so are done in the first.
static constexpr int64_t kMergeBits = 7;
/// Each level of the scan sums this many counts of the one below.
static constexpr int64_t kScanWidth = 32, kScanLevels = 3;

Expr Reverse::Entry::pack() const {
  Type i64 = query.getEmitter().getI64Type();
  return (part * kMaxMembers + slot).to(i64) << 32 || query.to(i64);
}

Reverse::Entry Reverse::Entry::unpack(Expr bits) {
  Expr high = (bits >> 32).toI32();
  return {bits.toI32(), high % kMaxMembers, high / kMaxMembers};
}

Reverse Reverse::allocateFor(Emitter &e, Value members, Expr numKeys) {
  Exprs sizes = e.dims(members);
  return {allocate(e, Storage::Buffer,
                   {sizes[kBatch], ceilDiv(numKeys, kRunLength),
                    e.index(kRunBounds)},
                   e.getI32Type()),
          allocate(e, Storage::Buffer,
                   {sizes[kBatch], sizes[kList] * sizes[kListSlot]},
                   e.getI64Type())};
}

namespace {

/// Counts the entries of each part, places them in whatever order they come,
/// and then sorts each part. A bin is a part, numbered through all the blocks.
class Reverser {
public:
  Reverser(Emitter &e, Value members, const Reverse &reverse)
      : e(e), members(members), reverse(reverse),
        batches(e.dim(members, kBatch)), blocks(e.dim(reverse.bounds, 1)),
        capacity(e.dim(reverse.entries, 1)),
        perQuery(ceilDiv(e.dim(members, kListSlot), kRunLength)),
        counts(allocateZeros(e, {batches, blocks * Reverse::kParts},
                             e.getI32Type())),
        bins(allocate(e, Storage::Buffer, {batches, capacity}, e.getI32Type())),
        unsorted(allocate(e, Storage::Buffer, {e.index(2), batches, capacity},
                          e.getI64Type())) {}

  void findBounds() {
    forEachEntry([&](Expr batch, Expr bin, Expr) {
      addAtomically(e.i32(1), counts, {batch, bin});
    });

    SmallVector<Value> levels = {counts};
    while (levels.size() < kScanLevels) {
      Value below = levels.back();
      Expr size = e.dim(below, 1);
      levels.push_back(tabulate(
          e,
          allocate(e, Storage::Buffer, {batches, ceilDiv(size, kScanWidth)},
                   e.getI32Type()),
          [&](ArrayRef<Expr> at) {
            Expr first = at[1] * kScanWidth;
            return sum(below, at[0], first, min(first + kScanWidth, size));
          }));
    }
    tabulate(e, reverse.bounds, [&](ArrayRef<Expr> at) {
      Expr end = at[1] * Reverse::kParts + at[2], before = e.i32(0);
      for (Value level : levels) {
        Expr begin =
            level == levels.back() ? e.index(0) : end - end % kScanWidth;
        before = before + sum(level, at[0], begin, end);
        end = end / kScanWidth;
      }
      return before;
    });
  }

  void place() {
    forEachEntry([&](Expr batch, Expr bin, Expr entry) {
      Expr end = boundOf(batch, bin, 1);
      Expr left = addAtomically(e.i32(-1), counts, {batch, bin});
      Expr place = (end - left).toIndex();
      // It can lie outside only if the members have changed under this call.
      e.when(isBelow(place, capacity), [&] {
        e.write(entry, unsorted, {e.index(0), batch, place});
        e.write(bin, bins, {batch, place});
      });
    });
  }

  /// Every entry finds its own rank, so a key that all queries name is shared
  /// among as many threads as any other.
  void sort() {
    tabulate(e, reverse.entries, [&](ArrayRef<Expr>) { return e.i64(0); });
    Expr bits = bitLength(capacity.to(e.getI64Type())).toIndex();
    Expr threads = e.dim(members, kList) * perQuery;
    e.loop(0, select(blocks > 0, ceilDiv(bits, kMergeBits), 0), [&](Expr pass) {
      e.parallel({batches, threads}, [&](ArrayRef<Expr> at) {
        Expr total = boundOf(at[0], (blocks * Reverse::kParts - 1).toI32(), 1);
        Expr left = max(min(total.toIndex(), capacity) - at[1], 0);
        e.loop(0, ceilDiv(left.toI32(), threads.toI32()), [&](Expr n) {
          merge(pass, at[0], at[1] + n.toIndex() * threads);
        });
      });
    });
  }

private:
  void merge(Expr pass, Expr batch, Expr place) {
    Expr bin = clamp(e.read(bins, {batch, place}), 0,
                     (blocks * Reverse::kParts - 1).toI32());
    Expr begin = boundOf(batch, bin, 0).toIndex();
    Expr size = min(boundOf(batch, bin, 1).toIndex(), capacity) - begin;
    Expr sortedBits = pass * kMergeBits, mergedBits = sortedBits + kMergeBits;
    auto entryAt = [&](Expr n) {
      return e.read(unsorted, {pass % 2, batch, n});
    };

    e.when(pass == 0 || size > 1 << sortedBits, [&] {
      Expr first = begin + ((place - begin) >> mergedBits << mergedBits);
      Expr length = min(begin + size - first, 1 << mergedBits);
      Expr entry = entryAt(place);
      Expr rank = e.choose(
          pass == 0,
          [&] {
            return countOver(e.index(0), length, [&](Expr n) {
              return entryAt(first + n) < entry;
            });
          },
          [&] {
            Expr pieces = ((length - 1) >> sortedBits) + 1;
            return countOver(e.index(0), pieces, [&](Expr piece) {
              Expr start = piece << sortedBits;
              return search(min(length - start, 1 << sortedBits), [&](Expr n) {
                return entryAt(first + start + n) < entry;
              });
            });
          });
      Expr to = first + rank.toIndex(), isLast = size <= 1 << mergedBits;
      e.when(isLast, [&] { e.write(entry, reverse.entries, {batch, to}); });
      e.when(!isLast,
             [&] { e.write(entry, unsorted, {1 - pass % 2, batch, to}); });
    });
  }

  /// How many of `[0,size)` pass a test that all the first ones pass.
  Expr search(Expr size, function_ref<Expr(Expr)> test) {
    Expr steps = bitLength(size.to(e.getI64Type())).toIndex();
    return e
        .loop(0, steps, e.index(0),
              [&](Expr step, ArrayRef<Expr> found) {
                Expr more = min(found[0] + (1 << (steps - 1 - step)), size);
                return Exprs{select(test(more - 1), more, found[0])};
              })[0]
        .toI32();
  }

  void forEachEntry(function_ref<void(Expr batch, Expr bin, Expr entry)> put) {
    e.parallel(
        {batches, e.dim(members, kList), perQuery}, [&](ArrayRef<Expr> at) {
          Exprs keys =
              readRun(members, at[0], at[1], at[2], blocks * kRunLength);
          auto putSlot = [&](int64_t n, Expr part) {
            Expr slot = at[2].toI32() * kRunLength + n;
            put(at[0], keys[n] / kRunLength * Reverse::kParts + part,
                Reverse::Entry{at[1].toI32(), slot, part}.pack());
          };
          // A slot that names no key has weights of 0, so it may stand for any.
          Expr isWhole = keys[0] % kRunLength == 0;
          for (int64_t n : llvm::seq<int64_t>(1, kRunLength))
            isWhole = isWhole && (keys[n] == keys[0] + n || keys[n] < 0);
          e.when(isWhole, [&] { putSlot(0, e.i32(Reverse::kWholePart)); });
          e.when(!isWhole, [&] {
            for (int64_t n : llvm::seq(kRunLength))
              e.when(keys[n] >= 0, [&] { putSlot(n, keys[n] % kRunLength); });
          });
        });
  }

  /// Where a bin starts, or with `side` 1 where it ends.
  Expr boundOf(Expr batch, Expr bin, int64_t side) {
    return e.read(reverse.bounds,
                  {batch, bin / Reverse::kParts, bin % Reverse::kParts + side});
  }

  Expr sum(Value level, Expr batch, Expr begin, Expr end) {
    return countOver(begin, end,
                     [&](Expr n) { return e.read(level, {batch, n}); });
  }

  Emitter &e;
  Value members;
  Reverse reverse;
  Expr batches, blocks, capacity, perQuery;
  /// `bins` has that of each place. Passes take turns with `unsorted`'s halves.
  Value counts, bins, unsorted;
};

} // namespace

void Reverse::build(Emitter &e, Value members) const {
  Reverser reverser(e, members, *this);
  reverser.findBounds();
  reverser.place();
  reverser.sort();
}

} // namespace mlir::attn
