//===- Products.cpp - Products as mma.sync --------------------------------===//

#include "../Fragment.h"
#include "../Swizzle.h"
#include "Ampere.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Mma.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile::ampere {
namespace {

/// Reads squares of 16 by 16 elements from a shared tile, as four registers.
class SquareReader {
public:
  enum Use : uint8_t { AsA, AsTransposedA, AsB, AsTransposedB };

  /// An A operand takes its quarters down, then across. So does a B, whose
  /// registers then pair up by 8 columns. Either takes them across first if it
  /// is transposed.
  SquareReader(Expr lane, Expr address, SharedType type, Use use)
      : address(address), type(type), use(use) {
    bool across = use == AsTransposedA || use == AsTransposedB;
    row = across ? lane % 8 + lane / 16 * 8 : lane % 16;
    chunk = across ? lane / 8 % 2 : lane / 16;
  }

  /// A reader of the 16 columns from `column` on.
  SquareReader from(Expr column) const {
    auto [panel, first] = findChunk(type, column);
    SquareReader moved = *this;
    moved.address = address + panel;
    moved.chunk = chunk + first;
    return moved;
  }

  SmallVector<Value> read(int64_t firstRow, int64_t firstColumn) const {
    Emitter &e = address.getEmitter();
    Type four = LLVM::LLVMStructType::getLiteral(
        e.getContext(), SmallVector<Type>(4, e.getI32Type()));
    Value pointer =
        sharedPointer(address + swizzledOffset(type, row, chunk, firstRow,
                                               firstColumn / kChunkColumns));
    return unpackFour(
        e, NVVM::LdMatrixOp::create(
               e, four, pointer, 4,
               use == AsB || use == AsTransposedA ? NVVM::MMALayout::col
                                                  : NVVM::MMALayout::row,
               NVVM::LdStMatrixShapeAttr::get(e.getContext(), 8, 8),
               NVVM::LdStMatrixEltType::B16));
  }

private:
  Expr address, row, chunk;
  SharedType type;
  Use use;
};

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
    auto squareOfA = [&](int64_t band, int64_t k) -> SmallVector<Value> {
      auto shared = dyn_cast<SharedType>(op.getA().getType());
      if (!shared)
        return operands.getA().slice((band * inner + k) / 4, 4);
      if (op.getTransposeA())
        return SquareReader(lane, e(operands.getA().front()), shared,
                            SquareReader::AsTransposedA)
            .from(result.firstRowOfWarp(e) + band * kBandRows)
            .read(k, 0);
      Expr rows = result.firstRowOfWarp(e) * SharedType::kRowBytes +
                  operands.getA().front();
      return SquareReader(lane, rows, shared, SquareReader::AsA)
          .read(band * kBandRows, k);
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
