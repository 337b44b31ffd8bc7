//===- TensorMap.cpp - Describing a tensor to TMA -------------------------===//

#include "runtime/cuda/TensorMap.h"

#include "runtime/Failure.h"
#include "runtime/cuda/Driver.h"

#include <algorithm>
#include <array>
#include <vector>

using namespace attn;
using namespace attn::cuda;

static constexpr int64_t kMaxRank = 5;
static constexpr int64_t kElementBytes = 2;

// Values of the CUtensorMap enumerations. A copy only moves bits, so one type
// serves f16 and bf16.
static constexpr int kUInt16 = 1;
static constexpr int kNoInterleave = 0;
static constexpr int kSwizzle128Bytes = 3;
static constexpr int kPromote128Bytes = 2;
static constexpr int kFillWithZeros = 0;

static const DriverFunction<void *, int, uint32_t, void *, const uint64_t *,
                            const uint64_t *, const uint32_t *,
                            const uint32_t *, int, int, int, int>
    encodeTiled("cuTensorMapEncodeTiled");

static std::string spellList(const int64_t *values, int64_t count) {
  std::vector<int64_t> list(values, values + count);
  return "[" + join(list, ", ") + "]";
}

void cuda::encodeTensorMap(void *map, void *data, int64_t rank,
                           const int64_t *sizes, const int64_t *strides,
                           const int64_t *box) {
  if (rank < 1 || rank > kMaxRank)
    fail(AttnErrorModule, "a tensor map has 1 to ", kMaxRank, " axes, not ",
         rank);

  // The driver counts axes from the innermost, which has no stride.
  std::array<uint64_t, kMaxRank> driverSizes{}, byteStrides{};
  std::array<uint32_t, kMaxRank> driverBox{}, steps{};
  for (int64_t i = 0; i < rank; ++i) {
    int64_t axis = rank - 1 - i;
    driverSizes[i] = std::max<int64_t>(sizes[axis], 1);
    driverBox[i] = box[axis];
    steps[i] = 1;
    if (i > 0)
      byteStrides[i - 1] = strides[axis] * kElementBytes;
  }
  Result result = encodeTiled.attempt(
      map, kUInt16, rank, data, driverSizes.data(), byteStrides.data(),
      driverBox.data(), steps.data(), kNoInterleave, kSwizzle128Bytes,
      kPromote128Bytes, kFillWithZeros);
  if (result != kSuccess)
    failWith(result, concat("making a tensor map at ", data, " with sizes ",
                            spellList(sizes, rank), ", strides ",
                            spellList(strides, rank - 1), " and box ",
                            spellList(box, rank)));
}
