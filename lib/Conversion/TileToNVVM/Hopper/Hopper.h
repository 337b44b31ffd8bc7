//===- Hopper.h - Kernels of TMA, mbarriers and wgmma -----------*- C++ -*-===//
//
// The first warpgroup of a block is the producer's, and the rest compute.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_TILETONVVM_HOPPER_HOPPER_H
#define ATTN_CONVERSION_TILETONVVM_HOPPER_HOPPER_H

#include "../Kernel.h"

namespace mlir::attn::tile {

inline constexpr int64_t kBarrierBytes = 8;

/// Of the named barriers, 0 is the whole block's, and each of up to four
/// warpgroups waits for its turn at one of the next.
inline constexpr int64_t kFirstTurnBarrier = 1, kShareBarrier = 5;

class HopperKernel : public Kernel {
public:
  using Kernel::Kernel;

  bool supports(Operation *op) const override;
  int64_t getProducerGroups() const override { return 1; }
  void surround(Emitter &e) override;
  void populate(RewritePatternSet &patterns,
                const TypeConverter &converter) override;
  void synchronize(Emitter &e) const override;
  void extend(gpu::LaunchFuncOp launch) const override;

  /// The argument for a tensor map of `memory`, which is an argument too, in
  /// boxes of one panel, whose rows form a box of `sides`.
  Value getTensorMap(Value memory, ArrayRef<int64_t> sides);

  /// Ends ptxas's basic block, at the cost of a branch that is not taken.
  void endBlock(Emitter &e) const;

  /// Registers for each thread of the producer's warpgroup, and of the others.
  virtual std::pair<int, int> getRegisters() const;

  /// Whether the producer holds the places of several runs of rows.
  bool copiesRuns() const { return hasRuns; }

protected:
  /// Whether `op` is in a role, and lies in shared memory as it must.
  bool fitsRoles(Operation *op) const;

  /// The arrivals that make a slot of `ring` full, and those that free it.
  virtual std::pair<int64_t, int64_t> getArrivals(RingOp ring) const {
    return {1, getWarps()};
  }

private:
  llvm::MapVector<std::pair<unsigned, Attribute>, Value> tensorMaps;
  /// A barrier at which nothing arrives.
  Value idleBarrier;
  bool hasRuns = false;
};

template <typename Op>
using HopperPattern = KernelPattern<Op, HopperKernel>;

/// True in one lane of the warp, in a way that lets ptxas see it is only one.
Expr isElected(Emitter &e);

/// Waits until the barrier's phase of this parity is complete. A new barrier
/// counts the phase before its first as complete.
void waitFor(Expr barrier, Expr parity);

/// Orders this thread's own accesses to shared memory before those of later
/// copies and products.
void fenceProxy(Emitter &e);

/// Whether lanes read such a slot themselves, and so each arrives at its empty
/// barrier. One could speak for its warp, but racecheck would report that.
bool isReleasedByLanes(Type slot);

void initializeBarrier(Expr barrier, int64_t arrivals);

/// Has each consumer thread of the grid load from another sector of each
/// argument that `producer` reads, to bring it into the cache.
void touchTables(Emitter &e, const Kernel &kernel, Region &producer);

/// The addresses of one slot, and the parity of the lap that reaches it.
struct Slot {
  Slot(const Kernel &kernel, Value ring, Expr count);

  Expr data, full, empty, lap;
};

void populateProductPatterns(RewritePatternSet &patterns,
                             const TypeConverter &converter,
                             HopperKernel &kernel);
void populateRingPatterns(RewritePatternSet &patterns,
                          const TypeConverter &converter, HopperKernel &kernel);
void populateRolePatterns(RewritePatternSet &patterns,
                          const TypeConverter &converter, HopperKernel &kernel);
void populateWritePatterns(RewritePatternSet &patterns,
                           const TypeConverter &converter,
                           HopperKernel &kernel);

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_HOPPER_HOPPER_H
