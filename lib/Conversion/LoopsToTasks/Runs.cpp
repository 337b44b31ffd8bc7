//===- Runs.cpp - Elementwise ops, a run of elements at a time ------------===//

#include "Runs.h"
#include "Steps.h"

#include "attn/Dialect/Attn/Transforms/Elementwise.h"
#include "attn/Support/Outline.h"
#include "attn/Support/Walk.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

static constexpr int64_t kRunBytes = 16, kRunThreads = 128;

/// Fewer elements take less time than waking a thread does.
static constexpr int64_t kTaskElements = 1 << 15;

/// What an element is in memory. LLVM vectorises no access to an i1.
static IntegerType getBitsType(Value array) {
  unsigned bits = getElementTypeOrSelf(array).getIntOrFloatBitWidth();
  return IntegerType::get(array.getContext(), std::max(bits, 8U));
}

static int64_t getBytes(Value array) {
  return getBitsType(array).getWidth() / 8;
}

/// Whether the last loop indexes `operand`.
static bool varies(OpOperand &operand) {
  auto op = cast<linalg::LinalgOp>(operand.getOwner());
  return op.getMatchingIndexingMap(&operand).isFunctionOfDim(op.getNumLoops() -
                                                             1);
}

bool takesRuns(Operation *any) {
  // Every 16-bit attention has copies that seldom run, and must compile fast.
  if (!isElementwise(any) || isa<linalg::CopyOp>(any))
    return false;
  auto op = cast<linalg::LinalgOp>(any);
  auto isPlain = [](OpOperand &operand) {
    auto type = dyn_cast<MemRefType>(operand.get().getType());
    return !varies(operand) ||
           (type && type.isStrided() && !type.getMemorySpace() &&
            type.getElementType().isIntOrFloat() &&
            llvm::is_contained({1U, 8U, 16U, 32U, 64U},
                               type.getElementTypeBitWidth()));
  };
  return op.getNumLoops() > 0 && op.hasPureBufferSemantics() &&
         llvm::all_of(op->getOpOperands(), isPlain) &&
         llvm::any_of(op.getDpsInputOperands(),
                      [](OpOperand *input) { return varies(*input); }) &&
         !containsOp(op->getRegion(0), [](Operation *nested) {
           return nested->getNumRegions() > 0 ||
                  !(isMemoryEffectFree(nested) || isa<memref::LoadOp>(nested));
         });
}

namespace {

/// An operand's elements along the last loop, from some step on.
class Run {
public:
  Run(Emitter &e, OpOperand &operand, ArrayRef<Expr> at, unsigned space)
      : e(e), element(getElementTypeOrSelf(operand.get())),
        bits(getBitsType(operand.get())), bytes(getBytes(operand.get())) {
    auto layout = memref::ExtractStridedMetadataOp::create(e, operand.get());
    Expr offset = e(layout.getOffset());
    for (auto [index, each] :
         llvm::zip(getIndices(operand, at), layout.getStrides()))
      offset = offset + index * each;
    AffineMap map = cast<linalg::LinalgOp>(operand.getOwner())
                        .getMatchingIndexingMap(&operand);
    stride = e(layout.getStrides()[*map.getResultPosition(
        e.getAffineDimExpr(at.size() - 1))]);
    address =
        e(memref::ExtractAlignedPointerAsIndexOp::create(e, operand.get())) +
        offset * bytes;
    first = LLVM::IntToPtrOp::create(
        e, LLVM::LLVMPointerType::get(e.getContext(), space),
        Value(address.to(e.getI64Type())));
  }

  Expr load(Expr n) const { return fromBits(loadBits(n)); }
  void store(Expr value, Expr n) const {
    LLVM::StoreOp::create(e, toBits(value), pointerTo(n));
  }

  /// `lanes` elements, of which those past `last` repeat that one.
  Exprs load(int64_t lanes, Expr last) const {
    Expr vector = e.choose(
        isOneAccess(lanes, last),
        [&] {
          return LLVM::LoadOp::create(e, VectorType::get(lanes, bits), first,
                                      lanes * bytes);
        },
        [&] {
          return pack(llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
            return loadBits(min(last, lane));
          }));
        });
    return llvm::map_to_vector(llvm::seq(lanes), [&](int64_t lane) {
      return fromBits(
          e(LLVM::ExtractElementOp::create(e, vector, e.i32(lane))));
    });
  }

  /// Likewise. The repeats are stored too, which spares a branch for each.
  void store(ArrayRef<Expr> values, Expr last) const {
    auto lanes = static_cast<int64_t>(values.size());
    Expr atOnce = isOneAccess(lanes, last);
    Value vector = pack(
        llvm::map_to_vector(values, [&](Expr value) { return toBits(value); }));
    e.when(atOnce,
           [&] { LLVM::StoreOp::create(e, vector, first, lanes * bytes); });
    e.when(!atOnce, [&] {
      for (int64_t lane : llvm::seq(lanes))
        LLVM::StoreOp::create(
            e, LLVM::ExtractElementOp::create(e, vector, e.i32(lane)),
            pointerTo(min(last, lane)));
    });
  }

private:
  Expr isOneAccess(int64_t lanes, Expr last) const {
    return stride == 1 && last >= lanes - 1 && address % (lanes * bytes) == 0;
  }

  Value pointerTo(Expr n) const {
    return LLVM::GEPOp::create(
        e, first.getType(), bits, first,
        ValueRange{(n.toIndex() * stride).to(e.getI64Type())},
        LLVM::GEPNoWrapFlags::inbounds);
  }

  Expr loadBits(Expr n) const {
    return e(LLVM::LoadOp::create(e, bits, pointerTo(n)));
  }
  Expr fromBits(Expr x) const {
    return element.isInteger(1) ? x != 0 : x.as(element);
  }
  Expr toBits(Expr x) const {
    return element.isInteger(1) ? x.to(bits) : x.as(bits);
  }

  Value pack(ArrayRef<Expr> lanes) const {
    auto count = static_cast<int64_t>(lanes.size());
    Value vector = LLVM::PoisonOp::create(e, VectorType::get(count, bits));
    for (int64_t lane : llvm::seq(count))
      vector =
          LLVM::InsertElementOp::create(e, vector, lanes[lane], e.i32(lane));
    return vector;
  }

  Emitter &e;
  Type element;
  IntegerType bits;
  int64_t bytes;
  Expr address, stride;
  Value first;
};

/// All operands of an op along its last loop, from the step `at` on.
class Runs {
public:
  Runs(Emitter &e, linalg::LinalgOp op, ArrayRef<Expr> at, unsigned space)
      : e(e), op(op), at(at), fixed(op->getNumOperands()) {
    for (OpOperand &operand : op->getOpOperands()) {
      std::optional<Run> &run = runs.emplace_back();
      Value array = operand.get();
      if (varies(operand))
        run.emplace(e, operand, at, space);
      else
        fixed[operand.getOperandNumber()] =
            isa<ShapedType>(array.getType())
                ? e.read(array, getIndices(operand, at))
                : e(array);
    }
  }

  /// The step `n` after `at`.
  void emitOne(Expr n) {
    Exprs elements = fixed;
    for (unsigned operand : getRead())
      elements[operand] = runs[operand]->load(n);
    for (auto [value, run] : llvm::zip(compute(elements, n), getOutputs()))
      run->store(value, n);
  }

  /// The elements of `lanes` steps, but of none past the `last` after `at`.
  SmallVector<Exprs> loadLanes(int64_t lanes, Expr last) {
    SmallVector<Exprs> elements(lanes, fixed);
    for (unsigned operand : getRead())
      for (auto [own, value] :
           llvm::zip(elements, runs[operand]->load(lanes, last)))
        own[operand] = value;
    return elements;
  }

  /// The rest of those steps.
  void finishLanes(ArrayRef<Exprs> elements, Expr last) {
    SmallVector<Exprs> results(op.getNumDpsInits());
    for (auto [lane, own] : llvm::enumerate(elements))
      for (auto [all, value] : llvm::zip(
               results, compute(own, min(last, static_cast<int64_t>(lane)))))
        all.push_back(value);
    for (auto [values, run] : llvm::zip(results, getOutputs()))
      run->store(values, last);
  }

private:
  SmallVector<unsigned> getRead() {
    return llvm::filter_to_vector(
        llvm::seq(op.getBlock()->getNumArguments()), [&](unsigned n) {
          return runs[n] && !op.getBlock()->getArgument(n).use_empty();
        });
  }

  ArrayRef<std::optional<Run>> getOutputs() {
    return ArrayRef(runs).take_back(op.getNumDpsInits());
  }

  Exprs compute(ArrayRef<Expr> elements, Expr n) {
    Exprs here = at;
    here.back() = here.back() + n.toIndex();
    return emitResults(e, op, here, elements);
  }

  Emitter &e;
  linalg::LinalgOp op;
  Exprs at;
  /// An operand has a run, or else one element for all of it.
  std::vector<std::optional<Run>> runs;
  Exprs fixed;
};

} // namespace

/// A run is as many steps as fill 16 bytes of the widest operand. With a lone
/// input, one run a thread leaves too few bytes on their way from memory.
static void outlineForGpu(Emitter &e, linalg::LinalgOp op) {
  int64_t lanes = kRunBytes;
  for (OpOperand &operand : op->getOpOperands())
    if (varies(operand))
      lanes = std::min(lanes, kRunBytes / getBytes(operand.get()));
  bool isLone = llvm::count_if(op.getDpsInputOperands(), [&](OpOperand *x) {
                  return op.getMatchingIndexingMap(x).isPermutation();
                }) < 2;
  int64_t count = isLone ? 2 : 1;
  Exprs sizes = getLoopSizes(e, op);
  Expr length = sizes.back();
  sizes.back() = ceilDiv(length, lanes * count);
  Expr distance = sizes.back() * lanes;

  auto emitThread = [&](ArrayRef<Expr> counters) {
    std::vector<std::tuple<Runs, SmallVector<Exprs>, Expr>> started;
    Exprs at(counters);
    at.back() = at.back() * lanes;
    for (int64_t n : llvm::seq(count)) {
      // A run that would lie past the end repeats the one before.
      if (n > 0)
        at.back() =
            at.back() + select(at.back() + distance < length, distance, 0);
      Expr last = min(length - 1 - at.back(), lanes - 1).toI32();
      Runs runs(e, op, at,
                static_cast<unsigned>(NVVM::NVVMMemorySpace::Global));
      started.emplace_back(runs, runs.loadLanes(lanes, last), last);
    }
    for (auto &[runs, elements, last] : started)
      runs.finishLanes(elements, last);
  };
  launchSteps(e, op->getName().stripDialect(), sizes, kRunThreads, std::nullopt,
              emitThread);
}

/// A task takes a range of steps, row by row. LLVM vectorises the loop over a
/// row, for when the strides turn out to be 1.
static void outlineForCpu(Emitter &e, linalg::LinalgOp op) {
  Exprs sizes = getLoopSizes(e, op);
  Expr length = sizes.pop_back_val();
  Steps rows(e, sizes);
  Expr count = rows.count() * length;
  outlineParallelLoop(e, ceilDiv(count, kTaskElements), [&](Expr task) {
    Expr begin = task * kTaskElements, end = min(begin + kTaskElements, count);
    // A size that is known to be 0 would make the division undefined.
    Expr divisor = max(length, 1);
    e.loop(begin / divisor, ceilDiv(end, divisor), [&](Expr row) {
      Exprs at = rows.split(row);
      at.push_back(max(begin - row * length, 0));
      Runs runs(e, op, at, /*space=*/0);
      e.loop(0, min(end - row * length, length) - at.back(),
             [&](Expr n) { runs.emitOne(n); });
    });
  });
}

void outlineRuns(linalg::LinalgOp op, const Target &target) {
  Emitter e(op);
  if (target.isGpu())
    outlineForGpu(e, op);
  else
    outlineForCpu(e, op);
  op->erase();
}

} // namespace mlir::attn
