//===- Wgmma.cpp - A warpgroup's products ---------------------------------===//

#include "runtime/emulator/Block.h"
#include "runtime/emulator/Descriptor.h"
#include "runtime/emulator/Fragments.h"

#include <cstring>

using namespace attn;
using namespace attn::emulator;

namespace {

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
  product.a = pairUp(a, product.aMajor);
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
