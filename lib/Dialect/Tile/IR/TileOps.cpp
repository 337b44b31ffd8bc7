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

  bool operator!=(const Matrix &other) const {
    return std::tie(rows, columns, element) !=
           std::tie(other.rows, other.columns, other.element);
  }

  int64_t rows = 0, columns = 0;
  Type element;
};

} // namespace

static LogicalResult verifyAccess(Operation *op, Type tile, MemRefType memory,
                                  ValueRange indices) {
  if (memory.getRank() < 2 ||
      memory.getRank() != static_cast<int64_t>(indices.size()))
    return op->emitOpError("needs a memref of rank 2 or more and an index for "
                           "each axis, but has ")
           << indices.size() << " for " << memory;
  if (Matrix(tile).element != memory.getElementType())
    return op->emitOpError("cannot copy between ") << tile << " and " << memory;
  return success();
}

LogicalResult ItemsOp::verify() {
  if (getRegion().getArgumentTypes() != TypeRange(getCount().getType()))
    return emitOpError("must have a body that takes the item, as an i32");
  return success();
}

LogicalResult LoadOp::verify() {
  return verifyAccess(*this, getType(), getSource().getType(), getIndices());
}

LogicalResult FillOp::verify() {
  return verifyAccess(*this, getRing().getType().getSlot(),
                      getSource().getType(), getIndices());
}

LogicalResult StoreOp::verify() {
  Type tile = getValue().getType();
  if (getThrough() && Matrix(getThrough().getType().getSlot()) != Matrix(tile))
    return emitOpError("cannot pass ")
           << tile << " through " << getThrough().getType();
  return verifyAccess(*this, tile, getTarget().getType(), getIndices());
}

LogicalResult ShareOp::verify() {
  if (Matrix(getValue().getType()) != Matrix(getType()))
    return emitOpError("must keep the shape and the element type");
  return success();
}

template <typename Op>
static LogicalResult verifyProduct(Op op, RegsType result) {
  Matrix a(op.getA().getType(), op.getTransposeA());
  Matrix b(op.getB().getType(), op.getTransposeB());
  if (a.element != b.element || a.element.getIntOrFloatBitWidth() != 16 ||
      !result.getElement().isF32())
    return op.emitOpError("multiplies two tiles of one 16-bit type into f32");
  if (a.columns != b.rows || a.rows != result.getRows() ||
      b.columns != result.getColumns())
    return op.emitOpError("cannot multiply ")
           << a.rows << "x" << a.columns << " by " << b.rows << "x" << b.columns
           << " into " << result.getRows() << "x" << result.getColumns();
  if (op.getAccumulator() && op.getAccumulator().getType() != result)
    return op.emitOpError("needs an accumulator of the result's type");
  if (!isa<SharedType>(op.getB().getType()))
    return op.emitOpError("needs b in shared memory");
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

RegsType MapOp::getDomain() {
  RegsType domain;
  for (Value value : llvm::concat<Value>(getResults(), getInputs())) {
    auto type = cast<RegsType>(value.getType());
    domain = !domain
                 ? type
                 : RegsType::get(
                       getContext(), std::max(domain.getRows(), type.getRows()),
                       std::max(domain.getColumns(), type.getColumns()),
                       domain.getElement(), domain.getSplit());
  }
  return domain;
}

LogicalResult MapOp::verifyRegions() {
  RegsType domain = getDomain();
  if (!domain)
    return emitOpError("needs an input or a result");
  Type i32 = IntegerType::get(getContext(), 32);
  SmallVector<Type> arguments{i32, i32}, yielded;
  for (Type input : getInputs().getTypes()) {
    auto type = cast<RegsType>(input);
    if (!llvm::is_contained({int64_t{1}, domain.getRows()}, type.getRows()) ||
        !llvm::is_contained({int64_t{1}, domain.getColumns()},
                            type.getColumns()) ||
        type.getSplit() != domain.getSplit() || !type.getElement().isF32())
      return emitOpError("cannot broadcast ")
             << type << " to an f32 " << domain;
    arguments.push_back(type.getElement());
  }
  for (Type result : getResultTypes()) {
    if (result != domain || !domain.getElement().isF32())
      return emitOpError("must give f32 tiles of the full shape, not ")
             << result;
    yielded.push_back(domain.getElement());
  }
  if (getBody()->getArgumentTypes() != TypeRange(arguments) ||
      getBody()->getTerminator()->getOperandTypes() != TypeRange(yielded))
    return emitOpError("must have a body that takes a row, a column and each "
                       "input, and yields each result");
  auto writes = [](Operation *op) {
    return hasEffect<MemoryEffects::Write>(op);
  };
  if (!yielded.empty() && containsOp(getRegion(), writes))
    return emitOpError("cannot both write memory and have results");
  return success();
}

LogicalResult ReduceOp::verify() {
  RegsType input = getInput().getType();
  int64_t columns = getType().getColumns();
  if (input.getSplit() != Split::Rows || !input.getElement().isF32())
    return emitOpError("needs an f32 tile that is split by rows");
  if (getType() != input.withColumns(columns) ||
      (columns != 1 && columns != 8) || input.getColumns() % 8 != 0)
    return emitOpError("reduces a multiple of 8 columns to 1 or 8, not ")
           << input << " to " << getType();
  return success();
}

LogicalResult ConvertOp::verify() {
  Type element = getType().getElement();
  if (!getInput().getType().getElement().isF32() || element.isF32() ||
      getInput().getType().withElement(element) != getType())
    return emitOpError("rounds an f32 tile to a 16-bit one of the same shape");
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
