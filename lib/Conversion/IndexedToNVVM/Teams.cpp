//===- Teams.cpp - The lanes that share a row of channels -----------------===//

#include "Teams.h"
#include "Words.h"
#include "lib/Conversion/TileToNVVM/Warp.h"

#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

static int64_t countChannels(Value array) {
  return cast<ShapedType>(array.getType()).getShape().back();
}

static Exprs toF32(ArrayRef<Expr> elements) {
  return llvm::map_to_vector(elements, [](Expr x) { return x.toF32(); });
}

int64_t TeamWorker::countChunks(Value array) const {
  return llvm::divideCeilSigned(countChannels(array), size * kChunk);
}

//===----------------------------------------------------------------------===//
// Elements
//===----------------------------------------------------------------------===//

/// Spans of less than a word gain nothing, and elements of more are rare.
static bool takesWords(Type element, int64_t count) {
  return count > 1 && bytesOf(element) <= 4 && count * bytesOf(element) >= 4;
}

Exprs TeamWorker::read(Value array, ArrayRef<Expr> at, int64_t count,
                       Layout layout) {
  Type element = getElementTypeOrSelf(array);
  if (!takesWords(element, count))
    return Worker::read(array, at, count);
  // The words are taken apart after the branches, so that those do not wait for
  // the load. ptxas turns the inner one into a predicate.
  auto whole = [&] {
    int64_t words = count * bytesOf(element) / 4;
    Expr address = addressOf(array, at);
    return choose(
        isInRange(array, at), [&] { return loadWords(address, words); },
        [&] { return Exprs(words, e.i32(0)); });
  };
  auto singly = [&] {
    return packWords(Worker::read(array, at, count), element);
  };
  return unpackWords(
      layout == Layout::Packed
          ? whole()
          : choose(hasAlignedSpans(e, array, count), whole, singly),
      element);
}

void TeamWorker::write(ArrayRef<Expr> elements, Value array, ArrayRef<Expr> at,
                       Layout layout) {
  Type element = getElementTypeOrSelf(array);
  auto count = static_cast<int64_t>(elements.size());
  if (!takesWords(element, count))
    return Worker::write(elements, array, at);
  Exprs words = packWords(elements, element);
  Expr address = addressOf(array, at);
  auto whole = [&] {
    e.when(isInRange(array, at), [&] { storeWords(words, address); });
    return Exprs{};
  };
  auto singly = [&] {
    Worker::write(unpackWords(words, element), array, at);
    return Exprs{};
  };
  if (layout == Layout::Packed)
    whole();
  else
    choose(hasAlignedSpans(e, array, count), whole, singly);
}

//===----------------------------------------------------------------------===//
// Own rows
//===----------------------------------------------------------------------===//

Exprs TeamWorker::readChunks(Value array, ArrayRef<Expr> row) {
  Exprs channels;
  for (int64_t chunk : llvm::seq(countChunks(array))) {
    Exprs at(row);
    at.push_back((member + chunk * size) * kChunk);
    channels.append(read(array, at, kChunk));
  }
  return channels;
}

Exprs TeamWorker::zeros(Value like) {
  return Exprs(rows.size() * countChunks(like) * kChunk, e.f32(0));
}

Exprs TeamWorker::load(Value tokens) {
  Exprs own;
  for (Expr row : rows)
    own.append(readChunks(tokens, {batch, head, row}));
  return own;
}

Exprs TeamWorker::loadBlank(Value blank) {
  Exprs one = toF32(readChunks(blank, head)), own;
  for (size_t n = 0; n < rows.size(); ++n)
    own.append(one);
  return own;
}

void TeamWorker::store(ArrayRef<Expr> own, Value tokens) {
  for (Expr row : rows)
    for (int64_t chunk : llvm::seq(countChunks(tokens))) {
      write(own.take_front(kChunk), tokens,
            {batch, head, row, (member + chunk * size) * kChunk});
      own = own.drop_front(kChunk);
    }
}

Expr TeamWorker::dotOfRows(ArrayRef<Expr> a, ArrayRef<Expr> b) {
  Expr sum = e.f32(0);
  for (auto [x, y] : llvm::zip_equal(a, b))
    sum = fma(x.toF32(), y.toF32(), sum);
  for (int64_t bits = 1; bits < size; bits *= 2)
    sum = sum + tile::exchange(sum, bits);
  return sum;
}

Exprs TeamWorker::dot(ArrayRef<Expr> a, ArrayRef<Expr> b) {
  size_t length = a.size() / rows.size();
  return llvm::map_to_vector(llvm::seq(rows.size()), [&](size_t n) {
    return dotOfRows(a.slice(n * length, length), b.slice(n * length, length));
  });
}

Exprs TeamWorker::scale(Exprs own, ArrayRef<Expr> factors) {
  for (auto [n, x] : llvm::enumerate(own))
    x = x * factors[n / (own.size() / rows.size())];
  return own;
}

//===----------------------------------------------------------------------===//
// The rows of a step
//===----------------------------------------------------------------------===//

Exprs TeamWorker::fetchRow(const Others &others, Expr row, Expr first,
                           int64_t count) {
  Value tokens = others.tokens;
  int64_t channels = countChannels(tokens);
  int64_t perWord = 4 / bytesOf(getElementTypeOrSelf(tokens));
  // Rows are padded to 16 bytes and no further, so each access has its own
  // test.
  int64_t words = std::min<int64_t>(count / perWord, 4);
  Expr start = addressOf(tokens, {batch, others.head, row, first});
  Expr exists = isBelow(row, e.dim(tokens, kToken).toI32());

  Exprs all;
  for (int64_t chunk : llvm::seq(countChunks(tokens)))
    for (int64_t part = 0; part < count; part += words * perWord) {
      int64_t skipped = chunk * size * kChunk + part;
      Expr left = channels - skipped - first;
      bool isFull = (chunk + 1) * size * kChunk <= channels;
      Exprs loaded = choose(
          isFull ? exists : exists && left > 0,
          [&] { return loadWords(start + skipped * 4 / perWord, words); },
          [&] { return Exprs(words, e.i32(0)); });
      // The padding may hold anything.
      if (!isFull && channels % (words * perWord) != 0)
        for (int64_t n : llvm::seq(words))
          loaded[n] =
              loaded[n] && select(left >= (n + 1) * perWord, e.i32(-1),
                                  select(left > n * perWord, e.i32(0xFFFF), 0));
      all.append(loaded);
    }
  return all;
}

Worker::Others TeamWorker::fetch(Others others, Use) {
  for (Expr row : others.rows)
    others.terms.push_back(
        unpackWords(fetchRow(others, row, member * kChunk, kChunk),
                    getElementTypeOrSelf(others.tokens)));
  return others;
}

Exprs TeamWorker::multiply(ArrayRef<Expr> own, const Others &others) {
  return llvm::map_to_vector(
      others.terms, [&](const Exprs &other) { return dotOfRows(own, other); });
}

Exprs TeamWorker::accumulate(Exprs sums, ArrayRef<Expr> weights,
                             const Others &others) {
  for (auto [weight, other] : llvm::zip_equal(weights, others.terms))
    for (auto [sum, x] : llvm::zip_equal(sums, other))
      sum = fma(weight.toF32(), x.toF32(), sum);
  return sums;
}

} // namespace mlir::attn
