//===- Plan.cpp - The runs that a group of queries shares -----------------===//

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Dialect/Attn/Transforms/Indexed/Plans.h"
#include "attn/Support/Generic.h"

namespace mlir::attn {

Exprs readRun(Value members, Expr batch, Expr query, Expr run, Expr limit) {
  Emitter &e = batch.getEmitter();
  Expr length = e.dim(members, kListSlot);
  return llvm::map_to_vector(llvm::seq(kRunLength), [&](int64_t n) {
    Expr slot = run * kRunLength + n;
    Expr key = e.read(members, {batch, query, min(slot, length - 1)});
    return select(slot < length && isBelow(key, limit.to(key.getType())),
                  key.toI32(), -1);
  });
}

Plan Plan::allocateFor(Emitter &e, Value members) {
  Exprs sizes = e.dims(members);
  Expr groups = ceilDiv(sizes[kList], kGroupQueries);
  Expr room = ceilDiv(sizes[kListSlot], kSlotsPerRun) + kSpareRuns;
  return {allocate(e, Storage::Buffer, {sizes[kBatch], groups}, e.getI32Type()),
          allocate(e, Storage::Buffer,
                   {sizes[kBatch], groups, room, e.index(kRunWords)},
                   e.getI32Type())};
}

namespace {

/// Of equal runs in a group, the first is their leader, and takes a place in
/// the plan. A run that a query repeats needs a place for each time.
class Planner {
public:
  Planner(Emitter &e, Value members)
      : e(e), members(members), queries(e.dim(members, kList)),
        perQuery(ceilDiv(e.dim(members, kListSlot), kRunLength)),
        hashes(allocateItems()), leaders(allocateItems()) {}

  void hashRuns() {
    forEachItem([&](const Item &item) {
      Expr hash = e.i32(0);
      for (Expr key : keysOf(item, item.number)) {
        hash = (hash ^ key) * 0x2C1B3C6D;
        hash = hash ^ hash >> 15;
      }
      e.write(hash, hashes, placeOf(item, item.number));
    });
  }

  void findLeaders() {
    forEachItem([&](const Item &item) {
      Expr hash = e.read(hashes, placeOf(item, item.number));
      auto isLike = [&](Expr other) {
        return e.read(hashes, placeOf(item, other)) == hash;
      };
      Expr width = perQuery.toI32(), own = item.number - item.run.toI32();
      Expr repeats = countOver(own, item.number, isLike);

      // The lists before this one, backwards, so that the first match stays.
      Expr leader = e.loop(
          0, (item.query % kGroupQueries).toI32(), item.number,
          [&](Expr back, ArrayRef<Expr> soFar) {
            Expr first = own - (back + 1) * width;
            return Exprs{e.loop(first, first + width, {soFar[0], repeats},
                                [&](Expr other, ArrayRef<Expr> state) {
                                  Expr like = isLike(other);
                                  return Exprs{select(like && state[1] == 0,
                                                      other, state[0]),
                                               state[1] - like.toI32()};
                                })[0]};
          })[0];

      // Runs that only hash alike stay apart.
      Expr same = e.i1(true);
      for (auto [key, other] :
           llvm::zip(keysOf(item, item.number), keysOf(item, leader)))
        same = same && key == other;
      e.write(select(same, leader, item.number), leaders,
              placeOf(item, item.number));
    });
  }

  void fill(const Plan &plan) {
    tabulate(e, plan.runs, [&](ArrayRef<Expr>) { return e.i32(-1); });
    forEachItem([&](const Item &item) {
      auto leads = [&](Expr other) {
        return e.read(leaders, placeOf(item, other)) == other;
      };
      Expr room = e.dim(plan.runs, 2).toI32();
      Expr leader = e.read(leaders, placeOf(item, item.number));
      Expr place = countOver(e.i32(0), leader, leads);
      Expr row = item.query % kGroupQueries;
      auto word = [&](Expr n) {
        return Exprs{item.batch, item.group, place.toIndex(), n};
      };
      e.when(place < room, [&] {
        // Four queries share a word, whose bytes start as 255.
        Expr change = (item.run.toI32() - 255) << (row % 4 * 8).toI32();
        addAtomically(change, plan.runs, word(kRunLength + row / 4));
        e.when(leader == item.number, [&] {
          for (auto [n, key] : llvm::enumerate(keysOf(item, leader)))
            e.write(key, plan.runs, word(e.index(static_cast<int64_t>(n))));
        });
      });
      Expr isLast = row == kGroupQueries - 1 || item.query == queries - 1;
      e.when(isLast && item.run == perQuery - 1, [&] {
        Expr total = place + countOver(leader, item.number + 1, leads);
        e.write(select(total <= room, total, -1), plan.counts,
                {item.batch, item.group});
      });
    });
  }

private:
  /// One run of one query. `number` is an i32 that counts within the group.
  struct Item {
    Expr batch, query, run, group, number;
  };

  Value allocateItems() {
    return allocate(e, Storage::Buffer,
                    {e.dim(members, kBatch), ceilDiv(queries, kGroupQueries),
                     perQuery * kGroupQueries},
                    e.getI32Type());
  }

  static Exprs placeOf(const Item &neighbour, Expr number) {
    return {neighbour.batch, neighbour.group, number};
  }

  Exprs keysOf(const Item &neighbour, Expr number) {
    Expr width = perQuery.toI32();
    return readRun(members, neighbour.batch,
                   neighbour.group * kGroupQueries + (number / width).toIndex(),
                   (number % width).toIndex(), e.index(kMaxLength));
  }

  void forEachItem(function_ref<void(const Item &)> body) {
    e.parallel({e.dim(members, kBatch), queries, perQuery},
               [&](ArrayRef<Expr> at) {
                 body({at[0], at[1], at[2], at[1] / kGroupQueries,
                       (at[1] % kGroupQueries * perQuery + at[2]).toI32()});
               });
  }

  Emitter &e;
  Value members;
  Expr queries, perQuery;
  Value hashes, leaders;
};

} // namespace

void Plan::build(Emitter &e, Value members) const {
  Planner planner(e, members);
  planner.hashRuns();
  planner.findLeaders();
  planner.fill(*this);
}

} // namespace mlir::attn
