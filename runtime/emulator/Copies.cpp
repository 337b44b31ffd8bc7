//===- Copies.cpp - Accesses and asynchronous copies ----------------------===//

#include "runtime/emulator/Copies.h"

#include "runtime/emulator/Block.h"
#include "runtime/emulator/TensorMap.h"

#include <algorithm>
#include <cstring>

using namespace attn;
using namespace attn::emulator;

static void requireAligned(uintptr_t address, uintptr_t bytes) {
  if (uintptr_t excess = address & (bytes - 1))
    fault("misaligned address: an access of ", bytes,
          " bytes of global memory is off by ", excess);
}

uintptr_t emulator::attnEmuZeros(Thread *, Place) {
  return GlobalMemory::getZeros().begin;
}

void emulator::attnEmuGlobal(Thread *self, Place place, uintptr_t address,
                             int32_t bytes, Access access, Window *window) {
  execute(self, place, [&] {
    Window found = self->block->grid.memory.check(address, bytes, access);
    requireAligned(address, bytes);
    if (window)
      *window = found;
  });
}

void emulator::attnEmuRefuseIndex(Thread *self, Place place, int32_t axis,
                                  int64_t index, int64_t size) {
  execute(self, place, [&] {
    fault("out of bounds: it writes at index ", index, " of axis ", axis,
          ", whose size is ", size);
  });
}

void *emulator::attnEmuShared(Thread *self, Place place, uint32_t address,
                              int32_t bytes, Access access) {
  return execute(self, place, [&] {
    SharedMemory &shared = self->block->shared;
    if (access == Access::Update)
      return shared.update(address, bytes, self->warp->agent);
    return access == Access::Read
               ? const_cast<char *>(
                     shared.read(address, bytes, self->warp->agent))
               : shared.write(address, bytes, self->warp->agent);
  });
}

/// Blocks run on several of the host's threads, so each addition is atomic.
static void addToGlobal(char *to, const void *from, size_t bytes) {
  for (size_t offset = 0; offset < bytes; offset += sizeof(float)) {
    auto *cell = reinterpret_cast<float *>(to + offset);
    float term, old, sum;
    std::memcpy(&term, static_cast<const char *>(from) + offset, sizeof term);
    __atomic_load(cell, &old, __ATOMIC_RELAXED);
    do
      sum = flush(flush(old) + flush(term));
    while (!__atomic_compare_exchange(cell, &old, &sum, /*weak=*/true,
                                      __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  }
}

void emulator::attnEmuAdd(Thread *self, Place place, uintptr_t to,
                          const float *values, int32_t count) {
  int32_t bytes = count * static_cast<int32_t>(sizeof(float));
  attnEmuGlobal(self, place, to, bytes, Access::Write, nullptr);
  addToGlobal(reinterpret_cast<char *>(to), values, bytes);
}

void emulator::attnEmuProxyFence(Thread *self, Place) {
  self->warp->agent.fenceProxies();
}

void emulator::landLoad(SharedMemory &shared, const ChunkCopy &copy,
                        const Agent &agent) {
  char *chunk = shared.finishWrite(copy.shared, agent);
  std::memset(chunk, 0, kChunkBytes);
  std::copy_n(copy.global, copy.bytes, chunk);
}

//===----------------------------------------------------------------------===//
// cp.async
//===----------------------------------------------------------------------===//

void emulator::attnEmuCopy(Thread *self, Place place, uint32_t to, void *from,
                           uint32_t bytes) {
  execute(self, place, [&] {
    if (bytes > kChunkBytes)
      fault("cp.async reads at most ", kChunkBytes, " bytes, not ", bytes);
    if (bytes > 0) {
      auto address = reinterpret_cast<uintptr_t>(from);
      self->block->grid.memory.check(address, bytes, Access::Read);
      requireAligned(address, kChunkBytes);
    }
    self->block->shared.startWrite(to, Proxy::Generic, self->warp->agent);
    self->copies.add({static_cast<char *>(from), to, bytes});
  });
}

void emulator::attnEmuCopyCommit(Thread *self, Place place) {
  execute(self, place, [&] { self->copies.commit(); });
}

void emulator::attnEmuCopyWait(Thread *self, Place place, uint32_t pending) {
  execute(self, place, [&] {
    self->copies.wait(pending, [&](auto copy, auto end) {
      for (; copy != end; ++copy)
        landLoad(self->block->shared, *copy, self->warp->agent);
    });
  });
}

//===----------------------------------------------------------------------===//
// TMA
//===----------------------------------------------------------------------===//

static std::vector<ChunkCopy> checkedBox(const Block &block, const void *map,
                                         int32_t rank, const int32_t *corner,
                                         uint32_t shared, Access access) {
  std::vector<ChunkCopy> box = splitBox(map, rank, corner, shared);
  for (const ChunkCopy &copy : box)
    if (copy.bytes > 0)
      block.grid.memory.check(reinterpret_cast<uintptr_t>(copy.global),
                              copy.bytes, access);
  return box;
}

static std::vector<ChunkCopy> checkedRun(const Block &block, uintptr_t global,
                                         uint32_t shared, uint32_t bytes,
                                         Access access) {
  block.grid.memory.check(global, bytes, access);
  requireAligned(global, kChunkBytes);
  std::vector<ChunkCopy> run;
  for (uint32_t offset = 0; offset < bytes; offset += kChunkBytes)
    run.push_back({reinterpret_cast<char *>(global + offset), shared + offset,
                   kChunkBytes});
  return run;
}

static void startLoad(Thread &self, std::vector<ChunkCopy> chunks,
                      uint32_t mbarrier) {
  for (const ChunkCopy &copy : chunks)
    self.block->shared.startWrite(copy.shared, Proxy::Async, self.warp->agent);
  self.block->barriers.find(self, mbarrier).loads.push_back(std::move(chunks));
}

static void startStore(Thread &self, const std::vector<ChunkCopy> &chunks,
                       bool adds) {
  for (ChunkCopy copy : chunks) {
    self.block->shared.startRead(copy.shared, self.warp->agent);
    copy.adds = adds;
    self.bulkStores.add(copy);
  }
}

void emulator::attnEmuLoadBox(Thread *self, Place place, uint32_t to,
                              const void *map, int32_t rank,
                              const int32_t *corner, uint32_t mbarrier) {
  execute(self, place, [&] {
    startLoad(*self,
              checkedBox(*self->block, map, rank, corner, to, Access::Read),
              mbarrier);
  });
}

void emulator::attnEmuStoreBox(Thread *self, Place place, uint32_t from,
                               const void *map, int32_t rank,
                               const int32_t *corner) {
  execute(self, place, [&] {
    if (int32_t least = *std::min_element(corner, corner + rank); least < 0)
      fault("out of bounds: a box is stored at the coordinate ", least);
    startStore(*self,
               checkedBox(*self->block, map, rank, corner, from, Access::Write),
               /*adds=*/false);
  });
}

void emulator::attnEmuBulkCopy(Thread *self, Place place, uint32_t to,
                               uintptr_t from, uint32_t bytes,
                               uint32_t mbarrier) {
  execute(self, place, [&] {
    startLoad(*self, checkedRun(*self->block, from, to, bytes, Access::Read),
              mbarrier);
  });
}

void emulator::attnEmuBulkAdd(Thread *self, Place place, uintptr_t to,
                              uint32_t from, uint32_t bytes) {
  execute(self, place, [&] {
    startStore(*self, checkedRun(*self->block, to, from, bytes, Access::Write),
               /*adds=*/true);
  });
}

void emulator::attnEmuBulkCommit(Thread *self, Place place) {
  execute(self, place, [&] { self->bulkStores.commit(); });
}

void emulator::attnEmuBulkWait(Thread *self, Place place, uint32_t pending) {
  execute(self, place, [&] {
    self->bulkStores.wait(pending, [&](auto copy, auto end) {
      for (; copy != end; ++copy) {
        const char *chunk =
            self->block->shared.finishRead(copy->shared, self->warp->agent);
        if (copy->adds)
          addToGlobal(copy->global, chunk, copy->bytes);
        else
          std::copy_n(chunk, copy->bytes, copy->global);
      }
    });
  });
}
