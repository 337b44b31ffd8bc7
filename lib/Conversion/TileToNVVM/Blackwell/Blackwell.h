//===- Blackwell.h - Kernels of TMA and tcgen05 -----------------*- C++ -*-===//
//
// Loads and stores are Hopper's. Beside the producer, the first warpgroup has a
// warp for each product.
//
// A slot in tensor memory lies between one warpgroup and one issuer. The issuer
// arrives at its barriers by a commit, which takes effect when the products
// before it have ended. Both sides put a fence after each wait, and the
// warpgroup one before each arrival.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_TILETONVVM_BLACKWELL_BLACKWELL_H
#define ATTN_CONVERSION_TILETONVVM_BLACKWELL_BLACKWELL_H

#include "../Hopper/Hopper.h"

namespace mlir::attn::tile {

class BlackwellKernel final : public HopperKernel {
public:
  using HopperKernel::HopperKernel;

  bool supports(Operation *op) const override;
  void surround(Emitter &e) override;
  void populate(RewritePatternSet &patterns,
                const TypeConverter &converter) override;
  std::pair<int, int> getRegisters() const override;

  /// A warpgroup's slot, on the ring's lap number `count`. Its data is an
  /// address in tensor memory.
  Slot getTmemSlot(Value ring, Expr group, Expr count) const;

private:
  std::pair<int64_t, int64_t> getArrivals(RingOp ring) const override;

  /// The address of the block's tensor memory.
  Value tmem;
};

template <typename Op>
using BlackwellPattern = KernelPattern<Op, BlackwellKernel>;

/// An address has the row in its high half, and the cell in its low half.
inline constexpr int64_t kTmemRowStride = 1 << 16;

Value tmemPointer(Expr address);

/// Waits for a barrier's phase, before work on tensor memory.
void takeOver(Expr barrier, Expr parity);

/// Arrives at a barrier for the whole warp, after its work on tensor memory.
void handOver(Expr barrier, Expr lane);

/// Arrives at a barrier once the products of this thread have ended.
void commit(Expr barrier);

void populateIssuePatterns(RewritePatternSet &patterns,
                           const TypeConverter &converter,
                           BlackwellKernel &kernel);
void populateTransferPatterns(RewritePatternSet &patterns,
                              const TypeConverter &converter,
                              BlackwellKernel &kernel);

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_BLACKWELL_BLACKWELL_H
