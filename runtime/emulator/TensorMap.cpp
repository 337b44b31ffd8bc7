//===- TensorMap.cpp - Tensor maps and their boxes ------------------------===//

#include "runtime/emulator/TensorMap.h"

#include "runtime/emulator/SharedMemory.h"

#include <algorithm>
#include <cstring>

using namespace attn;
using namespace attn::emulator;

static constexpr int kMaxRank = 5;
static constexpr int64_t kElementBytes = 2;
static constexpr uint32_t kSwizzleBytes = 128;

namespace {

/// Axes count from the innermost, as coordinates do, and strides are in bytes.
struct TensorMap {
  char *data;
  int32_t rank;
  std::array<int32_t, kMaxRank> box;
  std::array<int64_t, kMaxRank> sizes, strides;
};

static_assert(sizeof(TensorMap) <= 128, "it must fit a CUtensorMap");

} // namespace

static void require(bool holds, const char *rule, int64_t value) {
  if (!holds)
    fault("a tensor map's ", rule, ", not ", value);
}

void emulator::encodeTensorMap(void *map, void *data, int64_t rank,
                               const int64_t *sizes, const int64_t *strides,
                               const int64_t *box) {
  require(rank >= 1 && rank <= kMaxRank, "rank must be 1 to 5", rank);
  auto excess = static_cast<int64_t>(reinterpret_cast<uintptr_t>(data) % 16);
  require(excess == 0, "address must be 0 modulo 16", excess);
  // The driver takes narrower rows too, which are not modelled.
  require(box[rank - 1] * kElementBytes == kSwizzleBytes,
          "box must have rows of 128 bytes", box[rank - 1] * kElementBytes);

  TensorMap encoded{
      static_cast<char *>(data), static_cast<int32_t>(rank), {}, {}, {}};
  for (int64_t i = 0; i < rank; ++i) {
    int64_t axis = rank - 1 - i, stride = strides[axis] * kElementBytes;
    require(sizes[axis] <= int64_t{1} << 32, "sizes must be at most 2^32",
            sizes[axis]);
    require(box[axis] >= 1 && box[axis] <= 256, "box must have sides 1 to 256",
            box[axis]);
    require(i == 0 ||
                (stride >= 0 && stride < int64_t{1} << 40 && stride % 16 == 0),
            "strides must be multiples of 16 bytes from 0 to below 2^40",
            stride);
    encoded.box[i] = static_cast<int32_t>(box[axis]);
    encoded.sizes[i] = std::max<int64_t>(sizes[axis], 1);
    encoded.strides[i] = i == 0 ? kElementBytes : stride;
  }
  std::memcpy(map, &encoded, sizeof encoded);
}

/// The start of the tensor's row that the box has as its row number `row`, or
/// null if that is past an edge.
static char *findRow(const TensorMap &map, const int32_t *corner, int32_t row) {
  char *start = map.data;
  for (int axis = 1; axis < map.rank; ++axis) {
    int64_t at = int64_t{corner[axis]} + row % map.box[axis];
    if (at < 0 || at >= map.sizes[axis])
      return nullptr;
    start += at * map.strides[axis];
    row /= map.box[axis];
  }
  return start;
}

std::vector<ChunkCopy> emulator::splitBox(const void *encoded, int32_t rank,
                                          const int32_t *corner,
                                          uint32_t shared) {
  TensorMap map;
  std::memcpy(&map, encoded, sizeof map);
  if (rank != map.rank)
    fault("the tensor map has ", map.rank, " axes, but the box has ", rank);
  int64_t firstByte = corner[0] * kElementBytes;
  if (shared % 128 != 0 || firstByte % kChunkBytes != 0)
    fault("misaligned address: a box starts at a multiple of 128 bytes of ",
          "shared memory and of 16 in its row, not at ", shared - kSharedBase,
          " and ", firstByte);

  int32_t rows = 1;
  for (int axis = 1; axis < rank; ++axis)
    rows *= map.box[axis];
  int64_t rowBytes = map.sizes[0] * kElementBytes;
  std::vector<ChunkCopy> chunks;
  chunks.reserve(rows * kSwizzleBytes / kChunkBytes);
  for (int32_t row = 0; row < rows; ++row) {
    char *start = findRow(map, corner, row);
    for (int64_t byte = firstByte; byte < firstByte + kSwizzleBytes;
         byte += kChunkBytes, shared += kChunkBytes) {
      ChunkCopy chunk{nullptr, swizzle(shared, kSwizzleBytes), 0};
      if (start && byte >= 0 && byte < rowBytes) {
        chunk.global = start + byte;
        chunk.bytes = std::min<int64_t>(rowBytes - byte, kChunkBytes);
      }
      chunks.push_back(chunk);
    }
  }
  return chunks;
}
