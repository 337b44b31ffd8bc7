//===- TilingInterfaceImpl.cpp - Tiling attn.online -----------------------===//
//
// The loops are batch, head and query, all parallel. Keys stay whole, and so
// do a grid and packed sequences.
//
//===----------------------------------------------------------------------===//

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/Utils/Utils.h"
#include "mlir/Dialect/Linalg/IR/Linalg.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/Interfaces/TilingInterface.h"

namespace mlir::attn {
namespace {

int64_t countLoops(Operation *op) {
  return hasRegularBlocks(cast<OnlineOp>(op)) ? 3 : 2;
}

/// One tile of the loops, and the part of each operand that it touches.
class Slicer {
public:
  Slicer(OpBuilder &builder, OnlineOp op, ArrayRef<OpFoldResult> offsets,
         ArrayRef<OpFoldResult> sizes)
      : e(op.getLoc(), builder), op(op), origin(getOrigin(e, op)),
        offsets(offsets), sizes(sizes) {}

  /// The origin of the tile in the op that was first tiled.
  SmallVector<Value> tileOrigin() {
    return {origin.batch + value(offsets[kBatch]),
            origin.head + value(offsets[kHead]),
            hasQueries() ? origin.query + value(offsets[kToken]) : origin.query,
            origin.group};
  }

  SmallVector<Range> partOf(OpOperand &operand) {
    Value array = operand.get();
    SmallVector<Range> ranges;
    for (auto [axis, size] :
         llvm::enumerate(cast<ShapedType>(array.getType()).getShape())) {
      // A static offset of 0 would not verify on an empty axis.
      OpFoldResult zero =
          size == 0 ? OpFoldResult(e.index(0)) : e.getIndexAttr(0);
      ranges.push_back({zero,
                        linalg::createFoldedDimOp(e, e.getLoc(), array,
                                                  static_cast<int64_t>(axis)),
                        e.getIndexAttr(1)});
    }

    bool isKeys =
        &operand == &op.getKeyMutable() || &operand == &op.getValueMutable();
    bool isPerTile = (op.getTable() && &operand == &op.getTableMutable()[0]) ||
                     &operand == op.getVotesOperand();
    if (isKeys ? op.getAddress().empty()
               : &operand != &op.getQueryMutable() || !repeatsQueries(op))
      ranges[kBatch] = exactly(kBatch);
    ranges[kHead] =
        isKeys ? covering(kHead, origin.head, origin.group) : exactly(kHead);
    if (isPerTile)
      ranges[kToken] =
          covering(kToken, origin.query, e.index(op.getTileShape().queries));
    else if (!isKeys && hasQueries())
      ranges[kToken] = exactly(kToken);
    return ranges;
  }

  Operation *slice(OpOperand &operand) {
    auto [at, extent, steps] = getOffsetsSizesAndStrides(partOf(operand));
    if (isa<TensorType>(operand.get().getType()))
      return tensor::ExtractSliceOp::create(e, operand.get(), at, extent,
                                            steps);
    return memref::SubViewOp::create(e, operand.get(), at, extent, steps);
  }

private:
  bool hasQueries() const { return countLoops(op) > kToken; }

  Expr value(OpFoldResult index) {
    return e(getValueOrCreateConstantIndexOp(e, e.getLoc(), index));
  }

  Range exactly(TokenAxis axis) {
    return {offsets[axis], sizes[axis], e.getIndexAttr(1)};
  }

  /// The runs of `unit` that the tile meets, on an axis that begins at `start`.
  Range covering(TokenAxis axis, Expr start, Expr unit) {
    Expr first = start + value(offsets[axis]);
    OpFoldResult count = sizes[axis];
    if (!isOneInteger(count))
      count = Value((first + value(count) - 1) / unit - first / unit + 1);
    return {getAsOpFoldResult(Value(first / unit - start / unit)), count,
            e.getIndexAttr(1)};
  }

  Emitter e;
  OnlineOp op;
  Origin origin;
  ArrayRef<OpFoldResult> offsets, sizes;
};

struct OnlineTiling : TilingInterface::ExternalModel<OnlineTiling, OnlineOp> {
  SmallVector<utils::IteratorType> getLoopIteratorTypes(Operation *op) const {
    return SmallVector<utils::IteratorType>(countLoops(op),
                                            utils::IteratorType::parallel);
  }

  SmallVector<Range> getIterationDomain(Operation *op, OpBuilder &b) const {
    Value q = getRows(cast<OnlineOp>(op));
    SmallVector<Range> domain;
    for (int64_t axis : llvm::seq(countLoops(op)))
      domain.push_back({b.getIndexAttr(0),
                        linalg::createFoldedDimOp(b, op->getLoc(), q, axis),
                        b.getIndexAttr(1)});
    return domain;
  }

  FailureOr<TilingResult>
  getTiledImplementation(Operation *op, OpBuilder &b,
                         ArrayRef<OpFoldResult> offsets,
                         ArrayRef<OpFoldResult> sizes) const {
    auto whole = cast<OnlineOp>(op);
    if (whole.getSplits())
      return whole.emitOpError("must have its keys split before it is tiled");
    Slicer slicer(b, whole, offsets, sizes);
    SmallVector<Value> origin = slicer.tileOrigin();
    SmallVector<Operation *> slices;
    SmallVector<Value> operands = op->getOperands();
    for (OpOperand &operand : op->getOpOperands()) {
      if (!isa<ShapedType>(operand.get().getType()) ||
          llvm::is_contained(whole.getOffsets(), operand.get()))
        continue;
      slices.push_back(slicer.slice(operand));
      operands[operand.getOperandNumber()] = slices.back()->getResult(0);
    }
    // Cloning without a mapping leaves the regions reading whole tensors.
    auto tile = cast<OnlineOp>(b.clone(*op));
    tile->setOperands(operands);
    tile.getOriginMutable().assign(origin);
    for (auto [result, output] :
         llvm::zip(tile.getResults(), tile.getOutputs()))
      result.setType(output.getType());
    return TilingResult{{tile}, SmallVector<Value>(tile.getResults()), slices};
  }

  LogicalResult
  getResultTilePosition(Operation *op, OpBuilder &b, unsigned result,
                        ArrayRef<OpFoldResult> offsets,
                        ArrayRef<OpFoldResult> sizes,
                        SmallVector<OpFoldResult> &resultOffsets,
                        SmallVector<OpFoldResult> &resultSizes) const {
    auto whole = cast<OnlineOp>(op);
    std::tie(resultOffsets, resultSizes, std::ignore) =
        getOffsetsSizesAndStrides(
            Slicer(b, whole, offsets, sizes)
                .partOf(whole.getOutputsMutable()[result]));
    return success();
  }
};

} // namespace

void registerTilingInterfaceExternalModels(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, AttnDialect *) {
    context->loadDialect<affine::AffineDialect, memref::MemRefDialect,
                         tensor::TensorDialect>();
    OnlineOp::attachInterface<OnlineTiling>(*context);
  });
}

} // namespace mlir::attn
