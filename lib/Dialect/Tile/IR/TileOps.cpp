//===- TileOps.cpp - Verifiers of the tile dialect ------------------------===//

#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Support/Walk.h"

namespace mlir::attn::tile {
namespace {

/// What tiles have in common, wherever they live.
struct Matrix {
  explicit Matrix(Type type, bool transposed = false) {
    if (auto regs = dyn_cast<RegsType>(type))
      *this = {regs.getRows(), regs.getColumns(), regs.getElement()};
    else if (auto shared = dyn_cast<SharedType>(type))
      *this = {shared.getRows(), shared.getColumns(), shared.getElement()};
    if (transposed)
      std::swap(rows, columns);
  }
  Matrix(int64_t rows, int64_t columns, Type element)
      : rows(rows), columns(columns), element(element) {}

  int64_t rows = 0, columns = 0;
  Type element;
};

} // namespace

static LogicalResult verifyBox(Operation *op, ArrayRef<int64_t> box,
                               ArrayRef<int64_t> step, int64_t rows,
                               size_t rank) {
  if (box.empty() && step.empty())
    return success();
  auto fits = [&](int64_t side) { return side >= 1 && side <= rows; };
  if (box.size() != step.size() || box.size() >= rank ||
      !llvm::all_of(box, fits) || llvm::product_of(box) != rows ||
      !llvm::all_of(box.drop_front(), llvm::isPowerOf2_64) ||
      *llvm::min_element(step) < 1)
    return op->emitOpError("needs a box of ")
           << rows
           << " rows in the axes before the last, whose later sides are powers "
              "of two, and a positive step for each side";
  return success();
}

template <typename Op>
static LogicalResult verifyAccess(Op op, Type tile, MemRefType memory,
                                  size_t runs, bool across = false) {
  ValueRange indices = op.getIndices();
  Matrix matrix(tile, across);
  if (runs > 0 && (!op.getBox().empty() ||
                   matrix.rows % static_cast<int64_t>(16 * runs) != 0 ||
                   indices.size() % runs != 0))
    return op->emitOpError(
        "needs runs of a multiple of 16, indices for each, and no box");
  if (across && runs == 0)
    return op->emitOpError("needs counts for runs across the columns");
  indices = indices.take_front(indices.size() / std::max<size_t>(runs, 1));
  if (memory.getRank() < 2 ||
      memory.getRank() != static_cast<int64_t>(indices.size()))
    return op->emitOpError("needs a memref of rank 2 or more and an index for "
                           "each axis, but has ")
           << indices.size() << " for " << memory;
  if (Matrix(tile).element != memory.getElementType())
    return op->emitOpError("cannot copy between ") << tile << " and " << memory;
  return verifyBox(op, op.getBox(), op.getStep(), Matrix(tile).rows,
                   indices.size());
}

LogicalResult ItemsOp::verify() {
  if (getRegion().getArgumentTypes() != TypeRange(getCount().getType()))
    return emitOpError("must have a body that takes the item, as an i32");
  return success();
}

LogicalResult LoadOp::verify() {
  return verifyAccess(*this, getType(), getSource().getType(),
                      getCounts().size(), getAcross());
}

LogicalResult FillOp::verify() {
  return verifyAccess(*this, getRing().getType().getSlot(),
                      getSource().getType(), getCounts().size(), getAcross());
}

template <typename Op>
static LogicalResult verifyThrough(Op op) {
  RegsType tile = op.getValue().getType();
  // A tile may leave more of the last panel unused than the slot's type does.
  auto fits = [&](SharedType slot) {
    return slot && slot.getBytes() == getSharedType(tile).getBytes() &&
           slot == getSharedType(tile.withColumns(slot.getColumns()));
  };
  if (op.getThrough() &&
      !fits(dyn_cast<SharedType>(op.getThrough().getType().getSlot())))
    return op.emitOpError("cannot pass ")
           << tile << " through " << op.getThrough().getType();
  return success();
}

LogicalResult StoreOp::verify() {
  if (failed(verifyThrough(*this)))
    return failure();
  return verifyAccess(*this, getValue().getType(), getTarget().getType(),
                      getCount() ? 1 : 0);
}

static LogicalResult verifySums(Operation *op, RegsType tile, MemRefType sums,
                                ValueRange indices) {
  if (!tile.getElement().isF32() ||
      sums.getRank() != static_cast<int64_t>(indices.size()) + 1 ||
      sums.getShape().back() != tile.getRows() * tile.getColumns())
    return op->emitOpError(
               "needs an f32 tile, and the indices of a row with as "
               "many elements, but has ")
           << tile << " and " << indices.size() << " indices of " << sums;
  return success();
}

LogicalResult AccumulateOp::verify() {
  if (failed(verifyThrough(*this)))
    return failure();
  return verifySums(*this, getValue().getType(), getTarget().getType(),
                    getIndices());
}

LogicalResult CollectOp::verify() {
  return verifySums(*this, getType(), getSource().getType(), getIndices());
}

LogicalResult AddDiagonalsOp::verify() {
  RegsType type = getValue().getType();
  if (!type.getElement().isF32() || type.getColumns() == 1)
    return emitOpError("takes an f32 tile of several columns, not ") << type;
  if (getIndices().empty() || static_cast<int64_t>(getIndices().size()) !=
                                  getTarget().getType().getRank())
    return emitOpError("needs an index for each axis of its target");
  return success();
}

LogicalResult ShareOp::verify() {
  if (getSharedType(getValue().getType()) != getType())
    return emitOpError("must keep the shape and the element type");
  return verifyThrough(*this);
}

template <typename Op>
static LogicalResult verifyProduct(Op op, RegsType result) {
  Matrix a(op.getA().getType(), op.getTransposeA());
  Matrix b(op.getB().getType(), op.getTransposeB());
  if (a.element != b.element || a.element.getIntOrFloatBitWidth() != 16 ||
      !result.getElement().isF32())
    return op.emitOpError("multiplies two tiles of one 16-bit type into f32");
  if (a.columns != b.rows || a.rows != result.getRows() ||
      b.columns < result.getColumns() ||
      (op.getTransposeB() && b.columns != result.getColumns()))
    return op.emitOpError("cannot multiply ")
           << a.rows << "x" << a.columns << " by " << b.rows << "x" << b.columns
           << " into " << result.getRows() << "x" << result.getColumns();
  if (op.getAccumulator() && op.getAccumulator().getType() != result)
    return op.emitOpError("needs an accumulator of the result's type");
  if (!isa<SharedType>(op.getB().getType()))
    return op.emitOpError("needs b in shared memory");
  if (op.getHeld() > 0 && op.getTransposeA())
    return op.emitOpError("cannot hold columns of an a that is transposed");
  if (auto regs = dyn_cast<RegsType>(op.getA().getType());
      regs && (op.getTransposeA() || regs.getSplit() != Split::Rows ||
               result.getSplit() != Split::Rows))
    return op.emitOpError(
        "takes a from registers only if it is not transposed, "
        "and both it and the result are split by rows");
  return success();
}

LogicalResult MatmulOp::verify() { return verifyProduct(*this, getType()); }

LogicalResult StartOp::verify() {
  if (!getResult().hasOneUse() || !isa<WaitOp>(*getResult().user_begin()))
    return emitOpError("must be used by one tile.wait, and nothing else");
  return verifyProduct(*this, getType().getResult());
}

LogicalResult WaitOp::verify() {
  auto start = getProduct().getDefiningOp<StartOp>();
  if (!start || start->getBlock() != (*this)->getBlock())
    return emitOpError("must be in the block of its tile.start");
  for (Operation *between = start; between && between != *this;
       between = between->getNextNode())
    if (auto release = dyn_cast<ReleaseOp>(between);
        release && llvm::is_contained(start->getOperands(), release.getTile()))
      return release.emitOpError(
          "frees a tile that a product is still reading");
  return success();
}

SmallVector<Type> getBodyTypes(MLIRContext *context, TypeRange inputs) {
  SmallVector<Type> types(2, IntegerType::get(context, 32));
  for (Type type : inputs) {
    Matrix input(type);
    types.append(isa<SharedType>(type) ? input.rows : 1, input.element);
  }
  return types;
}

RegsType MapOp::getDomain() {
  RegsType widest;
  for (Value value : llvm::concat<Value>(getResults(), getInputs()))
    if (auto type = dyn_cast<RegsType>(value.getType());
        type && (!widest || type.getColumns() > widest.getColumns()))
      widest = type;
  return widest;
}

static LogicalResult verifyBody(Operation *op, Region &region, TypeRange inputs,
                                TypeRange yielded) {
  if (region.getArgumentTypes() !=
          TypeRange(getBodyTypes(op->getContext(), inputs)) ||
      region.front().getTerminator()->getOperandTypes() != yielded)
    return op->emitOpError("must have a body that takes a row, a column and "
                           "each input, and yields each result");
  auto writes = [](Operation *inner) {
    return hasEffect<MemoryEffects::Write>(inner);
  };
  if (!yielded.empty() && containsOp(region, writes))
    return op->emitOpError("cannot both write memory and have results");
  return success();
}

static bool broadcastsTo(Type input, RegsType domain) {
  if (auto shared = dyn_cast<SharedType>(input))
    return shared.getElement().isF32() &&
           shared.getColumns() == domain.getColumns();
  auto type = cast<RegsType>(input);
  RegsType full = domain.withElement(type.getElement());
  return !type.isPacked() && (type == full || type == full.withColumns(1));
}

LogicalResult MapOp::verifyRegions() {
  RegsType domain = getDomain();
  if (!domain)
    return emitOpError("needs an input or a result in registers");
  for (Type input : getInputs().getTypes())
    if (!broadcastsTo(input, domain))
      return emitOpError("cannot broadcast ")
             << input << " to 32-bit elements of " << domain;
  SmallVector<Type> yielded;
  for (Type result : getResultTypes()) {
    auto type = cast<RegsType>(result);
    if (type.isPacked() || type != domain.withElement(type.getElement()))
      return emitOpError("must give 32-bit tiles of the full shape, not ")
             << result;
    yielded.push_back(type.getElement());
  }
  return verifyBody(*this, getRegion(), getInputs().getTypes(), yielded);
}

LogicalResult ArgmaxOp::verifyRegions() {
  RegsType input = getInput().getType();
  if (input.getSplit() != Split::Rows || !input.getElement().isF32() ||
      input.getColumns() % 8 != 0)
    return emitOpError(
        "needs an f32 tile of a multiple of 8 columns, split by rows");
  for (Region *region : getRegions())
    if (!region->empty() &&
        failed(verifyBody(*this, *region, input, input.getElement())))
      return failure();
  return success();
}

LogicalResult ReduceOp::verify() {
  RegsType input = getInput().getType();
  int64_t columns = getType().getColumns();
  if (!input.getElement().isF32())
    return emitOpError("needs an f32 tile");
  bool isWidth = input.getSplit() == Split::Rows
                     ? columns == 1 || columns == 8
                     : columns == 1 || columns % 8 == 0;
  if (getType() != input.withColumns(columns) || !isWidth ||
      input.getColumns() % 8 != 0)
    return emitOpError("reduces a multiple of 8 columns to 1 or 8, or to 8 for "
                       "each warpgroup that splits them, not ")
           << input << " to " << getType();
  if (getThrough() && !crossesWarpgroups())
    return emitOpError("takes a ring only to join warpgroups");
  return success();
}

LogicalResult ConvertOp::verify() {
  RegsType input = getInput().getType();
  if (input.isPacked() || !getType().isPacked() ||
      input.withElement(getType().getElement()) != getType())
    return emitOpError(
        "turns a 32-bit tile into a 16-bit one of the same shape");
  return success();
}

LogicalResult AdjustRowsOp::verify() {
  if (getCombiner() == Combiner::Max || !getType().getElement().isF32())
    return emitOpError("adds to or multiplies an f32 tile");
  return success();
}

OpFoldResult AdjustRowsOp::fold(FoldAdaptor) {
  bool staysZero =
      getCombiner() == Combiner::Mul && getInput().getDefiningOp<ZerosOp>();
  return staysZero ? getInput() : Value();
}

LogicalResult RolesOp::verifyRegions() {
  WalkResult producer = getProducer().walk([](Operation *op) -> WalkResult {
    if (llvm::any_of(op->getResultTypes(), isTile))
      return op->emitOpError("makes a tile, which the producer cannot hold");
    return WalkResult::advance();
  });
  WalkResult consumers = getConsumers().walk([](Operation *op) -> WalkResult {
    if (isa<FillOp, SendOp>(op))
      return op->emitOpError("belongs to the producer");
    return WalkResult::advance();
  });
  return failure(producer.wasInterrupted() || consumers.wasInterrupted());
}

} // namespace mlir::attn::tile
