//===- Barriers.h - Named barriers and mbarriers ----------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_EMULATOR_BARRIERS_H
#define ATTN_RUNTIME_EMULATOR_BARRIERS_H

#include "runtime/emulator/InFlight.h"
#include "runtime/emulator/Order.h"

#include <map>
#include <string>

namespace attn::emulator {

class Block;

struct Mbarrier {
  uint32_t address = 0;
  int32_t count = 0;
  /// The current phase, and the arrivals and bytes that it still needs.
  uint32_t phase = 0;
  int32_t arrivals = 0;
  int64_t bytes = 0;
  std::vector<Thread *> waiters;
  /// The TMA loads in flight that report to it, and the agent that lands them.
  std::vector<std::vector<ChunkCopy>> loads;
  Agent copies;
  /// The arrivals that tcgen05.commit has yet to make.
  int32_t commits = 0;
  /// What came before each arrival so far, and before the last phase's end.
  Clock arrived, completed;

  /// One more arrival must be sure to count for the current phase.
  void requireRoom() const;
  std::string describe() const;
};

/// The named barriers and the mbarriers of one block.
class Barriers {
public:
  Barriers(Block &block, uint32_t warps) : block(block), nextAgent(2 * warps) {}

  /// `self` arrives for its warp at the named barrier `id`.
  void arriveAtNamed(Thread &self, uint32_t id, uint32_t threads, bool waits);

  /// A barrier of the whole block does not wait for a warp that has exited.
  void noteExit();

  /// These are for mbarriers. An arrival first expects `bytes` more.
  void initialize(Thread &self, uint32_t address, int32_t count);
  Mbarrier &find(const Thread &self, uint32_t address);
  void arrive(Agent &agent, Mbarrier &mbarrier, int32_t bytes);

  /// Lands one of the loads that a thread waits for, if there is any. `draw` is
  /// a random number that chooses it.
  bool landAwaitedLoad(size_t draw);
  bool hasLoadInFlight() const;

private:
  struct Named {
    uint32_t threads = 0;
    /// A bit for each warp.
    uint32_t arrived = 0;
    std::vector<Thread *> waiters;
    /// What came before the arrivals, and the warps that will come after it.
    Clock clock;
    std::vector<Agent *> syncing;
  };

  bool openIfComplete(Named &barrier);
  void advanceIfComplete(Mbarrier &mbarrier);
  void wakeAll(std::vector<Thread *> &waiters);

  Block &block;
  /// For the next mbarrier. Each warp has two before, as Agent describes.
  uint32_t nextAgent;
  std::array<Named, 16> named;
  std::map<uint32_t, Mbarrier> mbarriers;
};

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_BARRIERS_H
