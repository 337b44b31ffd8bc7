//===- TensorMap.h - Tensor maps and their boxes ----------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_EMULATOR_TENSORMAP_H
#define ATTN_RUNTIME_EMULATOR_TENSORMAP_H

#include "runtime/emulator/InFlight.h"

namespace attn::emulator {

/// attnRtTensorMap. It refuses what the driver refuses.
void encodeTensorMap(void *map, void *data, int64_t rank, const int64_t *sizes,
                     const int64_t *strides, const int64_t *box);

/// The chunks of the box at `corner`, for a copy to or from `shared`. They have
/// no bytes past the tensor's edges.
std::vector<ChunkCopy> splitBox(const void *map, int32_t rank,
                                const int32_t *corner, uint32_t shared);

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_TENSORMAP_H
