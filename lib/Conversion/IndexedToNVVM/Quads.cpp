//===- Quads.cpp - Steps on the tensor cores ------------------------------===//

#include "Quads.h"
#include "Words.h"
#include "lib/Conversion/GPUCommon/Mma.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

/// A lane has 4 indices of a product's inner axis. In a result, it has columns
/// `2 * member` and the next; of a B operand, column `quad`.
static constexpr int64_t kInner = 4;

SmallVector<Value> QuadWorker::leftOperand(ArrayRef<Expr> values, int64_t n,
                                           Type element) {
  SmallVector<Value> words(4, e.i32(0));
  size_t length = values.size() / rows.size();
  for (size_t row : llvm::seq(rows.size()))
    for (auto [half, word] : llvm::enumerate(packWords(
             values.slice(row * length + n * kInner, kInner), element)))
      words[2 * half + row] = word;
  return words;
}

/// Column c of product n is other `2 * n + c % 2` of member `c / 2`, which
/// gives each lane the results of its own others.
Worker::Others QuadWorker::fetch(Others others) {
  for (int64_t n = 0; n < width; n += 2) {
    Expr offered = select(quad % 2 == 0, others.rows[n], others.rows[n + 1]);
    Expr row = fromLane(offered, quad % 2 * kLanes + quad / 2);
    others.loaded.push_back(
        packWords(loadChunks(others.tokens, others.head, row),
                  getElementTypeOrSelf(others.tokens)));
  }
  return others;
}

Exprs QuadWorker::multiply(ArrayRef<Expr> own, const Others &others) {
  Type element = getElementTypeOrSelf(others.tokens);
  Exprs products(rows.size() * width);
  for (auto [column, words] : llvm::enumerate(others.loaded)) {
    SmallVector<Value> sums(4, e.f32(0));
    for (int64_t n : llvm::seq(countChunks(others.tokens) * kChunk / kInner))
      mmaSync(e, element, leftOperand(own, n, element),
              toValues(ArrayRef(words).slice(2 * n, 2)), sums);
    for (size_t n : llvm::seq(2 * rows.size()))
      products[n / 2 * width + 2 * column + n % 2] = e(sums[n]);
  }
  return products;
}

/// By a product with the identity, which is exact. So a row is loaded once, in
/// whole chunks, whatever it is used for.
SmallVector<SmallVector<Value>, 0> QuadWorker::transpose(const Others &others) {
  Type element = getElementTypeOrSelf(others.tokens);
  Expr diagonal = roundPair(element, (quad == 2 * member).toF32(),
                            (quad == 2 * member + 1).toF32());
  SmallVector<Value> identity = {diagonal, e.i32(0), e.i32(0), diagonal};
  SmallVector<SmallVector<Value>, 0> operands(others.loaded.front().size());
  for (ArrayRef<Expr> words : others.loaded)
    for (size_t n = 0; n < words.size(); n += 2) {
      SmallVector<Value> wide(4, e.f32(0));
      mmaSync(e, element, identity, toValues(words.slice(n, 2)), wide);
      for (auto [half, word] : llvm::enumerate(packWords(e.all(wide), element)))
        operands[n + half].push_back(word);
    }
  return operands;
}

Exprs QuadWorker::accumulate(Exprs sums, ArrayRef<Expr> weights,
                             const Others &others) {
  Type element = getElementTypeOrSelf(others.tokens);
  size_t length = sums.size() / rows.size();
  for (auto [word, operands] : llvm::enumerate(transpose(others))) {
    SmallVector<Value> result(4, e.f32(0));
    for (size_t n : llvm::seq(2 * rows.size()))
      result[n] = sums[n / 2 * length + 2 * word + n % 2];
    for (int64_t n : llvm::seq(width / kInner))
      mmaSync(e, element, leftOperand(weights, n, element),
              ArrayRef(operands).slice(2 * n, 2), result);
    for (size_t n : llvm::seq(2 * rows.size()))
      sums[n / 2 * length + 2 * word + n % 2] = e(result[n]);
  }
  return sums;
}

Expr QuadWorker::share(Expr x, function_ref<Expr(Expr, Expr)> combine) {
  return combineLanes(x, kLanes, combine);
}

void QuadWorker::repeatAhead(Expr times, State state,
                             function_ref<Exprs(Expr)> read,
                             function_ref<void(Expr, Exprs)> body) {
  Exprs next = read(e.i32(0));
  SmallVector<Exprs *> carried(state);
  carried.push_back(&next);
  repeat(times, carried,
         [&](Expr n) { body(n, std::exchange(next, read(n + 1))); });
}

void QuadWorker::walkMembers(Value, State state, Step step) {
  Expr group = rows[0] / kGroupQueries, room = e.dim(plan.runs, 2).toI32();
  int64_t runLanes = kRunLength / width, stepRuns = kLanes / runLanes;
  Expr first = member % runLanes * width;
  auto runOf = [&](Expr n) { return n * stepRuns + member / runLanes; };
  // The lane's keys, and the word that has the bytes of the quad's queries.
  auto readRun = [&](Expr n) {
    auto addressOfWord = [&](Expr word) {
      return addressOf(plan.runs,
                       {batch, group, min(runOf(n), room - 1), word});
    };
    Exprs words = loadWords(addressOfWord(first), width);
    words.append(loadWords(addressOfWord(kRunLength + quad / 2), 1));
    return words;
  };
  repeatAhead(ceilDiv(min(numRuns, room), stepRuns), state, readRun,
              [&](Expr n, Exprs words) {
                // A run past the count has no queries. One past the room
                // repeats the last.
                Expr bytes =
                    select(runOf(n) < room, words.pop_back_val(), -1) >>
                    quad % 2 * 16;
                step(words, {(bytes && 255) * kRunLength + first,
                             (bytes >> 8 && 255) * kRunLength + first});
              });
}

/// All parts of the block at once. Each lane reads one entry.
void QuadWorker::walkEntries(const Reverse &reverse, State state, Step step) {
  Expr begin = readBound(reverse, e.i32(0));
  Expr count = max(readBound(reverse, e.i32(Reverse::kParts)) - begin, 0);
  auto readOwn = [&](Expr n) {
    Expr number = (n * width + quad % width) * kLanes + member;
    return Exprs{
        readEntry(reverse, select(isBelow(number, count), begin + number, -1))};
  };
  repeatAhead(
      ceilDiv(count, kLanes * width), state, readOwn, [&](Expr, Exprs own) {
        // Neighbouring columns get neighbouring entries, whose rows often share
        // a cache line.
        Exprs entries = llvm::map_to_vector(llvm::seq(width), [&](int64_t n) {
          auto half = [&](int64_t shift) {
            return fromLane((own[0] >> shift).toI32(),
                            2 * (member + n / 2 * kLanes) + n % 2)
                       .unsignedTo(e.getI64Type())
                   << shift;
          };
          Expr low = half(0);
          return low || half(32);
        });
        visitEntries(entries, step);
      });
}

} // namespace mlir::attn
