//===- Products.cpp - Products as mma.sync --------------------------------===//

#include "../Squares.h"
#include "Ampere.h"
#include "lib/Conversion/GPUCommon/Mma.h"

namespace mlir::attn::tile::ampere {
namespace {

struct LowerMatmul : KernelPattern<MatmulOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, MatmulOp op, Adaptor operands) const override {
    Fragment result(kernel, op.getType());
    SmallVector<Value> sums = operands.getAccumulator();
    sums.resize(result.size(), e.f32(0));

    Expr lane = kernel.pinnedLane(e);
    auto bType = cast<SharedType>(op.getB().getType());
    bool transposed = op.getTransposeB();
    int64_t inner = transposed ? bType.getColumns() : bType.getRows();
    SquareReader b(lane, e(operands.getB().front()), bType,
                   transposed ? SquareReader::AsTransposedB
                              : SquareReader::AsB);
    LeftOperand left(e, kernel, op.getA(), operands.getA(), result,
                     op.getHeld());
    auto squareOfA = [&](int64_t band, int64_t k) -> SmallVector<Value> {
      if (ArrayRef<Value> square = left.find(band, k); !square.empty())
        return SmallVector<Value>(square);
      auto type = cast<SharedType>(op.getA().getType());
      Expr address = e(operands.getA().front());
      if (op.getTransposeA())
        return SquareReader(lane, address, type, SquareReader::AsTransposedA)
            .from(result.firstRowOfWarp(e) + band * kBandRows)
            .read(k, 0);
      return readOwnRows(lane, address, type, result).read(band * kBandRows, k);
    };

    // Each square of B is read once, and serves every band.
    for (int64_t k = 0; k < inner; k += kInnerStep) {
      auto a =
          llvm::map_to_vector(llvm::seq(result.getBands()),
                              [&](int64_t band) { return squareOfA(band, k); });
      for (int64_t n = 0; n < op.getType().getColumns(); n += 16) {
        SmallVector<Value> square = transposed ? b.read(n, k) : b.read(k, n);
        for (int64_t half : {0, 1})
          for (int64_t band : llvm::seq(result.getBands()))
            mmaSync(e, bType.getElement(), a[band],
                    ArrayRef(square).slice(2 * half, 2),
                    MutableArrayRef(sums).slice(
                        band * result.perBand() + n / 2 + 4 * half, 4));
      }
    }
    return {sums};
  }
};

} // namespace

void populateProductPatterns(RewritePatternSet &patterns,
                             const TypeConverter &converter, Kernel &kernel) {
  patterns.add<LowerMatmul>(converter, kernel);
}

} // namespace mlir::attn::tile::ampere
