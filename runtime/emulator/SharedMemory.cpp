//===- SharedMemory.cpp - A block's memory, and who uses it ---------------===//

#include "runtime/emulator/SharedMemory.h"

#include "runtime/emulator/GlobalMemory.h"

#include <algorithm>
#include <cstring>

using namespace attn::emulator;

SharedMemory::SharedMemory(uint32_t bytes)
    : data(bytes, static_cast<char>(kPoison)),
      chunks((bytes + kChunkBytes - 1) / kChunkBytes) {}

void SharedMemory::refuse(uint32_t address, uint32_t bytes) const {
  fault(address % bytes ? "misaligned address" : "out of bounds",
        ": it touches ", bytes, " bytes at offset ",
        static_cast<int32_t>(address - kSharedBase),
        " of shared memory, which has ", data.size(), " bytes");
}

/// The chunk of a write, which nothing else may be using.
SharedMemory::Chunk &SharedMemory::claim(uint32_t address, uint32_t bytes) {
  Chunk &chunk = locate(address, bytes);
  requireLanded(chunk, address, "writes");
  if (chunk.readers > 0)
    fault("race: it writes byte ", address - kSharedBase, " of shared memory, ",
          "which a product or a copy in flight has yet to read");
  return chunk;
}

char *SharedMemory::write(uint32_t address, uint32_t bytes, int warp) {
  Chunk &chunk = claim(address, bytes);
  chunk.writtenAt = ++clock;
  chunk.writer = warp;
  return at(address);
}

void SharedMemory::startWrite(uint32_t address, Proxy proxy) {
  Chunk &chunk = claim(address, kChunkBytes);
  if (proxy == Proxy::Async)
    requireFenced(chunk, address, "writes");
  chunk.awaitsCopy = true;
  std::memset(at(address), kPoison, kChunkBytes);
}

char *SharedMemory::finishWrite(uint32_t address, Proxy proxy, int warp) {
  chunkAt(address).awaitsCopy = false;
  return proxy == Proxy::Async ? at(address)
                               : write(address, kChunkBytes, warp);
}

void SharedMemory::fenceProxies(int warp) {
  for (uint64_t &time : fencedAt)
    time = std::max(time, lastBarrier);
  fencedAt[warp] = clock;
}
