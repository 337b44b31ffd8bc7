//===- Copies.h - Accesses and asynchronous copies --------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_EMULATOR_COPIES_H
#define ATTN_RUNTIME_EMULATOR_COPIES_H

#include "runtime/emulator/InFlight.h"
#include "runtime/emulator/SharedMemory.h"

namespace attn::emulator {

/// Reads the source of `copy`, and ends its write of shared memory.
void landLoad(SharedMemory &shared, const ChunkCopy &copy, const Agent &agent);

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_COPIES_H
