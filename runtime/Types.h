//===- Types.h - Element types, and how types are spelled -------*- C++ -*-===//

#ifndef ATTN_RUNTIME_TYPES_H
#define ATTN_RUNTIME_TYPES_H

#include "attn-c/Runtime.h"

#include <algorithm>
#include <optional>
#include <string>
#include <string_view>

namespace attn {

/// kDLBool, which DLPack's header lacks before version 0.8.
inline constexpr uint8_t kBoolCode = 6;

/// The element type that MLIR calls `name`, if a module can have it.
std::optional<DLDataType> parseElementType(std::string_view name);

inline bool isSame(DLDataType a, DLDataType b) {
  return a.code == b.code && a.bits == b.bits && a.lanes == b.lanes;
}

inline bool isFloat(DLDataType dtype) {
  return dtype.code == kDLFloat || dtype.code == kDLBfloat;
}

inline size_t bytesOf(DLDataType dtype) { return dtype.bits / 8; }

inline bool isEmpty(const int64_t *sizes, int rank) {
  return std::find(sizes, sizes + rank, 0) != sizes + rank;
}

inline uintptr_t addressOf(const DLTensor &tensor) {
  return reinterpret_cast<uintptr_t>(tensor.data) + tensor.byte_offset;
}

/// A tensor on the CPU, which borrows the sizes of `type`.
inline DLTensor rowMajorTensor(AttnType &type, void *data) {
  return {data, {kDLCPU, 0}, type.rank, type.dtype, type.shape, nullptr, 0};
}

/// Whether the integer or boolean type `dtype` has `value`.
bool holdsInteger(DLDataType dtype, int64_t value);

/// Types are spelled as in MLIR: `bf16`, `tensor<?x128xbf16>`.
std::string spell(DLDataType dtype);
std::string spell(const AttnType &type);
std::string spell(const DLTensor &tensor);

/// Devices are spelled as in PyTorch: `cpu`, `cuda:0`.
std::string spell(DLDevice device);

} // namespace attn

#endif // ATTN_RUNTIME_TYPES_H
