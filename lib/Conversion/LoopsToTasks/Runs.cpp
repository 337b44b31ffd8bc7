//===- Runs.cpp - A linalg op's operands, a run at a time -----------------===//

#include "Runs.h"

#include "attn/Dialect/Attn/Transforms/Elementwise.h"
#include "attn/Support/Walk.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn {

static constexpr int64_t kRunBytes = 16;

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

bool hasRuns(linalg::LinalgOp op) {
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

/// A run is as many steps as fill 16 bytes of the widest operand. With a lone
/// input, one run a thread leaves too few bytes on their way from memory.
Portion Portion::of(linalg::LinalgOp op) {
  int64_t lanes = kRunBytes;
  for (OpOperand &operand : op->getOpOperands())
    if (varies(operand))
      lanes = std::min(lanes, kRunBytes / getBytes(operand.get()));
  bool isLone = llvm::count_if(op.getDpsInputOperands(), [&](OpOperand *x) {
                  return op.getMatchingIndexingMap(x).isPermutation();
                }) < 2;
  return {lanes, isLone ? 2 : 1};
}

Run::Run(Emitter &e, OpOperand &operand, ArrayRef<Expr> at, unsigned space)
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

void Run::store(Expr value, Expr n) const {
  LLVM::StoreOp::create(e, toBits(value), pointerTo(n));
}

Exprs Run::load(int64_t lanes, Expr last) const {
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
    return fromBits(e(LLVM::ExtractElementOp::create(e, vector, e.i32(lane))));
  });
}

void Run::store(ArrayRef<Expr> values, Expr last) const {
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

Expr Run::isOneAccess(int64_t lanes, Expr last) const {
  return stride == 1 && last >= lanes - 1 && address % (lanes * bytes) == 0;
}

Value Run::pointerTo(Expr n) const {
  return LLVM::GEPOp::create(
      e, first.getType(), bits, first,
      ValueRange{(n.toIndex() * stride).to(e.getI64Type())},
      LLVM::GEPNoWrapFlags::inbounds);
}

Expr Run::loadBits(Expr n) const {
  return e(LLVM::LoadOp::create(e, bits, pointerTo(n)));
}

Expr Run::fromBits(Expr x) const {
  return element.isInteger(1) ? x != 0 : x.as(element);
}

Expr Run::toBits(Expr x) const {
  return element.isInteger(1) ? x.to(bits) : x.as(bits);
}

Value Run::pack(ArrayRef<Expr> lanes) const {
  auto count = static_cast<int64_t>(lanes.size());
  Value vector = LLVM::PoisonOp::create(e, VectorType::get(count, bits));
  for (int64_t lane : llvm::seq(count))
    vector = LLVM::InsertElementOp::create(e, vector, lanes[lane], e.i32(lane));
  return vector;
}

Runs::Runs(Emitter &e, linalg::LinalgOp op, ArrayRef<Expr> at, bool onGpu)
    : e(e), op(op), at(at), fixed(op->getNumOperands()) {
  unsigned space =
      onGpu ? static_cast<unsigned>(NVVM::NVVMMemorySpace::Global) : 0;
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

void Runs::emitOne(Expr n) {
  Exprs elements = fixed;
  for (unsigned operand : getRead())
    elements[operand] = runs[operand]->load(n);
  for (auto [value, run] : llvm::zip(compute(elements, n), getOutputs()))
    run->store(value, n);
}

SmallVector<Exprs> Runs::loadLanes(int64_t lanes, Expr last) {
  SmallVector<Exprs> elements(lanes, fixed);
  for (unsigned operand : getRead())
    for (auto [own, value] :
         llvm::zip(elements, runs[operand]->load(lanes, last)))
      own[operand] = value;
  return elements;
}

void Runs::finishLanes(ArrayRef<Exprs> elements, Expr last) {
  SmallVector<Exprs> results(op.getNumDpsInits());
  for (auto [lane, own] : llvm::enumerate(elements))
    for (auto [all, value] : llvm::zip(
             results, compute(own, min(last, static_cast<int64_t>(lane)))))
      all.push_back(value);
  for (auto [values, run] : llvm::zip(results, getOutputs()))
    run->store(values, last);
}

SmallVector<unsigned> Runs::getRead() {
  return llvm::filter_to_vector(
      llvm::seq(op.getBlock()->getNumArguments()), [&](unsigned n) {
        return runs[n] && !op.getBlock()->getArgument(n).use_empty();
      });
}

ArrayRef<std::optional<Run>> Runs::getOutputs() {
  return ArrayRef(runs).take_back(op.getNumDpsInits());
}

Exprs Runs::compute(ArrayRef<Expr> elements, Expr n) {
  Exprs here = at;
  here.back() = here.back() + n.toIndex();
  return emitResults(e, op, here, elements);
}

} // namespace mlir::attn
