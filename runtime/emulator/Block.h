//===- Block.h - The threads of a block, and whose turn it is ---*- C++ -*-===//
//
// A block runs on one host thread, with a fiber for each of its own. A warp
// runs as far ahead of the others as the barriers allow; then another is drawn
// at random. A TMA load or a tcgen05 product lands only when no warp can run
// without it.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_EMULATOR_BLOCK_H
#define ATTN_RUNTIME_EMULATOR_BLOCK_H

#include "runtime/emulator/Barriers.h"
#include "runtime/emulator/Fiber.h"
#include "runtime/emulator/Launch.h"
#include "runtime/emulator/SharedMemory.h"
#include "runtime/emulator/TensorCore.h"
#include "runtime/emulator/TensorMemory.h"

#include <exception>
#include <random>

namespace attn::emulator {

class Block;

struct Warp {
  int index = 0;
  Agent agent;
  /// Sets of lanes: those that can run, and those that have not exited.
  uint32_t ready = 0, alive = 0;

  /// The instruction at which lanes are gathering, and what each brought.
  Place meeting = nullptr;
  uint32_t gathered = 0;
  std::array<void *, kLanes> operands{};

  Groups<Product> products;
  bool registersFenced = false;
};

struct Thread {
  Fiber fiber;
  Block *block = nullptr;
  Warp *warp = nullptr;
  int index = 0;
  /// Its latest instruction, and the mbarrier there that it waits for, if any.
  Place place = "its start";
  const Mbarrier *awaited = nullptr;
  Groups<ChunkCopy> copies, bulkStores;

  int lane() const { return index % kLanes; }
  uint32_t laneBit() const { return 1U << lane(); }
};

class Block {
public:
  Block(const Grid &grid, int64_t index);

  /// Runs all threads to their end, or throws the first fault.
  void run();

  /// Stops `self` until it is woken.
  void sleep(Thread &self) {
    self.warp->ready &= ~self.laneBit();
    self.fiber.switchTo(self.warp->ready ? nextLane(*self.warp) : scheduler);
  }
  void wake(Thread &thread) {
    thread.warp->ready |= thread.laneBit();
    woken = thread.warp;
  }

  /// Lets other warps run, and first the one that was last woken.
  void yield(Thread &self) { self.fiber.switchTo(scheduler); }

  /// Keeps the exception that is being handled, for `run` to throw once `self`
  /// has yielded.
  void keepFailure(const Thread &self);

  int countLiveWarps() const;

  const Grid &grid;
  const int64_t index;
  SharedMemory shared;
  Barriers barriers;
  TensorMemory tensorMemory;
  TensorCore tensorCore;
  /// The lane that elect.sync picks. PTX promises only that it stays the same.
  int leader;

private:
  [[noreturn]] static void runThread(void *thread);

  Fiber &nextLane(Warp &warp) {
    Thread &next = threads[warp.index * kLanes + __builtin_ctz(warp.ready)];
    if (!next.fiber.isStarted())
      next.fiber.start(runThread, &next);
    return next.fiber;
  }
  Warp *drawWarp();
  bool landAwaited();
  std::string describe() const;
  std::string describeWaits() const;

  std::vector<Warp> warps;
  std::vector<Thread> threads;
  std::minstd_rand random;
  Fiber scheduler;
  Warp *woken = nullptr;
  Thread *exited = nullptr;
  std::exception_ptr failure;
};

/// Runs an instruction's `body`. If that throws, the block ends here.
template <typename Body>
auto execute(Thread *self, Place place, Body body) noexcept {
  self->place = place;
  try {
    return body();
  } catch (...) {
    self->block->keepFailure(*self);
  }
  self->block->yield(*self);
  __builtin_unreachable();
}

/// What each lane of a warp brought to an instruction.
template <typename Operands>
struct Lanes {
  Operands &operator[](int lane) const {
    return *static_cast<Operands *>(warp.operands[lane]);
  }

  const Warp &warp;
};

/// Waits for all lanes to reach this instruction. The last runs `body` on the
/// Lanes of their operands, once for the warp.
template <typename Operands, typename Body>
void together(Thread &self, Operands *mine, Body body) {
  Warp &warp = *self.warp;
  if (warp.gathered && warp.meeting != self.place)
    fault("divergent warp: other lanes wait at ", warp.meeting);
  warp.meeting = self.place;
  warp.operands[self.lane()] = mine;
  warp.gathered |= self.laneBit();
  if (~warp.gathered)
    return self.block->sleep(self);
  warp.gathered = 0;
  body(Lanes<Operands>{warp});
  warp.ready = ~0U;
}

template <typename Body>
void together(Thread &self, Body body) {
  together(self, &self, [&](Lanes<Thread>) { body(); });
}

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_BLOCK_H
