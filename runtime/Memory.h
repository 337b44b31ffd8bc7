//===- Memory.h - Checking where a call's tensors lie -----------*- C++ -*-===//

#ifndef ATTN_RUNTIME_MEMORY_H
#define ATTN_RUNTIME_MEMORY_H

#include "runtime/Record.h"

namespace attn {

/// Checks what only a launch needs of well-typed tensors: that they are on a
/// device of the target, are aligned, and that outputs do not overlap. Returns
/// the device.
DLDevice checkMemory(const AttnCall &call, const Record &record);

void checkWorkspace(const AttnCall &call, size_t neededBytes);

/// The device of the first tensor of `call`, or the CPU if it has none.
DLDevice firstDevice(const AttnCall &call);

} // namespace attn

#endif // ATTN_RUNTIME_MEMORY_H
