//===- Team.cpp - The threads that share a row ----------------------------===//

#include "Team.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Occupancy.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "attn/Support/Divisor.h"
#include "attn/Support/Outline.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

static constexpr int64_t kThreads = 128, kChunkWords = kChunkBytes / 4;

Team::Team(Emitter &e, Value rows, int64_t atomicWidth)
    : e(e), element(getElementTypeOrSelf(rows)), atomicWidth(atomicWidth),
      channels(getHeadSize(rows)),
      chunkChannels(8 * kChunkBytes / element.getIntOrFloatBitWidth()) {
  int64_t inRow = llvm::divideCeilSigned(channels, chunkChannels);
  size =
      std::min(static_cast<int64_t>(llvm::PowerOf2Ceil(inRow)), kWarpThreads);
  chunks = llvm::divideCeilSigned(inRow, size);
}

Team Team::halved() const {
  Team team = *this;
  if (size > 4 && chunks == 1) {
    team.size /= 2;
    team.chunks = 2;
  }
  return team;
}

int64_t Team::getRowBytes() const { return chunks * size * kChunkBytes; }

/// Rows of one head that are shorter than a cache line all lie in the same
/// banks of L1. So teams take turns at as many heads as fill a line, if that
/// divides `heads`. Returns the logarithm of their number.
Expr Team::findHeadBits(Expr heads) const {
  constexpr int64_t kLineBytes = 128;
  int64_t inLine = std::max<int64_t>(kLineBytes / getRowBytes(), 1);
  return select(heads % inLine == 0, e.index(llvm::Log2_64(inLine)), 0);
}

void Team::launch(StringRef purpose, Value like,
                  function_ref<void(RowPlace)> body) {
  Exprs shape = e.dims(like);
  Expr headBits = findHeadBits(shape[kRowHead]);
  Expr groupCount = shape[kRowHead] >> headBits;
  Expr tileCount = ceilDiv(shape[kRow], e.index(kThreads / size) >> headBits);
  Expr blocks = shape[kBatch] * tileCount * groupCount;
  cf::AssertOp::create(
      e, blocks <= INT32_MAX,
      "a gather takes fewer than 2^31 tiles of rows in one call");
  Divisor groups(groupCount), tiles(tileCount);
  Expr rows = shape[kRow].toI32(), bits = headBits.toI32();
  outlineKernel(e, purpose, blocks, kThreads, [&] {
    Expr thread = e(gpu::ThreadIdOp::create(e, gpu::Dimension::x)).toI32();
    auto [rest, group] =
        groups.divide(e(gpu::BlockIdOp::create(e, gpu::Dimension::x)).toI32());
    auto [batch, tile] = tiles.divide(rest);
    Expr team = thread / size, inTile = team >> bits;
    Expr row = tile * (e.i32(kThreads / size) >> bits) + inTile;
    Expr head = (group << bits) + team - (inTile << bits);
    join(thread);
    real = row < rows;
    body({batch, min(row, rows - 1), head});
  });
}

void Team::join(Expr thread) {
  lane = thread % kWarpThreads;
  member = thread % size;
  real = e.i1(true);
}

void Team::allowRowsInFlight(int64_t registers) const {
  constexpr int64_t kRegisterFile = 1 << 16;
  keepResident(e, kThreads,
               std::max(kRegisterFile / (registers * chunks), kThreads));
}

Expr Team::fromMember(Expr value, Expr which) const {
  return size == 1 ? value : fromLane(value, lane - member + which);
}

Expr Team::fold(Expr initial, function_ref<Expr(Expr, int64_t)> step) const {
  Expr state = initial;
  for (int64_t n : llvm::seq(getLaneChannels())) {
    Expr next = step(state, n);
    // The padding of the last chunk may hold anything.
    state = channels % chunkChannels != 0 &&
                    n % chunkChannels >= channels % chunkChannels
                ? select(firstChannel(n / chunkChannels) + n % chunkChannels <
                             channels,
                         next, state)
                : next;
  }
  return state;
}

Expr Team::dot(ArrayRef<Expr> a, ArrayRef<Expr> b) const {
  Expr sum = fold(
      e.f32(0), [&](Expr soFar, int64_t n) { return fma(a[n], b[n], soFar); });
  return combineLanes(sum, size, [](Expr x, Expr y) { return x + y; });
}

Expr Team::largest(ArrayRef<Expr> row) const {
  // Magnitudes order as their bits do, and NaN comes last.
  Expr most = fold(e.i32(0), [&](Expr soFar, int64_t n) {
    return max(soFar, abs(row[n]).as(e.getI32Type()));
  });
  return combineLanes(most, size, [](Expr x, Expr y) { return max(x, y); })
      .as(e.getF32Type());
}

Expr Team::addressOf(Value array, RowPlace place, Expr channel) const {
  Type i64 = e.getI64Type();
  int64_t bytes = getElementTypeOrSelf(array).getIntOrFloatBitWidth() / 8;
  Expr stride =
      e(memref::ExtractStridedMetadataOp::create(e, array).getStrides()[kRow]) *
      bytes;
  Expr first =
      globalAddress(e, array, {place.batch, e.i32(0), place.head, channel});
  // Only the row differs between taps, and costs a multiply-add for each half
  // of the stride. Unpinned, LLVM joins them into five instructions.
  Expr address = first.to(i64) + place.row.unsignedTo(i64) *
                                     pin(stride.toI32()).unsignedTo(i64);
  Expr high = (address >> 32).toI32() + place.row * (stride >> 32).toI32();
  Exprs halves = e.all(pin(e, toValues({address.toI32(), high})));
  return halves[0].unsignedTo(i64) || halves[1].unsignedTo(i64) << 32;
}

Exprs Team::loadChunk(Value array, RowPlace place, int64_t chunk) const {
  Expr first = firstChannel(chunk);
  Value pointer = globalPointer(addressOf(array, place, first));
  // Only the load is in the branch, which ptxas then turns into a predicate.
  return e.chooseAll(
      place.row >= 0 && first < channels,
      [&] { return loadVector(e, pointer, kChunkWords); },
      [&] { return Exprs(kChunkWords, e.f32(0)); });
}

Exprs Team::widen(ArrayRef<Expr> words) const {
  if (element.isF32())
    return Exprs(words);
  Exprs wide;
  for (Expr word : words)
    for (int shift : {0, 16})
      wide.push_back((word.as(e.getI32Type()) >> shift)
                         .to(e.getI16Type())
                         .as(element)
                         .toF32());
  return wide;
}

Exprs Team::load(Value array, RowPlace place) const {
  Exprs words;
  for (int64_t chunk : llvm::seq(chunks))
    words.append(loadChunk(array, place, chunk));
  return widen(words);
}

Value Team::stagedChunk(Expr address, int64_t chunk) const {
  return sharedPointer(address + (member + chunk * size) * kChunkBytes);
}

void Team::stage(Value array, RowPlace place, Expr address) const {
  for (int64_t chunk : llvm::seq(chunks))
    storeVector(e, stagedChunk(address, chunk),
                toValues(loadChunk(array, place, chunk)));
}

Exprs Team::loadStaged(Expr address) const {
  Exprs words;
  for (int64_t chunk : llvm::seq(chunks))
    words.append(loadVector(e, stagedChunk(address, chunk), kChunkWords));
  return widen(words);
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
  bool isFloat = getElementTypeOrSelf(sums).isF32();
  int64_t width = isFloat ? atomicWidth : 1, bytes = isFloat ? 4 : 8;
  e.when(real && place.row >= 0 && firstChannel(0) < channels, [&] {
    Expr first = addressOf(sums, place, member * width);
    for (int64_t n = 0; n < getLaneChannels(); n += width) {
      Expr address = first + bytes * n * size;
      if (isFloat)
        ptx::RedAddOp::create(e, address, toValues(values.slice(n, width)));
      else
        updateAtomically(LLVM::AtomicBinOp::add, globalPointer(address),
                         values[n]);
    }
  });
}

Exprs Team::collect(Value sums, RowPlace place) const {
  if (!getElementTypeOrSelf(sums).isF32())
    return llvm::map_to_vector(llvm::seq(getLaneChannels()), [&](int64_t n) {
      return e.read(sums,
                    {place.batch, place.row, place.head, member + n * size});
    });
  Expr address = addressOf(sums, place, member * atomicWidth);
  Exprs values;
  for (int64_t n = 0; n < getLaneChannels(); n += atomicWidth)
    values.append(
        loadVector(e, globalPointer(address + 4 * n * size), atomicWidth));
  return values;
}

} // namespace mlir::attn
