//===- Sums.h - Where the sums of tile.accumulate lie -----------*- C++ -*-===//
//
// Each warp has a run of the row to itself. In it, its lanes take turns, each
// with as many registers as one atomic addition takes.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_TILETONVVM_SUMS_H
#define ATTN_CONVERSION_TILETONVVM_SUMS_H

#include "Fragment.h"
#include "lib/Conversion/GPUCommon/Warp.h"

namespace mlir::attn::tile {

class SumLayout {
public:
  SumLayout(const Kernel &kernel, RegsType type)
      : kernel(kernel), registers(Fragment(kernel, type).size()) {}

  int64_t getWarpBytes() const { return 4 * kWarpThreads * registers; }
  Expr offsetOfWarp(Emitter &e) const {
    return e(kernel.warp) * getWarpBytes();
  }

  /// The address, as an index, of the warp's run in a row of `sums`.
  Expr addressOfWarp(Emitter &e, Value sums, ValueRange row) const;

  /// Calls `access` for each of this thread's groups of registers, with the
  /// first of them and its address in a run that starts at `start`.
  void forEachGroup(Expr start, function_ref<void(int64_t, Expr)> access) const;

private:
  const Kernel &kernel;
  int64_t registers;
};

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_SUMS_H
