//===- Kernel.h - What the patterns of one kernel share ---------*- C++ -*-===//

#ifndef ATTN_CONVERSION_TILETONVVM_KERNEL_H
#define ATTN_CONVERSION_TILETONVVM_KERNEL_H

#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Support/Expr.h"
#include "mlir/Transforms/DialectConversion.h"

namespace mlir::attn::tile {

inline constexpr int64_t kWarpThreads = 32;
inline constexpr int64_t kWarpsPerGroup = kWarpgroupThreads / kWarpThreads;
inline constexpr int64_t kRowsPerWarp = 16;
inline constexpr int64_t kRowsPerWarpgroup = kRowsPerWarp * kWarpsPerGroup;

/// A tensor map that the host must build: of which argument, in boxes of how
/// many rows.
using TensorMapKey = std::pair<unsigned, int64_t>;

/// The first warpgroup of a block is the producer's, and the rest compute.
struct Kernel {
  /// Defines the values below at the start of `function`.
  Kernel(gpu::GPUFuncOp function, Value sharedMemory);

  int64_t getThreads() const { return (warpgroups + 1) * kWarpgroupThreads; }

  /// The argument for a tensor map of `memory`, which is an argument too.
  Value getTensorMap(Value memory, int64_t rows);

  gpu::GPUFuncOp function;
  int64_t warpgroups;

  /// All i32. `warp` counts from the first that computes, and `shared` is the
  /// address of shared memory.
  Value thread, lane, warp, shared;

  /// For each ring, where a thread counts the slots that it has filled or
  /// taken.
  DenseMap<Value, Value> cursors;
  llvm::MapVector<TensorMapKey, Value> tensorMaps;
};

/// A pattern of one kernel. A tile in registers is converted to one value for
/// each register, a shared one to its address and that of its `empty` barrier,
/// and a ring to nothing.
template <typename Op>
struct KernelPattern : OpConversionPattern<Op> {
  using Adaptor = typename OpConversionPattern<Op>::OneToNOpAdaptor;
  using Lowered = SmallVector<SmallVector<Value>>;

  KernelPattern(const TypeConverter &converter, Kernel &kernel)
      : OpConversionPattern<Op>(converter, kernel.function.getContext()),
        kernel(kernel) {}

  /// Returns the values of each result.
  virtual Lowered lower(Emitter &e, Op op, Adaptor operands) const = 0;

  LogicalResult
  matchAndRewrite(Op op, Adaptor operands,
                  ConversionPatternRewriter &rewriter) const final {
    Emitter e(op.getLoc(), rewriter);
    rewriter.replaceOpWithMultiple(op, lower(e, op, operands));
    return success();
  }

  Kernel &kernel;
};

/// Exchanges `value` with the lane whose number differs by `bits`.
Expr exchange(Expr value, int64_t bits);

/// Lane 0's `value`. It also tells ptxas that the warp agrees on it.
Expr uniform(Expr value);

/// Ends code in which the lanes of a warp branch apart. If they might reach the
/// head of a loop that way, ptxas uses no uniform register in all of the loop.
void reconverge(Emitter &e);

/// True in one lane of the warp, in a way that lets ptxas see it is only one.
Expr isElected(Emitter &e);

Value sharedPointer(Expr address);

/// Maps, reductions and whatever else touches only registers.
void populateFragmentPatterns(RewritePatternSet &patterns,
                              const TypeConverter &converter, Kernel &kernel);
void populateProductPatterns(RewritePatternSet &patterns,
                             const TypeConverter &converter, Kernel &kernel);
void populateRingPatterns(RewritePatternSet &patterns,
                          const TypeConverter &converter, Kernel &kernel);
void populateRolePatterns(RewritePatternSet &patterns,
                          const TypeConverter &converter, Kernel &kernel);
void populateStorePatterns(RewritePatternSet &patterns,
                           const TypeConverter &converter, Kernel &kernel);

/// Sets up the cursors and barriers of every ring, before the roles.
void initializeRings(Kernel &kernel, RolesOp roles);

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_KERNEL_H
