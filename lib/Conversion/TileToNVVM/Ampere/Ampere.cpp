//===- Ampere.cpp - Kernels of cp.async, ldmatrix and mma.sync ------------===//
//
// All warps are alike: each copies a share of every tile, and an acquisition is
// a barrier of the whole block.
//
//===----------------------------------------------------------------------===//

#include "../Fragment.h"
#include "../Warp.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn::tile {
namespace {

/// Eight threads copy one row of a panel. The tile is one group of copies.
struct LowerFill : KernelPattern<FillOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, FillOp op, Adaptor) const override {
    constexpr int64_t kThreadsPerRow = SharedType::kRowBytes / kChunkBytes;
    auto type = cast<SharedType>(op.getRing().getType().getSlot());
    Value source = op.getSource();
    int64_t rowAxis = op.getSource().getType().getRank() - 2;
    Expr slot = kernel.slotAddress(
        op.getRing(), kernel.advance(e, op.getRing(), /*filling=*/true));
    // Unpinned, each address is computed before the loop and held in a
    // register.
    Expr thread = e(pin(e, kernel.thread)[0]);
    Expr row = thread / kThreadsPerRow, chunk = thread % kThreadsPerRow;

    Exprs at = e.all(op.getIndices());
    at[rowAxis] = at[rowAxis] + row;
    at.back() = at.back() + chunk * kChunkColumns;
    Expr rowsLeft = e.dim(source, rowAxis).toI32() - at[rowAxis];
    Expr columnsLeft = e.dim(source, rowAxis + 1).toI32() - at.back();
    Expr address = globalAddress(e, source, at);
    int64_t rowsAtOnce = kernel.getThreads() / kThreadsPerRow;
    Expr step = e(memref::ExtractStridedMetadataOp::create(e, source)
                      .getStrides()[rowAxis]) *
                (2 * rowsAtOnce);

    for (int64_t rows = 0; rows < type.getRows(); rows += rowsAtOnce) {
      for (int64_t panel : llvm::seq(type.getNumPanels())) {
        // What is not read of the 16 bytes is filled with zeros.
        Expr bytes = 2 * clamp(columnsLeft - panel * type.getPanelColumns(), 0,
                               kChunkColumns);
        NVVM::CpAsyncOp::create(
            e,
            sharedPointer(slot + swizzledOffset(type, row, chunk, rows,
                                                panel * kThreadsPerRow)),
            globalPointer(address + panel * SharedType::kRowBytes), kChunkBytes,
            NVVM::LoadCacheModifierKind::CG, select(rowsLeft > rows, bytes, 0));
      }
      // Unpinned, each row's offset is kept in two registers through the loop.
      address = pinIndex(address + step);
    }
    NVVM::CpAsyncCommitGroupOp::create(e);
    return {};
  }

  static Expr pinIndex(Expr index) {
    Emitter &e = index.getEmitter();
    return e(pin(e, Value(index.to(e.getI64Type())))[0]).toIndex();
  }
};

struct LowerAcquire : KernelPattern<AcquireOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, AcquireOp op, Adaptor) const override {
    NVVM::CpAsyncWaitGroupOp::create(e, op.getLeaving().value_or(0));
    NVVM::Barrier0Op::create(e);
    Value slot = kernel.slotAddress(
        op.getRing(), kernel.advance(e, op.getRing(), /*filling=*/false));
    return {{slot, e.i32(0)}};
  }
};

/// The next acquisition's barrier does the work.
struct LowerRelease : KernelPattern<ReleaseOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &, ReleaseOp, Adaptor) const override { return {}; }
};

/// Reads squares of 16 by 16 elements from a shared tile, as four registers.
class SquareReader {
public:
  enum Use : uint8_t { AsA, AsB, AsTransposedB };

  /// An A operand takes its quarters down, then across. So does a B, whose
  /// registers then pair up by 8 columns; a transposed B takes them across
  /// first.
  SquareReader(Expr lane, Expr address, SharedType type, Use use)
      : address(address),
        row(use == AsTransposedB ? lane % 8 + lane / 16 * 8 : lane % 16),
        chunk(use == AsTransposedB ? lane / 8 % 2 : lane / 16), type(type),
        use(use) {}

  SmallVector<Value> read(int64_t firstRow, int64_t firstColumn) const {
    Emitter &e = address.getEmitter();
    Type four = LLVM::LLVMStructType::getLiteral(
        e.getContext(), SmallVector<Type>(4, e.getI32Type()));
    Value pointer =
        sharedPointer(address + swizzledOffset(type, row, chunk, firstRow,
                                               firstColumn / kChunkColumns));
    return unpack(e,
                  NVVM::LdMatrixOp::create(
                      e, four, pointer, 4,
                      use == AsB ? NVVM::MMALayout::col : NVVM::MMALayout::row,
                      NVVM::LdStMatrixShapeAttr::get(e.getContext(), 8, 8),
                      NVVM::LdStMatrixEltType::B16));
  }

  static SmallVector<Value> unpack(Emitter &e, Value four) {
    return llvm::map_to_vector(llvm::seq<int64_t>(4), [&](int64_t n) -> Value {
      return LLVM::ExtractValueOp::create(e, four, n);
    });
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
            multiply(e, bType.getElement(), a[band],
                     ArrayRef(square).slice(2 * half, 2),
                     MutableArrayRef(sums).slice(
                         band * result.perBand() + n / 2 + 4 * half, 4));
      }
    }
    return {sums};
  }

  static void multiply(Emitter &e, Type element, ArrayRef<Value> a,
                       ArrayRef<Value> b, MutableArrayRef<Value> sums) {
    // The op takes bf16 as i32, but f16 as vectors.
    auto typed = [&](ArrayRef<Value> registers) {
      return llvm::map_to_vector(registers, [&](Value x) -> Value {
        return element.isBF16()
                   ? x
                   : LLVM::BitcastOp::create(e, VectorType::get(2, element), x);
      });
    };
    NVVM::MMATypes type =
        element.isBF16() ? NVVM::MMATypes::bf16 : NVVM::MMATypes::f16;
    Type four = LLVM::LLVMStructType::getLiteral(
        e.getContext(), SmallVector<Type>(4, e.getF32Type()));
    SmallVector<Value> left = typed(a), right = typed(b);
    Value product = NVVM::MmaOp::create(
        e, four, left, right, ValueRange(sums), ArrayRef<int64_t>{16, 8, 16},
        /*b1Op=*/std::nullopt, /*intOverflow=*/std::nullopt,
        std::array{type, type},
        std::array{NVVM::MMALayout::row, NVVM::MMALayout::col});
    llvm::copy(SquareReader::unpack(e, product), sums.begin());
  }
};

class AmpereKernel final : public Kernel {
public:
  using Kernel::Kernel;

  bool supports(Operation *op) const override {
    if (auto store = dyn_cast<StoreOp>(op))
      return !store.getThrough();
    if (auto fill = dyn_cast<FillOp>(op))
      return cast<SharedType>(fill.getRing().getType().getSlot()).getRows() %
                 (getThreads() / 8) ==
             0;
    return !isa<PassTurnOp, ReceiveOp, RolesOp, SendOp, StartOp, TakeTurnOp,
                WaitOp>(op);
  }

  /// Shared memory must outlive the copies into it, even those that nothing
  /// reads.
  void surround(Emitter &e) override {
    e.setInsertionPoint(function.front().getTerminator());
    NVVM::CpAsyncWaitGroupOp::create(e, 0);
  }

  void populate(RewritePatternSet &patterns,
                const TypeConverter &converter) override {
    patterns.add<LowerAcquire, LowerFill, LowerMatmul, LowerRelease>(converter,
                                                                     *this);
  }
};

} // namespace

std::unique_ptr<Kernel> createAmpereKernel(gpu::GPUFuncOp function) {
  return std::make_unique<AmpereKernel>(function);
}

} // namespace mlir::attn::tile
