//===- Fragments.h - Which lane holds which element -------------*- C++ -*-===//
//
// The manual describes a fragment by a lane's group, lane / 4, and its number
// in the group, lane % 4. mma.sync and wgmma share these two.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_EMULATOR_FRAGMENTS_H
#define ATTN_RUNTIME_EMULATOR_FRAGMENTS_H

#include "runtime/emulator/Arithmetic.h"

namespace attn::emulator {

/// The pair of A in a lane's register `n`. Odd registers are 8 rows down, and
/// the last two of the four are 8 columns on.
inline uint32_t &pairOf(LeftOperand &a, int lane, int n) {
  return a[lane % 4 + n / 2 * 4][lane / 4 + n % 2 * 8];
}

/// The sum in a lane's register `n`. Each four registers cover 8 columns: two
/// neighbours, and the two that are 8 rows down.
inline float &sumOf(Column *sums, int lane, int n) {
  return sums[n / 4 * 8 + lane % 4 * 2 + n % 2][lane / 4 + n / 2 % 2 * 8];
}

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_FRAGMENTS_H
