//===- Diagonals.cpp - The sums of a tile's diagonals ---------------------===//
//
// Lane (g, t), which is 4g + t, holds elements of the diagonals 8c + 2t + odd -
// g. A warp sums each in registers, so that one atomic addition takes 32
// different ones.
//
//===----------------------------------------------------------------------===//

#include "Fragment.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"

#include <map>

namespace mlir::attn::tile {

static void addTo(Expr &sum, Expr term) {
  sum = sum.exists() ? sum + term : term;
}

/// Lanes that differ in `bit` each keep one of every two sums, and add the
/// other's.
static Exprs halve(ArrayRef<Expr> sums, Expr lane, int64_t bit) {
  Expr keepsSecond = (lane && bit) != 0;
  Exprs halved;
  for (size_t n = 0; n < sums.size(); n += 2) {
    Expr first = sums[n],
         second = n + 1 < sums.size() ? sums[n + 1] : lane.getEmitter().f32(0);
    halved.push_back(select(keepsSecond, second, first) +
                     exchange(select(keepsSecond, first, second), bit));
  }
  return halved;
}

namespace {

struct LowerAddDiagonals : KernelPattern<AddDiagonalsOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, AddDiagonalsOp op,
                Adaptor operands) const override {
    Fragment fragment(kernel, op.getValue().getType());
    // By 8c + odd, with c counted from the lowest.
    int64_t lowest = -8 * fragment.rowOf(fragment.size() - 1);
    std::map<int64_t, Expr> own;
    consume(e, op.getValue(), operands.getValue(), [&](int64_t n, Expr x) {
      addTo(own[fragment.columnOf(n) - 8 * fragment.rowOf(n) - lowest], x);
    });

    // Another lane of the same t has this one's 8c - g, or the next.
    Expr lane = kernel.pinnedLane(e), g = lane / 4, t = lane % 4;
    Exprs sums(own.size() / 2 + 1);
    for (auto [place, sum] : own) {
      Expr other = g + t * 2 + place % 2;
      Expr term = fromLane(sum, other * 4 + t);
      addTo(sums[place / 8], select(other < 8, term, 0));
      addTo(sums[place / 8 + 1], select(other < 8, 0, term));
    }
    sums = halve(halve(sums, lane, 1), lane, 2);

    Exprs at = e.all(op.getIndices());
    at.back() =
        at.back() +
        (fragment.firstColumnOfGroup(e) - fragment.firstRowOfWarp(e) + lowest) +
        (t * 8 - g);
    Expr address = globalAddress(e, op.getTarget(), at).to(e.getI64Type());
    for (auto [n, sum] : llvm::enumerate(sums))
      ptx::RedAddOp::create(
          e, address + static_cast<int64_t>(n) * 4 * kWarpThreads, Value(sum));
    return {};
  }
};

} // namespace

void populateDiagonalPatterns(RewritePatternSet &patterns,
                              const TypeConverter &converter, Kernel &kernel) {
  patterns.add<LowerAddDiagonals>(converter, kernel);
}

} // namespace mlir::attn::tile
