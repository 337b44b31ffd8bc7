//===- Launch.h - Running a kernel on the CPU -------------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_EMULATOR_LAUNCH_H
#define ATTN_RUNTIME_EMULATOR_LAUNCH_H

#include "runtime/Abi.h"
#include "runtime/emulator/GlobalMemory.h"

namespace attn::emulator {

/// So few that a persistent kernel takes several items even of a small input.
inline constexpr int64_t kMultiprocessors = 3;
inline constexpr int kMaxThreads = 1024;

struct Kernel {
  const char *name;
  abi::ThreadBody body;
  int32_t threads;
  uint32_t sharedBytes;
};

/// What the blocks of one launch share.
struct Grid {
  Kernel kernel;
  int64_t blocks;
  const int64_t *slots;
  const GlobalMemory &memory;
  uint64_t seed;
};

/// The GPU of one call.
class Device {
public:
  Device(const AttnCall &call, size_t workspaceBytes);

  /// Returns when all blocks have ended, or throws the fault of one.
  /// `blocks` is from 0 to INT32_MAX.
  void launch(const Kernel &kernel, int64_t blocks, const int64_t *slots) const;

private:
  uint64_t seed;
  int hostThreads;
  GlobalMemory memory;
};

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_LAUNCH_H
