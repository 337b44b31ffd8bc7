//===- Targets.h - Which processor runs which target ------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_TARGETS_H
#define ATTN_RUNTIME_TARGETS_H

#include "attn-c/Runtime.h"

#include <string_view>

namespace attn {

struct Target {
  const char *name;
  DLDeviceType deviceType;
  /// The compute capability of the GPUs that run it.
  int major, minor;
};

/// The target that a module's record names. Fails if there is none.
const Target &findTarget(std::string_view name);

/// Fails unless this CPU runs host code of `level`.
void requireCpuLevel(std::string_view level);

/// Fails unless the GPU `ordinal` runs code for `target`.
void requireGpu(const Target &target, int ordinal);

/// Pinned memory counts as the CPU's, and managed memory as its GPU's.
DLDevice owningDevice(DLDevice device);

} // namespace attn

#endif // ATTN_RUNTIME_TARGETS_H
