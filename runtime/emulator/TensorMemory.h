//===- TensorMemory.h - A block's TMEM, and who uses it ---------*- C++ -*-===//
//
// It keeps the last use of each region by each agent. Of two uses that overlap,
// one of them to write, the first must be complete, and must have reached the
// second through a barrier between tcgen05's two fences.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_EMULATOR_TENSORMEMORY_H
#define ATTN_RUNTIME_EMULATOR_TENSORMEMORY_H

#include "runtime/emulator/Arithmetic.h"
#include "runtime/emulator/Order.h"

namespace attn::emulator {

/// TMEM's 128 lanes are kept in bands of kRows, two for each warp of a group.
inline constexpr uint32_t kBands = 8;

inline uint32_t laneOf(uint32_t address) { return address >> 16; }
inline uint32_t columnOf(uint32_t address) { return address & 0xFFFF; }

/// Neighbouring columns of some bands, which have a bit each.
struct Region {
  uint32_t bands, first, count;

  bool operator==(const Region &other) const {
    return bands == other.bands && first == other.first && count == other.count;
  }
  bool overlaps(const Region &other) const {
    return bands & other.bands && first < other.first + other.count &&
           other.first < first + count;
  }
};

class TensorMemory {
public:
  /// A product reads its Operand, A, and writes its Accumulator.
  enum class Role : uint8_t { Load, Store, Operand, Accumulator };

  struct Use {
    Role role;
    Region region;
    Place place;
    /// The warp or, for a product, the agent of its warp's products.
    uint32_t agent;
    /// For a product, the number of the commit that will cover it.
    uint32_t commit = 0;
    /// When the agent completed it, or 0 while it is in flight.
    uint32_t time = 0;
  };

  /// The address of `count` columns, which start poisoned.
  uint32_t allocate(uint32_t count, Place place);
  void free(uint32_t address, uint32_t count, const Agent &warp);
  void relinquish() { largest = 0; }
  /// Where an allocation was made that is still held, if there is any.
  Place findUnfreed() const {
    return allocations.empty() ? nullptr : allocations.front().place;
  }

  /// The two ends of a use, which `warp` issues.
  void start(const Use &use, const Agent &warp);
  void finish(Role role, const Agent &agent, uint32_t commit = 0);

  Column *at(uint32_t band, uint32_t column) {
    return &cells[band * kColumns + column];
  }

private:
  static constexpr uint32_t kColumns = 512, kFewestColumns = 32;

  struct Allocation {
    Region region;
    Place place;
  };

  /// Empty until the first allocation.
  std::vector<Column> cells;
  std::vector<Allocation> allocations;
  std::vector<Use> uses;
  /// The most columns that the next allocation may have.
  uint32_t largest = kColumns;
};

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_TENSORMEMORY_H
