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

void emulator::attnEmuGlobal(Thread *self, Place place, uintptr_t address,
                             int32_t bytes, Access access, Window *window) {
  execute(self, place, [&] {
    Window found = self->block->grid.memory.check(address, bytes, access);
    requireAligned(address, bytes);
    if (window)
      *window = found;
  });
}

void *emulator::attnEmuShared(Thread *self, Place place, uint32_t address,
                              int32_t bytes, Access access) {
  return execute(self, place, [&] {
    SharedMemory &shared = self->block->shared;
    return access == Access::Read
               ? const_cast<char *>(shared.read(address, bytes))
               : shared.write(address, bytes, self->warp->index);
  });
}

void emulator::attnEmuProxyFence(Thread *self, Place) {
  self->block->shared.fenceProxies(self->warp->index);
}

void emulator::landLoad(SharedMemory &shared, const ChunkCopy &copy,
                        Proxy proxy, int warp) {
  char *chunk = shared.finishWrite(copy.shared, proxy, warp);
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
    self->block->shared.startWrite(to, Proxy::Generic);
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
        landLoad(self->block->shared, *copy, Proxy::Generic, self->warp->index);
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

void emulator::attnEmuLoadBox(Thread *self, Place place, uint32_t to,
                              const void *map, int32_t rank,
                              const int32_t *corner, uint32_t mbarrier) {
  execute(self, place, [&] {
    Block &block = *self->block;
    std::vector<ChunkCopy> box =
        checkedBox(block, map, rank, corner, to, Access::Read);
    for (const ChunkCopy &copy : box)
      block.shared.startWrite(copy.shared, Proxy::Async);
    block.barriers.find(mbarrier).loads.push_back(std::move(box));
  });
}

void emulator::attnEmuStoreBox(Thread *self, Place place, uint32_t from,
                               const void *map, int32_t rank,
                               const int32_t *corner) {
  execute(self, place, [&] {
    if (int32_t least = *std::min_element(corner, corner + rank); least < 0)
      fault("out of bounds: a box is stored at the coordinate ", least);
    for (const ChunkCopy &copy :
         checkedBox(*self->block, map, rank, corner, from, Access::Write)) {
      self->block->shared.startRead(copy.shared);
      self->bulkStores.add(copy);
    }
  });
}

void emulator::attnEmuBulkCommit(Thread *self, Place place) {
  execute(self, place, [&] { self->bulkStores.commit(); });
}

void emulator::attnEmuBulkWait(Thread *self, Place place, uint32_t pending) {
  execute(self, place, [&] {
    self->bulkStores.wait(pending, [&](auto copy, auto end) {
      for (; copy != end; ++copy)
        std::copy_n(self->block->shared.finishRead(copy->shared), copy->bytes,
                    copy->global);
    });
  });
}
