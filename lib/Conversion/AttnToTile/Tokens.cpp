//===- Tokens.cpp - Loading and storing tiles of tokens -------------------===//

#include "Tokens.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn {

/// In elements: the longest step that the axis of heads takes.
static constexpr int64_t kLongestStep = int64_t{1} << 30;

Tokens::Tokens(Emitter &e, OnlineOpInterface op, Value addressable)
    : array(addressable), view(addressable) {
  if (op.getGrid().empty())
    return;
  auto layout = memref::ExtractStridedMetadataOp::create(e, array);
  Exprs sizes = e.dims(array), strides = e.all(layout.getStrides());
  for (TokenAxis axis : {kBatch, kHead})
    strides[axis] = select(sizes[axis] > 1, strides[axis], 0);
  // The largest power of two that divides both.
  Expr bits = strides[kBatch] || strides[kHead] || kLongestStep;
  Expr step = bits && 0 - bits;
  Expr steps = (strides[kBatch] * (sizes[kBatch] - 1) +
                strides[kHead] * (sizes[kHead] - 1)) /
                   step +
               1;
  cf::AssertOp::create(e, steps <= INT32_MAX,
                       "on a grid, a tensor of more than 2^34 elements needs "
                       "strides that are multiples of a higher power of two");
  perBatch = (strides[kBatch] / step).toI32();
  perHead = (strides[kHead] / step).toI32();

  SmallVector<OpFoldResult> viewSizes{Value(steps)}, viewStrides{Value(step)};
  llvm::append_range(viewSizes, op.getGrid());
  viewSizes.push_back(e.getIndexAttr(getHeadSize(array)));
  Expr stride = strides[kToken];
  for (Value length : llvm::reverse(op.getGrid())) {
    viewStrides.insert(viewStrides.begin() + 1, Value(stride));
    stride = stride * length;
  }
  viewStrides.push_back(e.getIndexAttr(1));
  view = memref::ReinterpretCastOp::create(e, layout.getBaseBuffer(),
                                           OpFoldResult(layout.getOffset()),
                                           viewSizes, viewStrides);
}

Place Place::of(const QueryBlock &block) {
  Place place{block.batch, block.head, block.first, block.box};
  if (block.sequence.exists())
    place.runs.push_back(
        {block.batch, block.first, block.last - block.first + 1});
  return place;
}

static SmallVector<Value> countsOf(const Place &at) {
  return llvm::map_to_vector(
      at.runs, [](const KeyRun &run) -> Value { return run.count; });
}

SmallVector<Value> Tokens::indicesOf(const Place &at) const {
  Expr zero = at.batch.getEmitter().i32(0);
  SmallVector<Value> indices;
  for (const KeyRun &run : at.runs)
    indices.append({run.batch, at.head, run.row, zero});
  if (!at.runs.empty())
    return indices;
  if (!at.box.exists())
    return {at.batch, at.head, at.first, zero};
  indices.push_back(at.batch * perBatch + at.head * perHead);
  for (const Span &span : at.box.axes)
    indices.push_back(span.inWhole(span.first));
  indices.push_back(zero);
  return indices;
}

Value Tokens::load(const Place &at, int64_t rows, int64_t columns,
                   int64_t stages) const {
  Emitter &e = at.batch.getEmitter();
  auto type = tile::SharedType::get(e.getContext(), rows, columns,
                                    getElementTypeOrSelf(array));
  return tile::LoadOp::create(e, type, view, indicesOf(at), countsOf(at),
                              /*across=*/false, stages, at.box.getSides(),
                              at.box.getDilations());
}

Value Tokens::loadTransposed(const Place &at, int64_t rows, int64_t columns,
                             int64_t stages) const {
  Emitter &e = at.batch.getEmitter();
  SmallVector<Value> indices;
  for (const KeyRun &run : at.runs)
    indices.append({run.batch, at.head, e.i32(0), run.row});
  auto type = tile::SharedType::get(e.getContext(), rows, columns,
                                    getElementTypeOrSelf(array));
  return tile::LoadOp::create(e, type, view, indices, countsOf(at),
                              /*across=*/true, stages);
}

void Tokens::store(Value value, const Place &at, bool staged) const {
  Emitter &e = at.batch.getEmitter();
  Type element = getElementTypeOrSelf(array);
  if (!element.isF32())
    value = convert(e, value, element);
  tile::StoreOp::create(e, value, view, indicesOf(at),
                        at.runs.empty() ? Value() : at.runs.front().count,
                        /*through=*/Value(), staged && !element.isF32(),
                        at.box.getSides(), at.box.getDilations());
}

} // namespace mlir::attn
