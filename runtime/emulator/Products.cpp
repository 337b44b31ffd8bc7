//===- Products.cpp - mma.sync and wgmma ----------------------------------===//
//
// The manual describes fragments by a lane's group, lane / 4, and its number in
// the group, lane % 4. Both instructions share those of A and the accumulator.
//
//===----------------------------------------------------------------------===//

#include "runtime/emulator/Block.h"

#include <cstring>

using namespace attn;
using namespace attn::emulator;

/// The elements of a chunk, and the side of a core matrix.
static constexpr int kCore = 8;
static constexpr int kWarpsPerGroup = 4;

/// Odd registers are 8 rows down, and the last two are 8 columns on.
static void placeA(LeftOperand &a, int lane, const uint32_t *registers) {
  for (int n = 0; n < 4; ++n)
    a[lane % 4 + n / 2 * 4][lane / 4 + n % 2 * 8] = registers[n];
}

/// Each four registers cover 8 columns: two neighbours, and two 8 rows down.
static float &sumOf(Column *sums, int lane, int n) {
  return sums[n / 4 * 8 + lane % 4 * 2 + n % 2][lane / 4 + n / 2 % 2 * 8];
}

static void gatherSums(Column *sums, int columns, int lane, const void *from) {
  for (int n = 0; n < columns / 2; ++n)
    std::memcpy(&sumOf(sums, lane, n), static_cast<const float *>(from) + n,
                sizeof(float));
}

static void scatterSums(Column *sums, int columns, int lane, void *to) {
  for (int n = 0; n < columns / 2; ++n)
    std::memcpy(static_cast<float *>(to) + n, &sumOf(sums, lane, n),
                sizeof(float));
}

void emulator::attnEmuMma(Thread *self, Place place, Element element,
                          uint32_t *registers) {
  struct Fragments {
    uint32_t a[4], b[2], c[4];
  };
  auto multiply = [&](Lanes<Fragments> lanes) {
    constexpr int kColumns = 8;
    LeftOperand a;
    uint32_t b[kColumns][kInner / 2];
    Column sums[kColumns];
    for (int lane = 0; lane < kLanes; ++lane) {
      placeA(a, lane, lanes[lane].a);
      for (int n = 0; n < 2; ++n)
        b[lane / 4][lane % 4 + 4 * n] = lanes[lane].b[n];
      gatherSums(sums, kColumns, lane, lanes[lane].c);
    }
    multiplyAdd(element, a, b, Major::K, sums, kColumns);
    for (int lane = 0; lane < kLanes; ++lane)
      scatterSums(sums, kColumns, lane, lanes[lane].c);
  };
  execute(self, place, [&] {
    together(*self, reinterpret_cast<Fragments *>(registers), multiply);
  });
}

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
    if (first.aRegisters)
      placeA(product.a, lane, lanes[lane].aRegisters);
  }
  if (!first.aRegisters)
    product.aChunks = Descriptor(first.a).chunks(
        Major::K, self.warp->index % kWarpsPerGroup * kRows, kRows);
  product.bChunks =
      Descriptor(first.b).chunks(product.bMajor, 0, product.columns);
  for (const auto *chunks : {&product.aChunks, &product.bChunks})
    for (uint32_t address : *chunks)
      self.block->shared.startRead(address);
  self.warp->products.add(std::move(product));
}

void emulator::attnEmuWgmma(Thread *self, Place place, Element element,
                            int32_t columns, float *accumulator,
                            int32_t accumulates, const uint32_t *aRegisters,
                            uint64_t a, uint64_t b, Major bMajor) {
  WgmmaOperands mine{accumulator, aRegisters, a, b};
  execute(self, place, [&] {
    together(*self, &mine, [&](Lanes<WgmmaOperands> lanes) {
      if (columns % kCore != 0 || columns > kMaxColumns)
        fault("N is a multiple of 8 up to ", kMaxColumns, ", not ", columns);
      issue(*self, {element, columns, accumulates != 0, bMajor, {}, {}, {}, {}},
            lanes);
    });
  });
}

/// Reads the operands of `product`, only now, and adds it to `sums`.
static void addProduct(SharedMemory &shared, Product &product, Column *sums) {
  for (size_t n = 0; n < product.aChunks.size(); ++n) {
    const char *chunk = shared.finishRead(product.aChunks[n]);
    for (size_t pair = 0; pair < 4; ++pair)
      std::memcpy(&product.a[n % 2 * 4 + pair][n / 2],
                  chunk + pair * sizeof(uint32_t), sizeof(uint32_t));
  }
  uint16_t b[kInner * kMaxColumns];
  for (size_t n = 0; n < product.bChunks.size(); ++n)
    std::memcpy(b + n * kCore, shared.finishRead(product.bChunks[n]),
                kChunkBytes);
  if (!product.accumulates)
    std::fill_n(sums, product.columns, Column{});
  multiplyAdd(product.element, product.a, b, product.bMajor, sums,
              product.columns);
}

/// The sums leave the lanes' registers once for each run of products on them.
template <typename Iterator>
static void land(SharedMemory &shared, Iterator product, Iterator end) {
  Column sums[kMaxColumns];
  while (product != end) {
    const Product &first = *product;
    for (int lane = 0; first.accumulates && lane < kLanes; ++lane)
      gatherSums(sums, first.columns, lane, first.accumulator[lane]);
    for (; product != end && product->accumulator[0] == first.accumulator[0];
         ++product)
      addProduct(shared, *product, sums);
    for (int lane = 0; lane < kLanes; ++lane)
      scatterSums(sums, first.columns, lane, first.accumulator[lane]);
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
      self->warp->products.wait(pending, [&](auto begin, auto end) {
        land(self->block->shared, begin, end);
      });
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
