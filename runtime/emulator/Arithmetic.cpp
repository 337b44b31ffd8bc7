//===- Arithmetic.cpp - What a tensor core computes for a warp ------------===//
//
// The 16-bit types are converted by their bits: the compiler's own conversions
// call functions that only a recent libgcc has.
//
//===----------------------------------------------------------------------===//

#include "runtime/emulator/Arithmetic.h"

#include <algorithm>
#include <cmath>
#include <cstring>

using namespace attn::emulator;

#ifdef __x86_64__
#define ATTN_VECTORISED [[gnu::target_clones("arch=x86-64-v3", "default")]]
#else
#define ATTN_VECTORISED
#endif

/// The difference between the exponent biases of f32 and f16, in place.
static constexpr uint32_t kRebias = (127 - 15) << 23;

static float widenF16(uint32_t bits) {
  uint32_t magnitude = bits & 0x7FFF;
  uint32_t wide = (magnitude << 13) + (magnitude < 0x7C00 ? 1 : 2) * kRebias;
  if (magnitude < 0x400)
    wide = bitCast<uint32_t>(static_cast<int32_t>(magnitude) * 0x1p-24F);
  return bitCast<float>(wide | (bits & 0x8000) << 16);
}

static float widenBF16(uint32_t bits) { return bitCast<float>(bits << 16); }

/// Drops the low `count` bits, to the nearest value, or the even one on a tie.
static uint32_t roundOff(uint32_t bits, int count) {
  return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

static uint32_t narrow(Element element, float value) {
  if (std::isnan(value))
    return 0x7FFF;
  if (element == Element::BF16)
    return roundOff(bitCast<uint32_t>(value), 16);
  float magnitude = std::abs(value);
  uint32_t bits =
      magnitude < 0x1p-14F
          ? std::lrint(magnitude * 0x1p24F)
          : std::min(roundOff(bitCast<uint32_t>(magnitude) - kRebias, 13),
                     0x7C00U);
  return bits | (std::signbit(value) ? 0x8000 : 0);
}

uint32_t attn::emulator::attnEmuRoundPair(Thread *, Place, Element element,
                                          float high, float low) {
  return narrow(element, high) << 16 | narrow(element, low);
}

float attn::emulator::flush(float x) {
  return std::fpclassify(x) == FP_SUBNORMAL ? std::copysign(0.0F, x) : x;
}

/// The manual allows an error of 2^-22, which is absolute between 0.5 and 2 and
/// relative elsewhere. A hash of `x` picks an error of up to three quarters of
/// that, and the rest is left for rounding.
float attn::emulator::attnEmuLog2(Thread *, Place, float x) {
  double exact = std::log2(double{flush(x)});
  if (!std::isfinite(exact))
    return static_cast<float>(exact);
  double share = bitCast<int32_t>(bitCast<uint32_t>(x) * 0x9E3779B9U) * 0x1p-31;
  return static_cast<float>(exact +
                            share * 0x0.Cp-22 * std::max(std::abs(exact), 1.0));
}

template <float (*widen)(uint32_t)>
[[gnu::always_inline]] static inline void
widenOperands(const LeftOperand &a, const void *b, int columns, Column *left,
              float *right) {
  for (int k = 0; k < kInner; k += 2) {
    for (int row = 0; row < kRows; ++row) {
      left[k][row] = widen(a[k / 2][row] & 0xFFFF);
      left[k + 1][row] = widen(a[k / 2][row] >> 16);
    }
  }
  for (int i = 0; i < kInner * columns; ++i) {
    uint16_t bits;
    std::memcpy(&bits, static_cast<const uint16_t *>(b) + i, sizeof bits);
    right[i] = widen(bits);
  }
}

/// Vectors run down the columns, so that B is only ever broadcast, and needs no
/// transposing.
ATTN_VECTORISED static void multiply(Element element, const LeftOperand &a,
                                     const void *b, Major bMajor, Column *sums,
                                     int columns) {
  using Vector [[gnu::vector_size(sizeof(Column))]] = float;
  constexpr int kAtOnce = 4;

  alignas(Vector) std::array<Column, kInner> left;
  std::array<float, kInner * kMaxColumns> right;
  if (element == Element::BF16)
    widenOperands<widenBF16>(a, b, columns, left.data(), right.data());
  else
    widenOperands<widenF16>(a, b, columns, left.data(), right.data());

  ptrdiff_t nStride = bMajor == Major::K ? kInner : 1;
  ptrdiff_t kStride = bMajor == Major::K ? 1 : columns;
  for (int first = 0; first < columns; first += kAtOnce) {
    Vector partial[kAtOnce];
    std::memcpy(partial, sums + first, sizeof partial);
    for (int k = 0; k < kInner; ++k) {
      Vector column;
      std::memcpy(&column, &left[k], sizeof column);
      for (int n = 0; n < kAtOnce; ++n)
        partial[n] += column * right[(first + n) * nStride + k * kStride];
    }
    std::memcpy(sums + first, partial, sizeof partial);
  }
}

void attn::emulator::multiplyAdd(Element element, const LeftOperand &a,
                                 const void *b, Major bMajor, Column *sums,
                                 int columns) {
  multiply(element, a, b, bMajor, sums, columns);
}
