//===- SharedMemory.h - A block's memory, and who uses it -------*- C++ -*-===//
//
// Beside each 16 bytes is a note of the asynchronous operations that are in
// flight on them. An access that races with one is a fault, whether or not it
// would change a result.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_EMULATOR_SHAREDMEMORY_H
#define ATTN_RUNTIME_EMULATOR_SHAREDMEMORY_H

#include "runtime/emulator/Fault.h"
#include "runtime/emulator/Instructions.h"

#include <array>
#include <vector>

namespace attn::emulator {

/// What copies and products move, and what a swizzle permutes.
inline constexpr uint32_t kChunkBytes = 16;

/// Where a swizzle of `width` bytes puts the chunk at `address`: bits 7 and up
/// flip as many bits, from bit 4, as it takes to number the chunks of a width.
inline uint32_t swizzle(uint32_t address, uint32_t width) {
  return address ^ (address >> 3 & (width - kChunkBytes));
}

/// TMA and wgmma reach memory by the async proxy, and all else by the generic.
enum class Proxy : uint8_t { Generic, Async };

class SharedMemory {
public:
  /// It starts poisoned.
  explicit SharedMemory(uint32_t bytes);

  /// An access that is over at once, and must be aligned to its size.
  const char *read(uint32_t address, uint32_t bytes) {
    requireLanded(locate(address, bytes), address, "reads");
    return at(address);
  }
  char *write(uint32_t address, uint32_t bytes, int warp);

  /// The two ends of a read of one chunk by the async proxy.
  void startRead(uint32_t address) {
    Chunk &chunk = locate(address, kChunkBytes);
    requireLanded(chunk, address, "reads");
    requireFenced(chunk, address, "reads");
    ++chunk.readers;
  }
  const char *finishRead(uint32_t address) {
    --chunkAt(address).readers;
    return at(address);
  }

  /// The two ends of a copy into one chunk, by a thread of `warp`.
  void startWrite(uint32_t address, Proxy proxy);
  char *finishWrite(uint32_t address, Proxy proxy, int warp);

  /// Shows the async proxy what `warp` has written, and what any warp wrote
  /// before the block last met.
  void fenceProxies(int warp);
  void noteBlockBarrier() { lastBarrier = clock; }

private:
  struct Chunk {
    /// The last write by the generic proxy.
    uint64_t writtenAt = 0;
    uint8_t writer = 0;
    bool awaitsCopy = false;
    uint32_t readers = 0;
  };

  char *at(uint32_t address) { return data.data() + (address - kSharedBase); }
  Chunk &chunkAt(uint32_t address) {
    return chunks[(address - kSharedBase) / kChunkBytes];
  }

  Chunk &locate(uint32_t address, uint32_t bytes) {
    if (uint64_t{address - kSharedBase} + bytes > data.size() ||
        address & (bytes - 1))
      refuse(address, bytes);
    return chunkAt(address);
  }
  [[noreturn]] void refuse(uint32_t address, uint32_t bytes) const;

  static void requireLanded(const Chunk &chunk, uint32_t address,
                            const char *verb) {
    if (chunk.awaitsCopy)
      fault("race: it ", verb, " byte ", address - kSharedBase,
            " of shared memory, where a copy has yet to land");
  }
  void requireFenced(const Chunk &chunk, uint32_t address,
                     const char *verb) const {
    if (chunk.writtenAt > fencedAt[chunk.writer])
      fault("missing proxy fence: it ", verb, " byte ", address - kSharedBase,
            " of shared memory, which warp ", int{chunk.writer},
            " wrote with no fence.proxy.async since");
  }
  Chunk &claim(uint32_t address, uint32_t bytes);

  std::vector<char> data;
  std::vector<Chunk> chunks;
  /// Counts generic writes. The others are readings of it.
  uint64_t clock = 0, lastBarrier = 0;
  std::array<uint64_t, 32> fencedAt{};
};

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_SHAREDMEMORY_H
