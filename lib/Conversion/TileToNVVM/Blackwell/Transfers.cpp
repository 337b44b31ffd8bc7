//===- Transfers.cpp - Between registers and tensor memory ----------------===//
//
// A warp reaches only its own 32 rows of a slot, which are its two bands. The
// shapes 16x256b, for f32, and 16x128b, for 16-bit pairs, each move 8 columns
// of a band in the layout of Fragment.h.
//
//===----------------------------------------------------------------------===//

#include "../Fragment.h"
#include "Blackwell.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

static constexpr int64_t kBands = TmemType::kRows / kWarpsPerGroup / kBandRows;

/// The most registers that one instruction moves.
static constexpr int64_t kLongestRun = 64;

/// The columns that a rescaling holds in registers at once.
static constexpr int64_t kRescaledColumns = 16;

/// This warp's rows of the slot that its warpgroup uses next.
static Slot nextSlot(Emitter &e, const BlackwellKernel &kernel, Value ring,
                     bool filling, bool advances = true) {
  Expr warp = e(kernel.warp);
  Slot slot = kernel.getTmemSlot(ring, warp / kWarpsPerGroup,
                                 advances ? kernel.advance(e, ring, filling)
                                          : e.i32(0));
  slot.data =
      slot.data + warp % kWarpsPerGroup * (kBands * kBandRows * kTmemRowStride);
  return slot;
}

/// Calls `move` with the pointer, the first register and the length of each run
/// of a thread's registers, which is a power of two.
static void forEachRun(Expr address, int64_t registers,
                       function_ref<void(Value, int64_t, int64_t)> move) {
  int64_t perBand = registers / kBands;
  for (int64_t band : llvm::seq(kBands)) {
    for (int64_t first = 0, length = kLongestRun; first < perBand;
         first += length) {
      while (first + length > perBand)
        length /= 2;
      // A row's four lanes hold it and one other, so each register of theirs
      // stands for two cells.
      move(tmemPointer(address +
                       (band * kBandRows * kTmemRowStride + 2 * first)),
           band * perBand + first, length);
    }
  }
}

/// A thread's f32s of `columns` columns.
static SmallVector<Value> load(Expr address, int64_t columns) {
  Emitter &e = address.getEmitter();
  SmallVector<Value> runs, registers;
  forEachRun(address, kBands * columns / 2,
             [&](Value pointer, int64_t, int64_t length) {
               runs.push_back(NVVM::Tcgen05LdOp::create(
                   e, VectorType::get(length, e.getI32Type()), /*pack=*/false,
                   NVVM::Tcgen05LdStShape::SHAPE_16X256B, pointer,
                   /*offset=*/Value()));
             });
  NVVM::Tcgen05WaitOp::create(e, NVVM::Tcgen05WaitKind::LOAD);
  for (Value run : runs)
    for (int64_t n : llvm::seq(cast<VectorType>(run.getType()).getDimSize(0)))
      registers.push_back(e(LLVM::ExtractElementOp::create(e, run, e.i32(n)))
                              .as(e.getF32Type()));
  return registers;
}

static void store(Expr address, ValueRange registers) {
  Emitter &e = address.getEmitter();
  bool isF32 = registers.front().getType().isF32();
  forEachRun(
      address, static_cast<int64_t>(registers.size()),
      [&](Value pointer, int64_t first, int64_t length) {
        Value run =
            LLVM::PoisonOp::create(e, VectorType::get(length, e.getI32Type()));
        for (int64_t n : llvm::seq(length)) {
          Expr x = e(registers[first + n]);
          run = LLVM::InsertElementOp::create(
              e, run, isF32 ? x.as(e.getI32Type()) : x, e.i32(n));
        }
        NVVM::Tcgen05StOp::create(e, /*unpack=*/false,
                                  isF32 ? NVVM::Tcgen05LdStShape::SHAPE_16X256B
                                        : NVVM::Tcgen05LdStShape::SHAPE_16X128B,
                                  pointer, run, /*offset=*/Value());
      });
  NVVM::Tcgen05WaitOp::create(e, NVVM::Tcgen05WaitKind::STORE);
}

namespace {

struct LowerPut : BlackwellPattern<PutOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, PutOp op, Adaptor operands) const override {
    Slot slot = nextSlot(e, kernel, op.getRing(), /*filling=*/true);
    takeOver(slot.empty, slot.lap ^ 1);
    store(slot.data, operands.getValue());
    handOver(slot.full, e(kernel.lane));
    return {};
  }
};

struct LowerFetch : BlackwellPattern<FetchOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, FetchOp op, Adaptor) const override {
    auto first = static_cast<int64_t>(op.getColumn());
    int64_t columns = op.getType().getColumns();
    Slot slot = nextSlot(e, kernel, op.getRing(), /*filling=*/false,
                         /*advances=*/first == 0);
    if (first == 0)
      takeOver(slot.full, slot.lap);
    SmallVector<Value> registers = load(slot.data + first, columns);
    if (first + columns == op.getRing().getType().getTmemSlot().getColumns())
      handOver(slot.empty, e(kernel.lane));
    return {registers};
  }
};

struct LowerRescale : BlackwellPattern<RescaleOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, RescaleOp op, Adaptor operands) const override {
    Fragment part(kernel,
                  op.getFactors().getType().withColumns(kRescaledColumns));
    int64_t parts =
        op.getRing().getType().getTmemSlot().getColumns() / kRescaledColumns;
    Exprs factors = e.all(operands.getFactors());
    Expr changes = e.i1(false);
    for (Expr factor : factors)
      changes = changes || factor != 1;

    Slot slot = nextSlot(e, kernel, op.getRing(), /*filling=*/false);
    takeOver(slot.full, slot.lap);
    e.when(inAnyLane(changes), [&] {
      e.loop(0, e.i32(parts), [&](Expr index) {
        Expr address = slot.data + index * kRescaledColumns;
        SmallVector<Value> sums = load(address, kRescaledColumns);
        for (int64_t n : llvm::seq(part.size()))
          sums[n] = factors[part.rowOf(n)] * sums[n];
        store(address, sums);
      });
    });
    handOver(slot.empty, e(kernel.lane));
    return {};
  }
};

} // namespace

void populateTransferPatterns(RewritePatternSet &patterns,
                              const TypeConverter &converter,
                              BlackwellKernel &kernel) {
  patterns.add<LowerFetch, LowerPut, LowerRescale>(converter, kernel);
}

} // namespace mlir::attn::tile
