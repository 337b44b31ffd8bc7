//===- Kernel.h - What the patterns of one kernel share ---------*- C++ -*-===//

#ifndef ATTN_CONVERSION_TILETONVVM_KERNEL_H
#define ATTN_CONVERSION_TILETONVVM_KERNEL_H

#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Support/Expr.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::attn::tile {

inline constexpr int64_t kWarpsPerGroup = kWarpgroupThreads / kWarpThreads;

/// A product's instruction takes this many rows from each warp, and sums over
/// this many columns.
inline constexpr int64_t kBandRows = 16, kInnerStep = 16;

/// A kernel that is being lowered. Each generation of GPUs has a subclass,
/// which decides how tiles are copied and multiplied, and how warps wait.
class Kernel {
public:
  explicit Kernel(gpu::GPUFuncOp function);
  virtual ~Kernel() = default;

  /// Whether this generation lowers `op`, whose types have been checked.
  virtual bool supports(Operation *op) const = 0;

  /// The warpgroups that come before those that compute.
  virtual int64_t getProducerGroups() const { return 0; }

  /// Adds what runs before and after the program. `e` is at its start.
  virtual void surround(Emitter &e) = 0;

  virtual void populate(RewritePatternSet &patterns,
                        const TypeConverter &converter) = 0;

  /// Waits for all warps that compute.
  virtual void synchronize(Emitter &e) const;

  /// Gives a launch the arguments that the lowering added.
  virtual void extend(gpu::LaunchFuncOp launch) const {}

  /// Defines the values below at the start of the function, and surrounds it.
  void begin();

  /// Of those that compute.
  int64_t getWarps() const { return warpgroups * kWarpsPerGroup; }
  int64_t getThreads() const {
    return (warpgroups + getProducerGroups()) * kWarpgroupThreads;
  }

  /// The lane, pinned here. Otherwise LLVM computes all that follows from it
  /// before the loops, and holds each result in a register.
  Expr pinnedLane(Emitter &e) const;

  /// How often this thread has been here before, for `ring`. Fills are counted
  /// apart from acquisitions.
  Expr advance(Emitter &e, Value ring, bool filling) const;

  /// The address of the slot that the ring's use number `count` gets.
  Expr slotAddress(Value ring, Expr count) const;

  /// Advances, and returns the address of that slot. It waits for nothing.
  Expr nextSlotAddress(Emitter &e, Value ring, bool filling) const {
    return slotAddress(ring, advance(e, ring, filling));
  }

  gpu::GPUFuncOp function;
  int64_t warpgroups, sharedBytes;
  /// How many f32s one atomic addition of the target takes.
  int64_t atomicWidth = 1;

  /// All i32. `warp` counts from the first that computes, and `shared` is the
  /// address of shared memory.
  Value thread, lane, warp, shared;

private:
  /// For each ring, the stack slots that count its acquisitions and its fills.
  DenseMap<Value, std::array<Value, 2>> cursors;
};

std::unique_ptr<Kernel> createAmpereKernel(gpu::GPUFuncOp function);
std::unique_ptr<Kernel> createHopperKernel(gpu::GPUFuncOp function);
std::unique_ptr<Kernel> createBlackwellKernel(gpu::GPUFuncOp function);

/// The dialect can say more than a lowering takes. This reports the first op
/// that does, so that no pattern has to check.
LogicalResult verifySupported(const Kernel &kernel);

/// A pattern of one kernel. A tile in registers is converted to one value for
/// each register, a shared one to its address and to what releases it, and a
/// ring to nothing.
template <typename Op, typename Generation = Kernel>
struct KernelPattern : OpConversionPattern<Op> {
  using Adaptor = typename OpConversionPattern<Op>::OneToNOpAdaptor;
  using Lowered = SmallVector<SmallVector<Value>>;

  KernelPattern(const TypeConverter &converter, Generation &kernel,
                PatternBenefit benefit = 1)
      : OpConversionPattern<Op>(converter, kernel.function.getContext(),
                                benefit),
        kernel(kernel) {}

  virtual bool takes(Op op) const { return true; }

  /// Returns the values of each result.
  virtual Lowered lower(Emitter &e, Op op, Adaptor operands) const = 0;

  LogicalResult
  matchAndRewrite(Op op, Adaptor operands,
                  ConversionPatternRewriter &rewriter) const final {
    if (!takes(op))
      return failure();
    Emitter e(op.getLoc(), rewriter);
    rewriter.replaceOpWithMultiple(op, lower(e, op, operands));
    return success();
  }

  Generation &kernel;
};

/// What every generation shares: work in registers, and stores from them.
void populateArgmaxPatterns(RewritePatternSet &patterns,
                            const TypeConverter &converter, Kernel &kernel);
void populateDiagonalPatterns(RewritePatternSet &patterns,
                              const TypeConverter &converter, Kernel &kernel);
void populateFragmentPatterns(RewritePatternSet &patterns,
                              const TypeConverter &converter, Kernel &kernel);
void populateMapPatterns(RewritePatternSet &patterns,
                         const TypeConverter &converter, Kernel &kernel);
void populateSumPatterns(RewritePatternSet &patterns,
                         const TypeConverter &converter, Kernel &kernel);
void populateStorePatterns(RewritePatternSet &patterns,
                           const TypeConverter &converter, Kernel &kernel);

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_KERNEL_H
