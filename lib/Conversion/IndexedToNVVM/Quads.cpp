//===- Quads.cpp - Steps on the tensor cores ------------------------------===//

#include "Quads.h"
#include "Words.h"
#include "lib/Conversion/TileToNVVM/Mma.h"
#include "lib/Conversion/TileToNVVM/Warp.h"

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

Worker::Others QuadWorker::fetch(Others others, Use use) {
  // Column c of product n is other `2 * n + c % 2` of member `c / 2`, which
  // gives each lane the scores of its own others.
  if (use & ToMultiply)
    for (int64_t n = 0; n < width; n += 2) {
      Expr offered = select(quad % 2 == 0, others.rows[n], others.rows[n + 1]);
      Expr row = tile::fromLane(offered, quad % 2 * kLanes + quad / 2);
      others.factors.push_back(fetchRow(others, row, member * kChunk, kChunk));
    }
  // Column c of product n is channel `4 * c + n`, which gives each lane its own
  // chunk of the sums.
  if (use & ToAccumulate)
    for (Expr row : others.rows)
      others.terms.push_back(
          unpackWords(fetchRow(others, row, quad * kInner, kInner),
                      getElementTypeOrSelf(others.tokens)));
  return others;
}

Exprs QuadWorker::multiply(ArrayRef<Expr> own, const Others &others) {
  Type element = getElementTypeOrSelf(others.tokens);
  Exprs products(rows.size() * width);
  for (auto [column, words] : llvm::enumerate(others.factors)) {
    SmallVector<Value> sums(4, e.f32(0));
    for (int64_t n : llvm::seq(countChunks(others.tokens) * kChunk / kInner))
      tile::multiplyAdd(e, element, leftOperand(own, n, element),
                        toValues(ArrayRef(words).slice(2 * n, 2)), sums);
    for (size_t n : llvm::seq(2 * rows.size()))
      products[n / 2 * width + 2 * column + n % 2] = e(sums[n]);
  }
  return products;
}

Exprs QuadWorker::accumulate(Exprs sums, ArrayRef<Expr> weights,
                             const Others &others) {
  Type element = getElementTypeOrSelf(others.tokens);
  size_t length = sums.size() / rows.size();
  for (size_t channel : llvm::seq(length / 2)) {
    auto sumAt = [&](size_t n) -> Expr & {
      return sums[n / 2 * length + channel / kInner * kChunk + n % 2 * kInner +
                  channel % kInner];
    };
    SmallVector<Value> result(4, e.f32(0));
    for (size_t n : llvm::seq(2 * rows.size()))
      result[n] = sumAt(n);
    for (int64_t n : llvm::seq(width / kInner)) {
      Exprs column =
          llvm::map_to_vector(ArrayRef(others.terms).slice(n * kInner, kInner),
                              [&](const Exprs &row) { return row[channel]; });
      tile::multiplyAdd(e, element, leftOperand(weights, n, element),
                        toValues(packWords(column, element)), result);
    }
    for (size_t n : llvm::seq(2 * rows.size()))
      sumAt(n) = e(result[n]);
  }
  return sums;
}

Expr QuadWorker::share(Expr x, function_ref<Expr(Expr, Expr)> combine) {
  for (int64_t bits = 1; bits < kLanes; bits *= 2)
    x = combine(x, tile::exchange(x, bits));
  return x;
}

void QuadWorker::walkMembers(Value, State state, Step step) {
  Expr group = rows[0] / kGroupQueries, room = e.dim(plan.runs, 2).toI32();
  // A run past the count has no keys and no queries, and neither has one past
  // the room, whose words are read as 0.
  repeat(ceilDiv(min(numRuns, room), kLanes), state, [&](Expr n) {
    Expr run = n * kLanes + member;
    auto readWords = [&](Expr first, int64_t count) {
      Exprs words =
          read(plan.runs, {batch, group, run, first}, count, Layout::Packed);
      for (Expr &word : words)
        word = select(run < room, word, -1);
      return words;
    };
    Exprs keys = readWords(e.i32(0), kRunLength);
    // The quad's queries are neighbours, so their bytes are in one word.
    Expr bytes = readWords(kRunLength + quad / 2, 1)[0] >> quad % 2 * 16;
    step(keys, {(bytes && 255) * kRunLength, (bytes >> 8 && 255) * kRunLength});
  });
}

/// All parts of the block at once.
void QuadWorker::walkEntries(const Reverse &reverse, State state, Step step) {
  Expr begin = readBound(reverse, e.i32(0));
  Expr count = max(readBound(reverse, e.i32(Reverse::kParts)) - begin, 0);
  repeat(ceilDiv(count, kLanes * width), state, [&](Expr n) {
    Exprs places = llvm::map_to_vector(llvm::seq(width), [&](int64_t other) {
      Expr number = (n * width + other) * kLanes + member;
      return select(isBelow(number, count), begin + number, -1);
    });
    visitEntries(reverse, places, step);
  });
}

} // namespace mlir::attn
