//===- InFlight.h - Operations that were issued and wait to land *- C++ -*-===//

#ifndef ATTN_RUNTIME_EMULATOR_INFLIGHT_H
#define ATTN_RUNTIME_EMULATOR_INFLIGHT_H

#include "runtime/emulator/Arithmetic.h"

#include <numeric>
#include <vector>

namespace attn::emulator {

/// A copy between a chunk of shared memory and global memory. It moves the
/// first `bytes`, and a load fills the rest with zeros.
struct ChunkCopy {
  char *global;
  uint32_t shared;
  uint32_t bytes;
  /// Whether a store adds its f32s to those in global memory.
  bool adds = false;
};

/// One warp's share of a wgmma.
struct Product {
  Element element;
  int columns;
  bool accumulates;
  Major aMajor, bMajor;
  /// Each lane's registers.
  std::array<float *, kLanes> accumulator;
  /// The addresses of the operands' chunks. A has none if it is in `a`.
  std::vector<uint32_t> aChunks, bChunks;
  LeftOperand a;
};

/// Operations that are committed in groups, and land in order.
template <typename Operation>
class Groups {
public:
  void add(Operation operation) { operations.push_back(std::move(operation)); }
  void commit() { sizes.push_back(operations.size() - committed()); }

  /// Removes all but the `pending` newest groups, and calls `land` on the range
  /// of their operations. What was not committed stays.
  template <typename Land>
  void wait(size_t pending, Land land) {
    if (sizes.size() <= pending)
      return;
    size_t count = committed();
    sizes.erase(sizes.begin(), sizes.end() - pending);
    auto end = operations.begin() + (count - committed());
    land(operations.begin(), end);
    operations.erase(operations.begin(), end);
  }

  const std::vector<Operation> &inFlight() const { return operations; }

private:
  size_t committed() const {
    return std::accumulate(sizes.begin(), sizes.end(), size_t{0});
  }

  std::vector<Operation> operations;
  std::vector<size_t> sizes;
};

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_INFLIGHT_H
