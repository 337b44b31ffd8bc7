//===- Block.cpp - The threads of a block, and whose turn it is -----------===//

#include "runtime/emulator/Block.h"

#include <algorithm>
#include <utility>

using namespace attn;
using namespace attn::emulator;

/// Neighbouring seeds and blocks must not draw alike, which they would if they
/// seeded a linear generator directly.
static uint32_t mix(uint64_t seed, uint64_t block) {
  constexpr uint64_t kGolden = 0x9E3779B97F4A7C15;
  uint64_t bits = (seed * kGolden + block + 1) * kGolden;
  return (bits ^ bits >> 32) * kGolden >> 32;
}

static uint32_t countWarps(const Grid &grid) {
  return (grid.kernel.threads + kLanes - 1) / kLanes;
}

Block::Block(const Grid &grid, int64_t index)
    : grid(grid), index(index),
      shared(grid.kernel.sharedBytes, countWarps(grid)),
      barriers(*this, countWarps(grid)), tensorCore(*this, countWarps(grid)),
      warps(countWarps(grid)), threads(grid.kernel.threads),
      random(mix(grid.seed, index)) {
  leader = static_cast<int>(random() % kLanes);
  for (int n = 0; n < static_cast<int>(warps.size()); ++n) {
    warps[n].index = n;
    warps[n].agent = Agent(n);
  }
  for (int n = 0; n < grid.kernel.threads; ++n) {
    Thread &thread = threads[n];
    Warp &warp = warps[n / kLanes];
    thread.block = this;
    thread.warp = &warp;
    thread.index = n;
    warp.ready = warp.alive |= thread.laneBit();
  }
}

void Block::runThread(void *thread) {
  Thread &self = *static_cast<Thread *>(thread);
  Block &block = *self.block;
  block.grid.kernel.body(&self, block.grid.blocks, block.grid.slots);
  execute(&self, "its exit", [&] {
    if (!self.bulkStores.inFlight().empty())
      fault("race: a bulk store has yet to read shared memory");
    self.warp->ready &= ~self.laneBit();
    self.warp->alive &= ~self.laneBit();
    if (self.warp->alive)
      return;
    if (!self.warp->products.inFlight().empty())
      fault("race: a product is still in flight");
    block.barriers.noteExit();
  });
  block.exited = &self;
  block.yield(self);
  __builtin_unreachable();
}

int Block::countLiveWarps() const {
  return static_cast<int>(std::count_if(
      warps.begin(), warps.end(), [](const Warp &warp) { return warp.alive; }));
}

/// A warp that was just woken is the likeliest to overtake the one that woke
/// it, so it goes first.
Warp *Block::drawWarp() {
  if (Warp *warp = std::exchange(woken, nullptr); warp && warp->ready)
    return warp;
  std::array<Warp *, kMaxThreads / kLanes> ready;
  size_t count = 0;
  for (Warp &warp : warps)
    if (warp.ready)
      ready[count++] = &warp;
  return count ? ready[random() % count] : nullptr;
}

/// Lands a load or a commit that a thread waits for, if there is any.
bool Block::landAwaited() {
  size_t draw = random();
  bool commitsFirst = draw >> 16 & 1;
  return (commitsFirst && tensorCore.landAwaitedCommit(draw)) ||
         barriers.landAwaitedLoad(draw) || tensorCore.landAwaitedCommit(draw);
}

void Block::run() {
  do {
    while (Warp *warp = drawWarp()) {
      do {
        exited = nullptr;
        scheduler.switchTo(nextLane(*warp));
        if (failure)
          std::rethrow_exception(failure);
        if (exited)
          exited->fiber.drop();
      } while (exited && warp->ready);
    }
  } while (landAwaited());

  if (countLiveWarps() > 0)
    fault(describe(), ": deadlock:", describeWaits());
  if (barriers.hasLoadInFlight())
    fault(describe(), ": race: it exits while a TMA load has yet to land");
  if (tensorCore.hasCommitInFlight())
    fault(describe(), ": race: it exits while a commit has yet to arrive");
  if (Place place = tensorMemory.findUnfreed())
    fault(describe(), ": TMEM is not freed: it exits with the columns of ",
          place);
}

void Block::keepFailure(const Thread &self) {
  try {
    throw;
  } catch (const Failure &cause) {
    failure = std::make_exception_ptr(
        Failure(cause.code, concat(describe(), ", thread ", self.index, ", at ",
                                   self.place, ": ", cause.what())));
  } catch (...) {
    failure = std::current_exception();
  }
}

std::string Block::describe() const {
  return concat("emulated kernel ", grid.kernel.name, " (seed ", grid.seed,
                "), block ", index);
}

/// A line for each run of threads that wait for the same thing.
std::string Block::describeWaits() const {
  std::string text;
  for (auto first = threads.begin(); first != threads.end();) {
    auto end = std::find_if(first, threads.end(), [&](const Thread &thread) {
      return thread.place != first->place || thread.awaited != first->awaited;
    });
    if (first->warp->alive & first->laneBit()) {
      text += end - first == 1 ? concat("\n  thread ", first->index, " waits")
                               : concat("\n  threads ", first->index, " to ",
                                        end[-1].index, " wait");
      text += concat(" at ", first->place);
      if (first->awaited)
        text += concat(", for ", first->awaited->describe());
    }
    first = end;
  }
  return text;
}

int32_t emulator::attnEmuThreadIndex(Thread *self, Place) {
  return self->index;
}

int32_t emulator::attnEmuBlockIndex(Thread *self, Place) {
  return static_cast<int32_t>(self->block->index);
}
