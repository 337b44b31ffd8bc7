//===- TensorMap.h - Describing a tensor to TMA -----------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_CUDA_TENSORMAP_H
#define ATTN_RUNTIME_CUDA_TENSORMAP_H

#include <cstdint>

namespace attn::cuda {

/// attnRtTensorMap, with a context current.
void encodeTensorMap(void *map, void *data, int64_t rank, const int64_t *sizes,
                     const int64_t *strides, const int64_t *box);

} // namespace attn::cuda

#endif // ATTN_RUNTIME_CUDA_TENSORMAP_H
