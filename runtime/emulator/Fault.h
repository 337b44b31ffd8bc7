//===- Fault.h - What a kernel did wrong ------------------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_EMULATOR_FAULT_H
#define ATTN_RUNTIME_EMULATOR_FAULT_H

#include "runtime/Failure.h"

namespace attn::emulator {

/// Fails the call. The block adds the kernel, the thread and the place.
template <typename... Parts>
[[noreturn, gnu::cold, gnu::noinline]] void fault(Parts... parts) {
  fail(AttnErrorDevice, parts...);
}

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_FAULT_H
