//===- SharedMemory.cpp - A block's memory, and who uses it ---------------===//

#include "runtime/emulator/SharedMemory.h"

#include "runtime/emulator/GlobalMemory.h"

#include <cstring>
#include <utility>

using namespace attn::emulator;

template <typename... Parts>
[[noreturn]] static void refuseRace(const char *verb, uint32_t address,
                                    Parts... cause) {
  fault("race: it ", verb, " byte ", address - kSharedBase,
        " of shared memory, ", cause...);
}

SharedMemory::SharedMemory(uint32_t bytes, uint32_t warps)
    : warps(warps), data(bytes, static_cast<char>(kPoison)),
      chunks((bytes + kChunkBytes - 1) / kChunkBytes),
      reads(chunks.size() * warps) {}

void SharedMemory::refuse(uint32_t address, uint32_t bytes) const {
  fault(address % bytes ? "misaligned address" : "out of bounds",
        ": it touches ", bytes, " bytes at offset ",
        static_cast<int32_t>(address - kSharedBase),
        " of shared memory, which has ", data.size(), " bytes");
}

void SharedMemory::refuseUnsettled(const Chunk &chunk, uint32_t address,
                                   const char *verb) const {
  if (chunk.awaitsCopy)
    refuseRace(verb, address, "where a copy has yet to land");
  if (chunk.writer >= warps)
    refuseRace(verb, address,
               "where a copy landed that its warp has not waited for");
  refuseRace(verb, address, "which warp ", chunk.writer,
             " wrote with no barrier between");
}

void SharedMemory::requireAfter(std::vector<Touch> &touches,
                                const char *touched, uint32_t address,
                                uint32_t bytes, const Agent &warp,
                                const char *verb) const {
  for (uint32_t other = 0; other < warps; ++other)
    if (const Touch &touch = last(touches, address, other);
        touch.bytes & maskOf(address, bytes) &&
        !warp.follows(other, touch.time))
      refuseRace(verb, address, "which warp ", other, " ", touched,
                 " with no barrier between");
}

void SharedMemory::requireUnread(const Chunk &chunk, uint32_t address,
                                 uint32_t bytes, const Agent &warp,
                                 const char *verb) {
  if (chunk.readers > 0)
    refuseRace(verb, address,
               "which a product or a copy in flight has yet to read");
  requireAfter(reads, "read", address, bytes, warp, verb);
  for (uint32_t other = 0; !productReads.empty() && other < warps; ++other)
    if (!warp.follows(warps + other, last(productReads, address, other).time))
      refuseRace(verb, address,
                 "which a product read that its warp has not waited for");
}

const char *SharedMemory::finishProductRead(uint32_t address,
                                            const Agent &products) {
  --chunks[numberOf(address)].readers;
  productReads.resize(reads.size());
  last(productReads, address, products.getNumber() - warps).time =
      products.now();
  return at(address);
}

/// The chunk of a write, which nothing else may be using.
SharedMemory::Chunk &SharedMemory::claim(uint32_t address, uint32_t bytes,
                                         const Agent &warp) {
  Chunk &chunk = locateSettled(address, bytes, warp, "writes");
  requireUnread(chunk, address, bytes, warp, "writes");
  return chunk;
}

char *SharedMemory::noteWrite(uint32_t address, uint32_t bytes,
                              const Agent &agent) {
  Chunk &chunk = chunks[numberOf(address)];
  if (std::exchange(chunk.writer, agent.getNumber()) != agent.getNumber())
    chunk.written = {};
  note(chunk.written, agent.now(), maskOf(address, bytes));
  return at(address);
}

char *SharedMemory::write(uint32_t address, uint32_t bytes, const Agent &warp) {
  claim(address, bytes, warp);
  return noteWrite(address, bytes, warp);
}

char *SharedMemory::update(uint32_t address, uint32_t bytes,
                           const Agent &warp) {
  Chunk &chunk = locateWritten(address, bytes, warp, "updates");
  requireUnread(chunk, address, bytes, warp, "updates");
  chunk.wasUpdated = true;
  updates.resize(reads.size());
  note(last(updates, address, warp.getNumber()), warp.now(),
       maskOf(address, bytes));
  return at(address);
}

void SharedMemory::startWrite(uint32_t address, Proxy proxy,
                              const Agent &warp) {
  Chunk &chunk = claim(address, kChunkBytes, warp);
  if (proxy == Proxy::Async)
    requireFenced(chunk, address, warp, "writes");
  chunk.awaitsCopy = true;
  std::memset(at(address), kPoison, kChunkBytes);
}

char *SharedMemory::finishWrite(uint32_t address, const Agent &agent) {
  chunks[numberOf(address)].awaitsCopy = false;
  return noteWrite(address, kChunkBytes, agent);
}
