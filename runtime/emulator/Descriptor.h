//===- Descriptor.h - A product's operand in shared memory ------*- C++ -*-===//

#ifndef ATTN_RUNTIME_EMULATOR_DESCRIPTOR_H
#define ATTN_RUNTIME_EMULATOR_DESCRIPTOR_H

#include "runtime/emulator/Arithmetic.h"
#include "runtime/emulator/SharedMemory.h"

namespace attn::emulator {

/// The elements of a chunk, and the side of a core matrix.
inline constexpr int kCore = 8;

/// A matrix in shared memory, in the manual's canonical layouts. Its rows are
/// along M or N. wgmma and tcgen05 have these fields in the same bits.
class Descriptor {
public:
  explicit Descriptor(uint64_t bits)
      : start(field(bits, 0)), leading(field(bits, 16)),
        stride(field(bits, 32)), width(kWidths[bits >> 62]) {
    if (uint64_t offset = bits >> 49 & 7)
      fault("only a descriptor's base offset of 0 is modelled, not ", offset);
  }

  /// The chunks of `count` rows, in the order of a dense matrix.
  std::vector<uint32_t> chunks(Major major, int first, int count) const {
    std::vector<uint32_t> addresses(count * kInner / kCore);
    uint32_t *next = addresses.data();
    if (major == Major::K) {
      for (int row = first; row < first + count; ++row)
        for (int k = 0; k < kInner; k += kCore)
          *next++ = swizzle(start + offsetAlongK(row, k), width);
    } else {
      for (int k = 0; k < kInner; ++k)
        for (int row = first; row < first + count; row += kCore)
          *next++ = swizzle(start + offsetAlongRows(row, k), width);
    }
    return addresses;
  }

private:
  /// By the swizzle's mode. That of one chunk is no swizzle.
  static constexpr std::array<uint32_t, 4> kWidths{kChunkBytes, 128, 64, 32};

  static uint32_t field(uint64_t bits, int from) {
    return (bits >> from & 0x3FFF) * kChunkBytes;
  }

  bool isSwizzled() const { return width > kChunkBytes; }

  uint32_t offsetAlongK(uint32_t row, uint32_t k) const {
    return row % kCore * width + row / kCore * stride +
           k / kCore * (isSwizzled() ? kChunkBytes : leading);
  }

  uint32_t offsetAlongRows(uint32_t row, uint32_t k) const {
    uint32_t byte = row * sizeof(uint16_t);
    uint32_t pattern = byte >> __builtin_ctz(width);
    return (byte & (width - 1)) + k % kCore * width +
           (isSwizzled() ? pattern * leading + k / kCore * stride
                         : pattern * stride + k / kCore * leading);
  }

  uint32_t start, leading, stride, width;
};

/// A, from the dense matrix that its chunks make.
inline LeftOperand pairUp(const uint16_t *dense, Major major) {
  auto at = [&](int row, int k) -> uint32_t {
    return dense[major == Major::K ? row * kInner + k : k * kRows + row];
  };
  LeftOperand a;
  for (int k = 0; k < kInner; k += 2)
    for (int row = 0; row < kRows; ++row)
      a[k / 2][row] = at(row, k) | at(row, k + 1) << 16;
  return a;
}

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_DESCRIPTOR_H
