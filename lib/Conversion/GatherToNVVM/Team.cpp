//===- Team.cpp - The threads that share a row ----------------------------===//

#include "Team.h"
#include "lib/Conversion/TileToNVVM/Kernel.h"
#include "lib/Conversion/TileToNVVM/Warp.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "attn/Support/Divisor.h"
#include "attn/Support/Outline.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

using namespace tile;

static constexpr int64_t kThreads = 256, kChunkWords = kChunkBytes / 4;

Team::Team(Emitter &e, Value rows, int64_t atomicWidth)
    : e(e), element(getElementTypeOrSelf(rows)), atomicWidth(atomicWidth),
      channels(getHeadSize(rows)),
      chunkChannels(8 * kChunkBytes / element.getIntOrFloatBitWidth()) {
  int64_t inRow = llvm::divideCeilSigned(channels, chunkChannels);
  size =
      std::min(static_cast<int64_t>(llvm::PowerOf2Ceil(inRow)), kWarpThreads);
  chunks = llvm::divideCeilSigned(inRow, size);
}

void Team::launch(StringRef purpose, Value like,
                  function_ref<void(RowPlace)> body) {
  Exprs shape = e.dims(like);
  int64_t teams = kThreads / size;
  Expr tileCount = ceilDiv(shape[kRow], teams), rows = shape[kRow].toI32();
  Expr blocks = shape[kBatch] * tileCount * shape[kRowHead];
  cf::AssertOp::create(
      e, blocks <= INT32_MAX,
      "a gather takes fewer than 2^31 tiles of rows in one call");
  Divisor heads(shape[kRowHead]), tiles(tileCount);
  outlineKernel(e, purpose, blocks, kThreads, [&] {
    Expr thread = e(gpu::ThreadIdOp::create(e, gpu::Dimension::x)).toI32();
    auto [rest, head] =
        heads.divide(e(gpu::BlockIdOp::create(e, gpu::Dimension::x)).toI32());
    auto [batch, tile] = tiles.divide(rest);
    Expr row = tile * teams + thread / size;
    lane = thread % kWarpThreads;
    member = thread % size;
    real = row < rows;
    body({batch, min(row, rows - 1), head});
  });
}

Expr Team::fromMember(Expr value, Expr which) const {
  return size == 1 ? value : fromLane(value, lane - member + which);
}

Expr Team::dot(ArrayRef<Expr> a, ArrayRef<Expr> b) const {
  Expr sum = e.f32(0);
  for (int64_t n : llvm::seq(getLaneChannels())) {
    Expr added = fma(a[n], b[n], sum);
    // The padding of the last chunk may hold anything.
    sum = channels % chunkChannels != 0 &&
                  n % chunkChannels >= channels % chunkChannels
              ? select(firstChannel(n / chunkChannels) + n % chunkChannels <
                           channels,
                       added, sum)
              : added;
  }
  for (int64_t bits = 1; bits < size; bits *= 2)
    sum = sum + exchange(sum, bits);
  return sum;
}

Expr Team::addressOf(Value array, RowPlace place, Expr channel) const {
  return globalAddress(e, array, {place.batch, place.row, place.head, channel});
}

Exprs Team::load(Value array, RowPlace place) const {
  Exprs loaded;
  for (int64_t chunk : llvm::seq(chunks)) {
    Expr first = firstChannel(chunk);
    Value pointer = globalPointer(addressOf(array, place, first));
    // Only the load is in the branch, which ptxas then turns into a predicate.
    auto words = scf::IfOp::create(
        e, place.row >= 0 && first < channels,
        [&](OpBuilder &, Location) {
          scf::YieldOp::create(e,
                               toValues(loadVector(e, pointer, kChunkWords)));
        },
        [&](OpBuilder &, Location) {
          scf::YieldOp::create(e, SmallVector<Value>(kChunkWords, e.f32(0)));
        });
    for (Expr word : e.all(words.getResults())) {
      if (element.isF32()) {
        loaded.push_back(word);
        continue;
      }
      for (int shift : {0, 16})
        loaded.push_back((word.as(e.getI32Type()) >> shift)
                             .to(e.getI16Type())
                             .as(element)
                             .toF32());
    }
  }
  return loaded;
}

void Team::store(ArrayRef<Expr> values, Value array, RowPlace place) const {
  auto half = [&](Expr x) {
    return x.to(element).as(e.getI16Type()).unsignedTo(e.getI32Type());
  };
  for (int64_t chunk : llvm::seq(chunks)) {
    ArrayRef<Expr> own = values.slice(chunk * chunkChannels, chunkChannels);
    SmallVector<Value> words;
    for (int64_t n : llvm::seq(kChunkWords))
      words.push_back(element.isF32()
                          ? own[n]
                          : half(own[2 * n]) || half(own[2 * n + 1]) << 16);
    Expr first = firstChannel(chunk);
    e.when(real && first < channels, [&] {
      storeVector(e, globalPointer(addressOf(array, place, first)), words);
    });
  }
}

void Team::accumulate(ArrayRef<Expr> values, Value sums, RowPlace place) const {
  e.when(real && place.row >= 0 && firstChannel(0) < channels, [&] {
    Expr address =
        addressOf(sums, place, member * atomicWidth).to(e.getI64Type());
    for (int64_t n = 0; n < getLaneChannels(); n += atomicWidth)
      ptx::RedAddOp::create(e, address + 4 * n * size,
                            toValues(values.slice(n, atomicWidth)));
  });
}

Exprs Team::collect(Value sums, RowPlace place) const {
  Expr address = addressOf(sums, place, member * atomicWidth);
  Exprs values;
  for (int64_t n = 0; n < getLaneChannels(); n += atomicWidth)
    values.append(
        loadVector(e, globalPointer(address + 4 * n * size), atomicWidth));
  return values;
}

} // namespace mlir::attn
