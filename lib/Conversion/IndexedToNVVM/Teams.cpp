//===- Teams.cpp - The lanes that share a row of channels -----------------===//

#include "Teams.h"
#include "Words.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

static int64_t countChannels(Value array) {
  return cast<ShapedType>(array.getType()).getShape().back();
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

void TeamWorker::forEachElement(
    Value array, ArrayRef<Expr> at, int64_t count,
    function_ref<void(int64_t, Value, Expr)> visit) {
  Expr stride = lastStrideOf(e, array);
  Expr address = addressOf(array, at, stride);
  Expr left =
      select(isInRange(array, at), e.dims(array).back().toI32() - at.back(), 0);
  for (int64_t n : llvm::seq(count)) {
    visit(n, globalPointer(address), left > n);
    // Pinned, or LLVM would keep a register for each multiple of the stride.
    address = pin(address + stride);
  }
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
    return e.chooseAll(
        isInRange(array, at), [&] { return loadWords(address, words); },
        [&] { return Exprs(words, e.i32(0)); });
  };
  auto singly = [&] {
    Type bits = e.getIntegerType(8 * bytesOf(element));
    Exprs elements;
    forEachElement(array, at, count, [&](int64_t, Value pointer, Expr exists) {
      elements.push_back(e.choose(
          exists, [&] { return LLVM::LoadOp::create(e, bits, pointer); },
          [&] { return e.materialize(0, bits); }));
    });
    return packWords(elements, bits);
  };
  return unpackWords(
      layout == Layout::Packed
          ? whole()
          : e.chooseAll(hasAlignedSpans(e, array, count), whole, singly),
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
    Exprs rounded = unpackWords(words, element);
    forEachElement(
        array, at, count, [&](int64_t n, Value pointer, Expr exists) {
          e.when(exists,
                 [&] { LLVM::StoreOp::create(e, rounded[n], pointer); });
        });
    return Exprs{};
  };
  if (layout == Layout::Packed)
    whole();
  else
    e.chooseAll(hasAlignedSpans(e, array, count), whole, singly);
}

//===----------------------------------------------------------------------===//
// Own rows
//===----------------------------------------------------------------------===//

Exprs TeamWorker::zeros(Value like) {
  return Exprs(rows.size() * countChunks(like) * kChunk, e.f32(0));
}

Exprs TeamWorker::load(Value tokens) {
  Exprs own;
  for (Expr row : rows)
    own.append(loadChunks(tokens, head, row));
  return own;
}

Exprs TeamWorker::loadBlank(Value blank) {
  Exprs one, own;
  for (int64_t chunk : llvm::seq(countChunks(blank)))
    for (Expr x : read(blank, {head, (member + chunk * size) * kChunk}, kChunk))
      one.push_back(x.toF32());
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
  return combineLanes(sum, size, [](Expr x, Expr y) { return x + y; });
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

Exprs TeamWorker::add(Exprs own, ArrayRef<Expr> terms) {
  for (auto [x, term] : llvm::zip_equal(own, terms))
    x = x + term;
  return own;
}

//===----------------------------------------------------------------------===//
// The rows of a step
//===----------------------------------------------------------------------===//

Exprs TeamWorker::loadChunks(Value tokens, Expr rowHead, Expr row) {
  Type element = getElementTypeOrSelf(tokens);
  int64_t channels = countChannels(tokens), bytes = bytesOf(element);
  Expr start = addressOf(tokens, {batch, rowHead, row, member * kChunk});
  Expr exists = isBelow(row, e.dim(tokens, kToken).toI32());

  // Rows are padded to 16 bytes and no further, so each access has its own
  // test.
  int64_t perAccess = kChunkBytes / bytes;
  Exprs all;
  for (int64_t round = 0; round < channels; round += size * kChunk)
    for (int64_t first = round; first < round + kChunk; first += perAccess) {
      bool isFull = round + size * kChunk <= channels;
      Expr left = channels - first - member * kChunk;
      // Under a predicate, ptxas would wait for one load before it starts the
      // next.
      Expr address = select(isFull ? exists : exists && left > 0, start,
                            e(ptx::ZerosOp::create(e, e.getI64Type())));
      Exprs loaded = unpackWords(
          loadWords(address + first * bytes, kChunkBytes / 4), element);
      // The padding may hold anything.
      if (!isFull && channels % perAccess != 0)
        for (int64_t n : llvm::seq(channels % perAccess, perAccess))
          loaded[n] = select(left > n, loaded[n], 0);
      all.append(loaded);
    }
  return all;
}

Worker::Others TeamWorker::fetch(Others others) {
  for (Expr row : others.rows)
    others.loaded.push_back(loadChunks(others.tokens, others.head, row));
  return others;
}

Exprs TeamWorker::multiply(ArrayRef<Expr> own, const Others &others) {
  return llvm::map_to_vector(
      others.loaded, [&](const Exprs &other) { return dotOfRows(own, other); });
}

Exprs TeamWorker::accumulate(Exprs sums, ArrayRef<Expr> weights,
                             const Others &others) {
  for (auto [weight, other] : llvm::zip_equal(weights, others.loaded))
    for (auto [sum, x] : llvm::zip_equal(sums, other))
      sum = fma(weight.toF32(), x.toF32(), sum);
  return sums;
}

} // namespace mlir::attn
