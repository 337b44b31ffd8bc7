//===- Targets.h - Which processor runs which target ------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_TARGETS_H
#define ATTN_RUNTIME_TARGETS_H

#include "attn-c/Runtime.h"

#include <string_view>
#include <vector>

namespace attn {

struct Target {
  const char *name;
  DLDeviceType deviceType;
  /// The compute capabilities, times 10, of the GPUs that run it.
  int oldest, newest;
  /// The major compute capability of those that load its cubin. The others
  /// compile its PTX.
  int cubinMajor;
  /// Whether a device gets it without asking. One that has never run on its
  /// hardware must be named.
  bool isDefault = true;

  /// Fails if `device` is a GPU that is not there.
  bool runsOn(DLDevice device) const;

  /// The better of two targets that a device runs needs the newer hardware.
  bool isBetterThan(const Target &other) const { return oldest > other.oldest; }
};

/// The target that a module's record names. Fails if there is none.
const Target &findTarget(std::string_view name);

/// Fails unless this CPU runs host code of `level`.
void requireCpuLevel(std::string_view level);

/// Fails, because `device` runs none of a module's `targets`.
[[noreturn]] void failToServe(DLDevice device,
                              const std::vector<const Target *> &targets);

/// Pinned memory counts as the CPU's, and managed memory as its GPU's.
DLDevice owningDevice(DLDevice device);

} // namespace attn

#endif // ATTN_RUNTIME_TARGETS_H
