//===- Layout.cpp - What the axes of a tensor stand for -------------------===//

#include "Layout.h"

#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::attn::raising {

static ArrayRef<int64_t> shapeOf(Value tensor) {
  return cast<ShapedType>(tensor.getType()).getShape();
}

int64_t Batch::getStaticSize(unsigned place) const {
  return shapeOf(tensor)[axes[place]];
}

bool Batch::operator==(const Batch &other) const {
  if (tensor == other.tensor && axes == other.axes)
    return true;
  if (axes.size() != other.axes.size())
    return false;
  // The products are equal, so one size follows from the others.
  return llvm::count_if(llvm::seq<unsigned>(axes.size()), [&](unsigned place) {
           int64_t size = getStaticSize(place);
           return ShapedType::isDynamic(size) ||
                  size != other.getStaticSize(place);
         }) <= 1;
}

std::optional<unsigned> Placed::find(Meaning meaning) const {
  const Meaning *found = llvm::find(axes, meaning);
  if (found == axes.end())
    return std::nullopt;
  return found - axes.begin();
}

size_t Placed::count(Role role) const {
  return llvm::count_if(axes, [&](Meaning axis) { return axis.role == role; });
}

linalg::LinalgOp getPlainProducer(Value tensor) {
  auto op = tensor.getDefiningOp<linalg::LinalgOp>();
  if (!op || !op.hasPureTensorSemantics())
    return {};
  auto isPlainAccess = [&](OpOperand &operand) {
    AffineMap map = op.getMatchingIndexingMap(&operand);
    return map.isProjectedPermutation(/*allowZeroInResults=*/true) &&
           llvm::all_of(llvm::zip(map.getResults(), op.getShape(&operand)),
                        [](auto axis) {
                          auto [index, size] = axis;
                          return isa<AffineDimExpr>(index) || size == 1;
                        });
  };
  auto isPlainStep = [](Operation &step) {
    return step.getNumRegions() == 0 && step.getNumResults() == 1 &&
           isMemoryEffectFree(&step);
  };
  return llvm::all_of(op->getOpOperands(), isPlainAccess) &&
                 llvm::all_of(op.getBlock()->without_terminator(), isPlainStep)
             ? op
             : linalg::LinalgOp();
}

Meanings getLoops(linalg::LinalgOp op, const Placed &result) {
  Meanings loops(op.getNumLoops());
  AffineMap map =
      op.getIndexingMapMatchingResult(cast<OpResult>(result.tensor));
  for (auto [index, meaning] : llvm::zip(map.getResults(), result.axes))
    if (auto loop = dyn_cast<AffineDimExpr>(index))
      loops[loop.getPosition()] = meaning;
  return loops;
}

SmallVector<unsigned> getReductions(linalg::LinalgOp op) {
  SmallVector<unsigned> loops;
  op.getReductionDims(loops);
  SmallVector<int64_t> sizes = op.getStaticLoopRanges();
  llvm::erase_if(loops, [&](unsigned loop) { return sizes[loop] == 1; });
  return loops;
}

Placed placeOperand(OpOperand &operand, ArrayRef<Meaning> loops,
                    const Batch &batch) {
  AffineMap map = cast<linalg::LinalgOp>(operand.getOwner())
                      .getMatchingIndexingMap(&operand);
  Placed placed{operand.get(), {}, batch};
  for (AffineExpr index : map.getResults()) {
    auto loop = dyn_cast<AffineDimExpr>(index);
    placed.axes.push_back(loop ? loops[loop.getPosition()] : Meaning{});
  }
  return placed;
}

/// Numbers the batch axes of `placed` anew, in the order in which they stand.
static std::optional<Placed> regroup(Placed placed, const Placed &before) {
  auto isBatch = [](Meaning axis) { return axis.role == Role::Batch; };
  auto byPlace = [](Meaning a, Meaning b) { return a.place < b.place; };
  if (!before.hasWholeBatch() ||
      !llvm::is_sorted(llvm::filter_to_vector(before.axes, isBatch), byPlace))
    return std::nullopt;
  placed.batch = {placed.tensor, {}};
  for (auto [axis, meaning] : llvm::enumerate(placed.axes)) {
    if (!isBatch(meaning))
      continue;
    meaning.place = placed.batch.axes.size();
    placed.batch.axes.push_back(axis);
  }
  return placed;
}

static std::optional<Placed> placeBefore(tensor::CollapseShapeOp op,
                                         const Placed &result) {
  ArrayRef<int64_t> sizes = shapeOf(op.getSrc());
  Placed source{op.getSrc(), Meanings(sizes.size()), result.batch};
  bool isRegrouped = false;
  for (auto [group, meaning] :
       llvm::zip(op.getReassociationIndices(), result.axes)) {
    auto axes = llvm::filter_to_vector(
        group, [&](int64_t axis) { return sizes[axis] != 1; });
    if (axes.size() > 1 && meaning.role != Role::Batch &&
        meaning.role != Role::Unit)
      return std::nullopt;
    isRegrouped |= axes.size() > 1 && meaning.role == Role::Batch;
    for (int64_t axis : axes)
      source.axes[axis] = meaning;
  }
  return isRegrouped ? regroup(source, result) : source;
}

static std::optional<Placed> placeBefore(tensor::ExpandShapeOp op,
                                         const Placed &result) {
  Placed source{op.getSrc(), {}, result.batch};
  bool isRegrouped = false;
  for (const ReassociationIndices &group : op.getReassociationIndices()) {
    Meaning &joined = source.axes.emplace_back();
    for (int64_t axis : group) {
      Meaning meaning = result.axes[axis];
      if (joined.role == Role::Unit)
        joined = meaning;
      else if (joined.role == Role::Batch && meaning.role == Role::Batch)
        isRegrouped = true;
      else if (meaning.role != Role::Unit)
        return std::nullopt;
    }
  }
  return isRegrouped ? regroup(source, result) : source;
}

std::optional<Placed> placeBeforeReshape(const Placed &result) {
  if (auto op = result.tensor.getDefiningOp<tensor::CollapseShapeOp>())
    return placeBefore(op, result);
  if (auto op = result.tensor.getDefiningOp<tensor::ExpandShapeOp>())
    return placeBefore(op, result);
  auto op = result.tensor.getDefiningOp<tensor::CastOp>();
  if (op && isa<RankedTensorType>(op.getSource().getType()))
    return Placed{op.getSource(), result.axes, result.batch};
  return std::nullopt;
}

static std::optional<Placed> placeBeforeCopy(const Placed &result) {
  linalg::LinalgOp op = getPlainProducer(result.tensor);
  if (!op || op.getNumReductionLoops() > 0 || op->getNumResults() != 1)
    return std::nullopt;
  auto element =
      dyn_cast<BlockArgument>(op.getBlock()->getTerminator()->getOperand(0));
  if (!element || element.getOwner() != op.getBlock())
    return std::nullopt;
  OpOperand *input = op.getMatchingOpOperand(element);
  if (!isa<TensorType>(input->get().getType()))
    return std::nullopt;
  return placeOperand(*input, getLoops(op, result), result.batch);
}

SmallVector<Placed> getSources(const Placed &placed) {
  SmallVector<Placed> sources{placed};
  while (true) {
    std::optional<Placed> source = placeBeforeReshape(sources.back());
    if (!source)
      source = placeBeforeCopy(sources.back());
    if (!source)
      return sources;
    sources.push_back(*source);
  }
}

} // namespace mlir::attn::raising
