//===- Arithmetic.h - What a tensor core computes for a warp ----*- C++ -*-===//

#ifndef ATTN_RUNTIME_EMULATOR_ARITHMETIC_H
#define ATTN_RUNTIME_EMULATOR_ARITHMETIC_H

#include "runtime/emulator/Instructions.h"

#include <array>

namespace attn::emulator {

inline constexpr int kLanes = 32, kWarpsPerGroup = 4;

template <typename To, typename From>
To bitCast(const From &from) {
  return __builtin_bit_cast(To, from);
}

/// A warp multiplies kRows x kInner by kInner x N.
inline constexpr int kRows = 16, kInner = 16, kMaxColumns = 256;

/// A, as pairs of neighbours in a row: `a[k / 2][row]`.
using LeftOperand = std::array<std::array<uint32_t, kRows>, kInner / 2>;

/// One column of the accumulator.
using Column = std::array<float, kRows>;

/// Adds A times B to the `columns` at `sums`, a multiple of 8. B is dense.
void multiplyAdd(Element element, const LeftOperand &a, const void *b,
                 Major bMajor, Column *sums, int columns);

/// A subnormal becomes a zero of its sign.
float flush(float x);

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_ARITHMETIC_H
