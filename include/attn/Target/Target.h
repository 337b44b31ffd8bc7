//===- Target.h - The targets, and their tile sizes -------------*- C++ -*-===//

#ifndef ATTN_TARGET_TARGET_H
#define ATTN_TARGET_TARGET_H

#include "mlir/IR/Diagnostics.h"
#include "llvm/ADT/ArrayRef.h"
#include "llvm/ADT/StringRef.h"

namespace mlir::attn {

/// How a kernel on the tensor cores divides its work.
struct Schedule {
  /// A warpgroup's share of a tile.
  static constexpr int64_t kQueriesPerWarpgroup = 64;

  /// The widest head, of keys or of values, that this schedule serves.
  int64_t headSize;
  int64_t warpgroups;
  int64_t keys;
  /// How many tiles are in shared memory at once.
  int64_t queryStages, keyStages;
  /// Whether the output leaves through shared memory, and not from registers.
  bool stagedOutput;
  bool takeTurns;
  /// The heads that run at one time should share this much of the L2 cache.
  int64_t cacheBytes = int64_t{24} << 20;

  int64_t getQueries() const { return warpgroups * kQueriesPerWarpgroup; }
};

/// What an op's regions ask of a schedule.
enum class Demand : uint8_t {
  /// Nothing.
  Light,
  /// Spare registers, and tiles that divide 128.
  Moderate,
  /// Registers for an element of a tensor beside each score.
  Heavy,
};

struct Target {
  StringLiteral name;
  /// The PTX version, as an LLVM feature; empty for the CPU.
  StringLiteral features;
  int64_t sharedBytes;
  /// The block sizes of attn-decompose, for what takes no tensor core.
  int64_t plainQueries, plainKeys;
  /// For each Demand, by rising head size.
  std::array<ArrayRef<Schedule>, 3> schedules;

  bool isGpu() const { return !features.empty(); }
  Schedule getSchedule(int64_t headSize, Demand demand) const;
};

/// Null if there is no such target.
const Target *lookUpTarget(StringRef name);

/// Null, after an error at `location`, if there is no such target.
const Target *findTarget(StringRef name, Location location);
const Target *findGpuTarget(StringRef name, Location location);

} // namespace mlir::attn

#endif // ATTN_TARGET_TARGET_H
