//===- SharedMemory.h - A block's memory, and who uses it -------*- C++ -*-===//
//
// Beside each 16 bytes is a note of the asynchronous operations that are in
// flight on them, of their last write, and of each warp's last read and atomic
// update. An access that races with one is a fault, whether or not it would
// change a result.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_EMULATOR_SHAREDMEMORY_H
#define ATTN_RUNTIME_EMULATOR_SHAREDMEMORY_H

#include "runtime/emulator/Fault.h"
#include "runtime/emulator/Instructions.h"
#include "runtime/emulator/Order.h"

#include <vector>

namespace attn::emulator {

/// What copies and products move, and what a swizzle permutes.
inline constexpr uint32_t kChunkBytes = 16;

/// Where a swizzle of `width` bytes puts the chunk at `address`: bits 7 and up
/// flip as many bits, from bit 4, as it takes to number the chunks of a width.
inline uint32_t swizzle(uint32_t address, uint32_t width) {
  return address ^ (address >> 3 & (width - kChunkBytes));
}

/// TMA and products reach memory by the async proxy, and all else by the
/// generic.
enum class Proxy : uint8_t { Generic, Async };

class SharedMemory {
public:
  /// It starts poisoned.
  SharedMemory(uint32_t bytes, uint32_t warps);

  /// An access that is over at once, and must be aligned to its size.
  const char *read(uint32_t address, uint32_t bytes, const Agent &warp) {
    locateSettled(address, bytes, warp, "reads");
    return noteRead(address, bytes, warp);
  }
  char *write(uint32_t address, uint32_t bytes, const Agent &warp);
  /// An atomic update, which races with reads and writes but not with another.
  char *update(uint32_t address, uint32_t bytes, const Agent &warp);

  /// The two ends of a read of one chunk by the async proxy.
  void startRead(uint32_t address, const Agent &warp) {
    Chunk &chunk = locateSettled(address, kChunkBytes, warp, "reads");
    requireFenced(chunk, address, warp, "reads");
    ++chunk.readers;
  }
  const char *finishRead(uint32_t address, const Agent &warp) {
    --chunks[numberOf(address)].readers;
    return noteRead(address, kChunkBytes, warp);
  }

  /// The end of a read by the tcgen05 products of a warp.
  const char *finishProductRead(uint32_t address, const Agent &products);

  /// The two ends of a copy into one chunk. A warp ends its own `cp.async`, and
  /// an mbarrier's agent a copy by the async proxy.
  void startWrite(uint32_t address, Proxy proxy, const Agent &warp);
  char *finishWrite(uint32_t address, const Agent &agent);

private:
  /// When an agent last touched a chunk, and a bit for each byte that it did.
  struct Touch {
    uint32_t time = 0;
    uint16_t bytes = 0;
  };

  struct Chunk {
    Touch written;
    uint32_t writer = 0;
    uint16_t readers = 0;
    bool awaitsCopy = false, wasUpdated = false;
  };

  static uint32_t numberOf(uint32_t address) {
    return (address - kSharedBase) / kChunkBytes;
  }
  static uint16_t maskOf(uint32_t address, uint32_t bytes) {
    return ((1U << bytes) - 1) << address % kChunkBytes;
  }
  char *at(uint32_t address) { return data.data() + (address - kSharedBase); }
  Touch &last(std::vector<Touch> &touches, uint32_t address,
              uint32_t warp) const {
    return touches[numberOf(address) * warps + warp];
  }

  /// The chunk of an access, which must come after the last write to it and
  /// after every update.
  Chunk &locateSettled(uint32_t address, uint32_t bytes, const Agent &warp,
                       const char *verb) {
    Chunk &chunk = locateWritten(address, bytes, warp, verb);
    if (chunk.wasUpdated)
      requireAfter(updates, "updated", address, bytes, warp, verb);
    return chunk;
  }
  Chunk &locateWritten(uint32_t address, uint32_t bytes, const Agent &warp,
                       const char *verb) {
    if (uint64_t{address - kSharedBase} + bytes > data.size() ||
        address & (bytes - 1))
      refuse(address, bytes);
    Chunk &chunk = chunks[numberOf(address)];
    if (chunk.awaitsCopy || (chunk.written.bytes & maskOf(address, bytes) &&
                             !warp.follows(chunk.writer, chunk.written.time)))
      refuseUnsettled(chunk, address, verb);
    return chunk;
  }
  [[noreturn]] void refuse(uint32_t address, uint32_t bytes) const;
  [[noreturn]] void refuseUnsettled(const Chunk &chunk, uint32_t address,
                                    const char *verb) const;

  void requireAfter(std::vector<Touch> &touches, const char *touched,
                    uint32_t address, uint32_t bytes, const Agent &warp,
                    const char *verb) const;
  void requireUnread(const Chunk &chunk, uint32_t address, uint32_t bytes,
                     const Agent &warp, const char *verb);
  void requireFenced(const Chunk &chunk, uint32_t address, const Agent &warp,
                     const char *verb) const {
    if (chunk.writer < warps &&
        !warp.followsAcrossProxies(chunk.writer, chunk.written.time))
      fault("missing proxy fence: it ", verb, " byte ", address - kSharedBase,
            " of shared memory, which warp ", chunk.writer,
            " wrote with no fence.proxy.async between");
  }
  Chunk &claim(uint32_t address, uint32_t bytes, const Agent &warp);

  static void note(Touch &touch, uint32_t time, uint16_t bytes) {
    touch.bytes = touch.time == time ? touch.bytes | bytes : bytes;
    touch.time = time;
  }
  const char *noteRead(uint32_t address, uint32_t bytes, const Agent &warp) {
    note(last(reads, address, warp.getNumber()), warp.now(),
         maskOf(address, bytes));
    return at(address);
  }
  char *noteWrite(uint32_t address, uint32_t bytes, const Agent &agent);

  uint32_t warps;
  std::vector<char> data;
  std::vector<Chunk> chunks;
  /// For each chunk and warp. The last two stay empty until they are needed.
  std::vector<Touch> reads, updates, productReads;
};

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_SHAREDMEMORY_H
