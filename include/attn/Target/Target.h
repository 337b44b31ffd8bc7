//===- Target.h - The targets, and their tile sizes -------------*- C++ -*-===//

#ifndef ATTN_TARGET_TARGET_H
#define ATTN_TARGET_TARGET_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::attn {

/// How a target copies and multiplies tiles.
enum class Generation : uint8_t {
  Cpu,
  /// All warps alike, a block for each tile: cp.async and mma.sync.
  Ampere,
  /// A producer and consumers, in persistent blocks: TMA and wgmma.
  Hopper,
  /// That, and warps that issue products into tensor memory: tcgen05.
  Blackwell,
};

/// Work is split to fill this many multiprocessors. The number is fixed, so
/// that a module gives the same bits on every machine that runs it.
inline constexpr int64_t kMultiprocessors = 132;

/// How a kernel on the tensor cores divides its work.
struct Schedule {
  /// The widest head, of keys or of values, that this schedule serves.
  int64_t headSize;
  int64_t warpgroups;
  int64_t queries, keys;
  /// How many tiles are in shared memory at once.
  int64_t queryStages, keyStages;
  /// Whether the output leaves through shared memory, and not from registers.
  bool stagedOutput = false;
  /// See `tile.take_turns` and `tile.late_waits` in the tile dialect.
  bool takeTurns = false, lateWaits = false;
  /// In a sweep by keys: whether one kernel has room for all three gradients,
  /// and registers to start on dv while it still works on the scores' gradient.
  bool fused = true, valuesFirst = false;
  /// The heads that run at one time should share this much of the L2 cache.
  int64_t cacheBytes = int64_t{24} << 20;
  /// Where all warps are alike: the blocks that a multiprocessor's registers
  /// must hold.
  int64_t residentBlocks = 1;
  /// How many channels of the block's own queries or keys stay in registers, so
  /// that its steps read less of shared memory.
  int64_t heldChannels = 0;
  /// Likewise in a kernel for dv alone, which has one product fewer.
  int64_t heldChannelsForValues = 0;
  /// See `tile.streams` in the tile dialect.
  bool streams = false;
  /// Every target can take the way of Ampere.
  Generation generation = Generation::Ampere;
  /// In a split: how the tiles of values come.
  enum class Values : uint8_t {
    Rows,
    /// With keys for columns.
    Transposed,
    /// They are the leading columns of k's tiles.
    InKeys,
  } values = Values::Rows;
};

/// How many persistent blocks share a multiprocessor. Two warpgroups must
/// compute on it, or nothing would run under a product.
inline int32_t getResidentBlocks(int64_t warpgroups) {
  return warpgroups == 1 ? 2 : 1;
}

/// What a block owns, and what it walks.
enum class Walk : uint8_t {
  /// Queries; the keys.
  Forward,
  /// In backward, keys; the queries.
  KeySweep,
  /// In backward, queries; the keys.
  QuerySweep,
  /// A few queries; a split of the keys, which have an address.
  Split,
};

/// What an op's regions ask of a schedule.
enum class Demand : uint8_t {
  /// Nothing.
  Plain,
  /// Registers for the edges of a mask.
  Mask,
  /// Time for more scalar work on each score.
  Score,
  /// That, and registers for a long computation, such as noise.
  LongScore,
  /// Tiles that divide 128.
  Table,
  /// Registers for an element of a tensor beside each score.
  Reads,
  TableAndReads,
};

struct Target {
  StringLiteral name;
  Generation generation;
  /// The PTX `.target`, and the PTX version as an LLVM feature.
  StringLiteral chip, features;
  int64_t sharedBytes;
  /// The block sizes of attn-decompose, for what takes no tensor core.
  int64_t plainQueries, plainKeys;
  /// For each Walk and Demand, by rising head size.
  std::array<std::array<ArrayRef<Schedule>, 7>, 4> schedules;

  bool isGpu() const { return generation != Generation::Cpu; }
  /// How many f32s one atomic addition takes.
  int64_t getAtomicWidth() const {
    return generation >= Generation::Hopper ? 4 : 1;
  }
  /// Whether a kernel may spill a few registers where that is faster. It has
  /// been measured only on Hopper, which also runs the code of Ampere.
  bool maySpill() const { return generation != Generation::Blackwell; }
  /// The table's row, or `getAlikeSchedule` where this target has none.
  Schedule getSchedule(Walk walk, int64_t headSize, Demand demand) const;
};

/// The row of sm_89, whose warps are all alike. Every GPU can run it, so it
/// also serves where a target's own copies or products do not.
Schedule getAlikeSchedule(Walk walk, int64_t headSize, Demand demand);

/// A forward schedule, changed for a kernel that only searches its scores. That
/// loads no values, and may skip most of a step's work.
Schedule adaptToSearch(Schedule schedule);

/// For a split whose values are in its wide keys. Two warpgroups divide their
/// columns, and share the weights. Only Hopper has one.
std::optional<Schedule> getWideSchedule(const Target &target,
                                        int64_t valueSize);

/// For a window so small that a target's own tiles would lie mostly outside it.
/// Wide heads have none.
std::optional<Schedule> getSmallSchedule(Walk walk, int64_t headSize,
                                         Demand demand);

/// Null if there is no such target.
const Target *lookUpTarget(StringRef name);

/// Null, after an error at `location`, if there is no such target.
const Target *findTarget(StringRef name, Location location);
const Target *findGpuTarget(StringRef name, Location location);

} // namespace mlir::attn

#endif // ATTN_TARGET_TARGET_H
