//===- Barriers.cpp - Named barriers and mbarriers ------------------------===//

#include "runtime/emulator/Barriers.h"

#include "runtime/emulator/Block.h"
#include "runtime/emulator/Copies.h"

#include <cstring>
#include <utility>

using namespace attn;
using namespace attn::emulator;

/// The most arrivals, and the most bytes, that an mbarrier can wait for.
static constexpr int32_t kMaxCount = (1 << 20) - 1;

/// What an mbarrier's bytes hold, so that it shows if they are overwritten.
static constexpr uint64_t kMbarrierMark = 0xFFBA'FFBA'FFBA'FFBA;

void Barriers::wakeAll(std::vector<Thread *> &waiters) {
  for (Thread *thread : waiters)
    block.wake(*thread);
  waiters.clear();
}

//===----------------------------------------------------------------------===//
// Named barriers
//===----------------------------------------------------------------------===//

bool Barriers::openIfComplete(Named &barrier) {
  int warps = barrier.threads ? static_cast<int>(barrier.threads) / kLanes
                              : block.countLiveWarps();
  if (__builtin_popcount(barrier.arrived) < warps)
    return false;
  for (Agent *warp : std::exchange(barrier.syncing, {}))
    warp->acquire(barrier.clock);
  barrier.clock = {};
  barrier.arrived = 0;
  wakeAll(barrier.waiters);
  return true;
}

void Barriers::arriveAtNamed(Thread &self, uint32_t id, uint32_t threads,
                             bool waits) {
  if (id >= named.size() || threads % kLanes != 0)
    fault("a barrier has an id below ", named.size(), " and counts whole ",
          "warps, but this is barrier ", id, " for ", threads, " threads");
  Named &barrier = named[id];
  uint32_t warpBit = 1U << self.warp->index;
  if (barrier.arrived & warpBit)
    fault("race: its warp arrives twice before barrier ", id, " opens");
  if (barrier.arrived && barrier.threads != threads)
    fault("barrier ", id, " is waiting for ", barrier.threads,
          " threads, but this instruction says ", threads);
  barrier.threads = threads;
  barrier.arrived |= warpBit;
  self.warp->agent.release(barrier.clock);
  if (waits)
    barrier.syncing.push_back(&self.warp->agent);
  if (openIfComplete(barrier) || !waits)
    return block.yield(self);
  barrier.waiters.push_back(&self);
  block.sleep(self);
}

void Barriers::noteExit() {
  for (Named &barrier : named)
    if (barrier.arrived)
      openIfComplete(barrier);
}

void emulator::attnEmuBarrierSync(Thread *self, Place place, uint32_t id,
                                  uint32_t threads) {
  execute(self, place, [&] {
    together(*self, [&] {
      self->block->barriers.arriveAtNamed(*self, id, threads, /*waits=*/true);
    });
  });
}

void emulator::attnEmuBarrierArrive(Thread *self, Place place, uint32_t id,
                                    uint32_t threads) {
  execute(self, place, [&] {
    together(*self, [&] {
      self->block->barriers.arriveAtNamed(*self, id, threads, /*waits=*/false);
    });
  });
}

//===----------------------------------------------------------------------===//
// Mbarriers
//===----------------------------------------------------------------------===//

void Mbarrier::requireRoom() const {
  if (arrivals == commits)
    fault("race: one arrival too many at ", describe(),
          commits ? ", which commits in flight will bring" : "");
}

std::string Mbarrier::describe() const {
  return concat("the mbarrier at byte ", address - kSharedBase,
                ", whose phase ", phase, " lacks ", arrivals, " of ", count,
                " arrivals and ", bytes, " bytes");
}

void Barriers::initialize(Thread &self, uint32_t address, int32_t count) {
  if (count < 1 || count > kMaxCount)
    fault("an mbarrier counts 1 to ", kMaxCount, " arrivals, not ", count);
  std::memcpy(
      block.shared.write(address, sizeof kMbarrierMark, self.warp->agent),
      &kMbarrierMark, sizeof kMbarrierMark);
  auto [found, isNew] = mbarriers.try_emplace(address);
  Mbarrier &mbarrier = found->second;
  if (!isNew)
    fault("it initialises again ", mbarrier.describe());
  mbarrier.address = address;
  mbarrier.copies = Agent(nextAgent++);
  mbarrier.count = mbarrier.arrivals = count;
}

Mbarrier &Barriers::find(const Thread &self, uint32_t address) {
  const char *bytes =
      block.shared.read(address, sizeof kMbarrierMark, self.warp->agent);
  auto found = mbarriers.find(address);
  if (found == mbarriers.end() ||
      std::memcmp(bytes, &kMbarrierMark, sizeof kMbarrierMark) != 0)
    fault("no mbarrier: byte ", address - kSharedBase, " of shared memory was ",
          found == mbarriers.end() ? "not initialised as one" : "overwritten");
  return found->second;
}

void Barriers::advanceIfComplete(Mbarrier &mbarrier) {
  if (mbarrier.arrivals > 0 || mbarrier.bytes != 0)
    return;
  ++mbarrier.phase;
  mbarrier.completed = mbarrier.arrived;
  mbarrier.arrivals = mbarrier.count;
  wakeAll(mbarrier.waiters);
}

void Barriers::arrive(Agent &agent, Mbarrier &mbarrier, int32_t bytes) {
  mbarrier.requireRoom();
  if (bytes < 0 || mbarrier.bytes + bytes > kMaxCount)
    fault("an mbarrier expects 0 to ", kMaxCount, " bytes, not ",
          mbarrier.bytes + bytes);
  mbarrier.bytes += bytes;
  --mbarrier.arrivals;
  agent.release(mbarrier.arrived);
  advanceIfComplete(mbarrier);
}

bool Barriers::landAwaitedLoad(size_t draw) {
  std::vector<Mbarrier *> awaited;
  for (auto &[address, mbarrier] : mbarriers)
    if (!mbarrier.waiters.empty() && !mbarrier.loads.empty())
      awaited.push_back(&mbarrier);
  if (awaited.empty())
    return false;
  Mbarrier &mbarrier = *awaited[draw % awaited.size()];
  for (const ChunkCopy &copy : mbarrier.loads.back()) {
    landLoad(block.shared, copy, mbarrier.copies);
    mbarrier.bytes -= kChunkBytes;
  }
  mbarrier.loads.pop_back();
  mbarrier.copies.release(mbarrier.arrived);
  advanceIfComplete(mbarrier);
  return true;
}

bool Barriers::hasLoadInFlight() const {
  for (const auto &[address, mbarrier] : mbarriers)
    if (!mbarrier.loads.empty())
      return true;
  return false;
}

void emulator::attnEmuMbarrierInit(Thread *self, Place place, uint32_t address,
                                   int32_t count) {
  execute(self, place,
          [&] { self->block->barriers.initialize(*self, address, count); });
}

void emulator::attnEmuMbarrierArrive(Thread *self, Place place,
                                     uint32_t address, int32_t bytes) {
  execute(self, place, [&] {
    Barriers &barriers = self->block->barriers;
    barriers.arrive(self->warp->agent, barriers.find(*self, address), bytes);
    // A thread that expects bytes goes straight on to its copy, which may then
    // overtake a reader.
    if (bytes == 0)
      self->block->yield(*self);
  });
}

void emulator::attnEmuMbarrierWait(Thread *self, Place place, uint32_t address,
                                   uint32_t parity) {
  execute(self, place, [&] {
    if (parity > 1)
      fault("a phase's parity is 0 or 1, not ", parity);
    Mbarrier &mbarrier = self->block->barriers.find(*self, address);
    // As on the GPU, a thread that sleeps through two phases misses both.
    while (mbarrier.phase % 2 == parity) {
      mbarrier.waiters.push_back(self);
      self->awaited = &mbarrier;
      self->block->sleep(*self);
    }
    self->awaited = nullptr;
    self->warp->agent.acquire(mbarrier.completed);
  });
}
