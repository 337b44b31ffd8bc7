//===- Wgmma.cpp - Descriptors, and a warpgroup's products ----------------===//

#include "runtime/emulator/Block.h"
#include "runtime/emulator/Fragments.h"

#include <cstring>

using namespace attn;
using namespace attn::emulator;

/// The elements of a chunk, and the side of a core matrix.
static constexpr int kCore = 8;
static constexpr int kWarpsPerGroup = 4;

namespace {

/// A matrix in shared memory, in the manual's canonical layouts. Its rows are
/// along M or N.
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

struct WgmmaOperands {
  float *accumulator;
  const uint32_t *aRegisters;
  uint64_t a, b;
};

} // namespace

static void issue(Thread &self, Product product, Lanes<WgmmaOperands> lanes) {
  if (!self.warp->registersFenced)
    fault("missing wgmma.fence: there is none since the warp's last wait");
  const WgmmaOperands &first = lanes[0];
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lanes[lane].a != first.a || lanes[lane].b != first.b)
      fault("divergent warp: lanes 0 and ", lane, " give other descriptors");
    product.accumulator[lane] = lanes[lane].accumulator;
    for (int n = 0; first.aRegisters && n < 4; ++n)
      pairOf(product.a, lane, n) = lanes[lane].aRegisters[n];
  }
  if (!first.aRegisters)
    product.aChunks = Descriptor(first.a).chunks(
        product.aMajor, self.warp->index % kWarpsPerGroup * kRows, kRows);
  product.bChunks =
      Descriptor(first.b).chunks(product.bMajor, 0, product.columns);
  for (const auto *chunks : {&product.aChunks, &product.bChunks})
    for (uint32_t address : *chunks)
      self.block->shared.startRead(address, self.warp->agent);
  self.warp->products.add(std::move(product));
}

void emulator::attnEmuWgmma(Thread *self, Place place, Element element,
                            int32_t columns, float *accumulator,
                            int32_t accumulates, const uint32_t *aRegisters,
                            uint64_t a, uint64_t b, Major aMajor,
                            Major bMajor) {
  WgmmaOperands mine{accumulator, aRegisters, a, b};
  execute(self, place, [&] {
    together(*self, &mine, [&](Lanes<WgmmaOperands> lanes) {
      if (columns % kCore != 0 || columns > kMaxColumns)
        fault("N is a multiple of 8 up to ", kMaxColumns, ", not ", columns);
      issue(
          *self,
          {element, columns, accumulates != 0, aMajor, bMajor, {}, {}, {}, {}},
          lanes);
    });
  });
}

static void gather(Thread &self, const std::vector<uint32_t> &chunks,
                   uint16_t *dense) {
  for (size_t n = 0; n < chunks.size(); ++n)
    std::memcpy(dense + n * kCore,
                self.block->shared.finishRead(chunks[n], self.warp->agent),
                kChunkBytes);
}

static void readLeftOperand(Thread &self, Product &product) {
  uint16_t a[kRows * kInner];
  gather(self, product.aChunks, a);
  auto at = [&](int row, int k) -> uint32_t {
    return a[product.aMajor == Major::K ? row * kInner + k : k * kRows + row];
  };
  for (int k = 0; k < kInner; k += 2)
    for (int row = 0; row < kRows; ++row)
      product.a[k / 2][row] = at(row, k) | at(row, k + 1) << 16;
}

/// Reads the operands of `product`, only now, and adds it to `sums`.
static void addProduct(Thread &self, Product &product, Column *sums) {
  if (!product.aChunks.empty())
    readLeftOperand(self, product);
  uint16_t b[kInner * kMaxColumns];
  gather(self, product.bChunks, b);
  if (!product.accumulates)
    std::fill_n(sums, product.columns, Column{});
  multiplyAdd(product.element, product.a, b, product.bMajor, sums,
              product.columns);
}

/// The sums leave the lanes' registers once for each run of products on them.
template <typename Iterator>
static void land(Thread &self, Iterator product, Iterator end) {
  Column sums[kMaxColumns];
  while (product != end) {
    const Product &first = *product;
    for (int lane = 0; first.accumulates && lane < kLanes; ++lane)
      for (int n = 0; n < first.columns / 2; ++n)
        sumOf(sums, lane, n) = first.accumulator[lane][n];
    for (; product != end && product->accumulator[0] == first.accumulator[0];
         ++product)
      addProduct(self, *product, sums);
    for (int lane = 0; lane < kLanes; ++lane)
      for (int n = 0; n < first.columns / 2; ++n)
        first.accumulator[lane][n] = sumOf(sums, lane, n);
  }
}

void emulator::attnEmuWgmmaFence(Thread *self, Place place) {
  execute(self, place, [&] {
    together(*self, [&] { self->warp->registersFenced = true; });
  });
}

void emulator::attnEmuWgmmaCommit(Thread *self, Place place) {
  execute(self, place,
          [&] { together(*self, [&] { self->warp->products.commit(); }); });
}

void emulator::attnEmuWgmmaWait(Thread *self, Place place, uint32_t pending) {
  execute(self, place, [&] {
    together(*self, [&] {
      self->warp->registersFenced = false;
      self->warp->products.wait(
          pending, [&](auto begin, auto end) { land(*self, begin, end); });
    });
  });
}

void emulator::attnEmuUseAccumulator(Thread *self, Place place,
                                     const float *accumulator) {
  execute(self, place, [&] {
    for (const Product &product : self->warp->products.inFlight())
      if (product.accumulator[self->lane()] == accumulator)
        fault("race: it uses the accumulator of a product in flight");
  });
}
