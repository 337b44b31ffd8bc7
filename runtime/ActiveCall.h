//===- ActiveCall.h - The call that a thread is making ----------*- C++ -*-===//

#ifndef ATTN_RUNTIME_ACTIVECALL_H
#define ATTN_RUNTIME_ACTIVECALL_H

#include "runtime/Abi.h"
#include "runtime/FirstFailure.h"
#include "runtime/LaunchLog.h"
#include "runtime/cuda/Kernels.h"
#include "runtime/emulator/Launch.h"

namespace attn {

/// What the attnRt functions know of the call that they serve.
class ActiveCall {
public:
  explicit ActiveCall(const AttnCall &call) : call(call) {}

  /// Runs a function of an entry, and throws the first failure it reported.
  void run(abi::EntryFunction function, const int64_t *slots, int64_t *results);

  const AttnCall &call;
  /// Whether the entry is one of an emulated module.
  bool emulated = false;
  /// Set for the launch of a module that has kernels.
  const cuda::LoadedKernels *kernels = nullptr;
  /// Whether one of them has been queued.
  bool hasLaunched = false;
  /// Set for the launch of an emulated module.
  const emulator::Device *emulatedGpu = nullptr;
  /// Set if the launches are only to be described.
  LaunchLog *log = nullptr;
  /// Nothing may be thrown through compiled code, so `run` throws this later.
  FirstFailure failure;
};

} // namespace attn

#endif // ATTN_RUNTIME_ACTIVECALL_H
