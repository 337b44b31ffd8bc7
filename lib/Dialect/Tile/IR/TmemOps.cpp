//===- TmemOps.cpp - Verifiers of the ops on tensor memory ----------------===//

#include "attn/Dialect/Tile/IR/Tile.h"

namespace mlir::attn::tile {

/// What all the slots of a ring in tensor memory hold together.
static RegsType getContents(RingType ring) {
  TmemType slot = ring.getTmemSlot();
  return RegsType::get(ring.getContext(), ring.getDepth() * slot.getRows(),
                       slot.getColumns(), slot.getElement(), Split::Rows);
}

int64_t RingOp::getCells() {
  TmemType slot = getType().getTmemSlot();
  return slot ? slot.getCells() * (getOverlaid() ? 1 : getType().getDepth())
              : 0;
}

LogicalResult IssueOp::verify() {
  RegsType result = getContents(getRing().getType());
  SharedType b = getB().getType();
  int64_t inner = b.getRows(), columns = b.getColumns();
  if (getTransposeB())
    std::swap(inner, columns);
  RegsType left = result.withColumns(inner).withElement(b.getElement());
  auto isLeft = [&](Type a) {
    auto ring = dyn_cast<RingType>(a);
    return ring ? getContents(ring) == left : a == getSharedType(left);
  };
  if (getA().empty() || !llvm::all_of(getA().getTypes(), isLeft) ||
      !b.hasPanels() || !result.getElement().isF32() ||
      result.getColumns() > columns ||
      (getTransposeB() && result.getColumns() != columns))
    return emitOpError("needs 16-bit operands whose products are the f32 "
                       "contents of ")
           << getRing().getType();
  return success();
}

LogicalResult PutOp::verify() {
  RegsType value = getValue().getType();
  if (!value.isPacked() || value != getContents(getRing().getType()))
    return emitOpError("needs the 16-bit contents of ")
           << getRing().getType() << ", not " << value;
  return success();
}

LogicalResult FetchOp::verify() {
  RegsType all = getContents(getRing().getType());
  auto first = static_cast<int64_t>(getColumn());
  int64_t columns = getType().getColumns();
  if (!all.getElement().isF32() || getType() != all.withColumns(columns) ||
      first % 8 != 0 || columns % 8 != 0 || first > all.getColumns() - columns)
    return emitOpError("reads f32 columns of ")
           << getRing().getType() << ", 8 at a time, not " << getType()
           << " from column " << first;
  return success();
}

LogicalResult RescaleOp::verify() {
  RegsType all = getContents(getRing().getType());
  if (!all.getElement().isF32() || getFactors().getType() != all.withColumns(1))
    return emitOpError("needs a factor for each f32 row of ")
           << getRing().getType() << ", not " << getFactors().getType();
  return success();
}

} // namespace mlir::attn::tile
