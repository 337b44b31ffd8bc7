//===- Order.h - Which accesses barriers have put in order ------*- C++ -*-===//
//
// Vector clocks. They find a missing barrier even where the warps happened to
// run in a harmless order.
//
// Each agent counts its own time, and keeps the latest time of every other that
// it is known to follow. Arriving at a barrier releases that knowledge to the
// barrier, and waking from one acquires it. An access is noted with its agent
// and time; a later one races with it unless its own agent follows that time.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_EMULATOR_ORDER_H
#define ATTN_RUNTIME_EMULATOR_ORDER_H

#include <algorithm>
#include <cstdint>
#include <vector>

namespace attn::emulator {

/// For each agent, the last of its times that are known to be past.
class Clock {
public:
  void join(const Clock &other) {
    entries.resize(std::max(entries.size(), other.entries.size()));
    for (size_t n = 0; n < other.entries.size(); ++n) {
      entries[n].past = std::max(entries[n].past, other.entries[n].past);
      entries[n].fenced = std::max(entries[n].fenced, other.entries[n].fenced);
      entries[n].handed = std::max(entries[n].handed, other.entries[n].handed);
    }
  }

private:
  friend class Agent;
  struct Entry {
    uint32_t past = 0;
    /// The last that is past with a proxy fence on the way.
    uint32_t fenced = 0;
    /// The last that is past with that agent's
    /// tcgen05.fence::before_thread_sync on the way.
    uint32_t handed = 0;
  };

  Entry of(uint32_t agent) const {
    return agent < entries.size() ? entries[agent] : Entry{};
  }

  std::vector<Entry> entries;
};

/// A warp, a warp's tcgen05 products, or the copies that report to one
/// mbarrier, numbered in that order. Time 0 is before the block starts.
class Agent {
public:
  explicit Agent(uint32_t number = 0) : number(number) {
    clock.entries.resize(number + 1);
    tick();
  }

  uint32_t getNumber() const { return number; }
  uint32_t now() const { return clock.entries[number].past; }

  /// Whether what the agent `other` did at `time` comes before now.
  bool follows(uint32_t other, uint32_t time) const {
    return time <= clock.of(other).past;
  }
  /// Whether it does with a proxy fence on the way.
  bool followsAcrossProxies(uint32_t other, uint32_t time) const {
    return time <= clock.of(other).fenced;
  }
  /// Whether it does with the other's before_thread_sync on the way.
  bool wasHanded(uint32_t other, uint32_t time) const {
    return time <= clock.of(other).handed;
  }
  /// Whether this agent's after_thread_sync has followed that.
  bool hasTaken(uint32_t other, uint32_t time) const {
    return time <= taken.of(other).handed;
  }

  void release(Clock &barrier) {
    barrier.join(clock);
    tick();
  }
  void acquire(const Clock &barrier) { clock.join(barrier); }
  void fenceProxies() {
    for (Clock::Entry &entry : clock.entries)
      entry.fenced = entry.past;
    tick();
  }
  void fenceBeforeSync() {
    clock.entries[number].handed = now();
    tick();
  }
  void fenceAfterSync() { taken = clock; }

private:
  void tick() { ++clock.entries[number].past; }

  uint32_t number;
  Clock clock;
  /// The clock as it was at the last after_thread_sync.
  Clock taken;
};

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_ORDER_H
