//===- WorkOrder.cpp - The order of a kernel's items ----------------------===//

#include "WorkOrder.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::attn {

// With 2^s >= d and m = ceil(2^(31+s) / d), m fits in 32 bits, and
// x * m >> (31+s) is x / d for every x below 2^31.
Divisor::Divisor(Expr index) {
  Emitter &e = index.getEmitter();
  Expr divisor = max(index, 1).to(e.getI64Type());
  Expr bits = 31 + 64 - e(math::CountLeadingZerosOp::create(e, divisor - 1));
  value = divisor.toI32();
  multiplier =
      ceilDiv(e(arith::ShLIOp::create(e, e.i64(1), bits)), divisor).toI32();
  shift = (bits - 31).toI32();
}

std::pair<Expr, Expr> Divisor::divide(Expr x) const {
  Emitter &e = x.getEmitter();
  Value high = arith::MulUIExtendedOp::create(e, x * 2, multiplier).getHigh();
  Expr quotient = e(arith::ShRUIOp::create(e, high, shift));
  return {quotient, x - quotient * value};
}

WorkOrder::WorkOrder(Emitter &e, OnlineOp op, const Schedule &schedule)
    : rows(schedule.queries) {
  Value q = op.getQuery();
  Expr groupSize = getOrigin(e, op).group;
  Expr headCount = e.dim(q, kBatch) * e.dim(q, kHead);
  Expr tileCount = ceilDiv(e.dim(q, kToken), rows);
  count = headCount * tileCount;
  numQueries = e.dim(q, kToken).toI32();
  tiles = Divisor(tileCount);
  heads = Divisor(e.dim(q, kHead));
  group = Divisor(groupSize);
  if (op.getTable())
    tableRows = op.getTileShape().queries;
  if (op.getVisit().empty() || op.getTable())
    return;

  Expr headBytes = max(e.dim(op.getKey(), kToken), 1) * 2 *
                   (getHeadSize(op.getKey()) + getHeadSize(op.getValue()));
  Expr size =
      clamp(max(schedule.cacheBytes / headBytes, 1) * groupSize, 1, headCount);
  lastHead = (headCount - 1).toI32();
  section = Divisor(size);
  firstSection = Divisor(headCount % size);
}

QueryBlock WorkOrder::at(Expr item) const {
  auto [flatHead, tile] = tiles.divide(item);
  if (lastHead.exists()) {
    Expr start = flatHead + section.divide(lastHead - flatHead).second + 1 -
                 section.value;
    Expr isFirst = start < 0;
    start = max(start, 0);
    Expr within = item - start * tiles.value;
    auto [step, head] = section.divide(within);
    auto [firstStep, firstHead] = firstSection.divide(within);
    flatHead = start + select(isFirst, firstHead, head);
    tile = tiles.value - 1 - select(isFirst, firstStep, step);
  }
  auto [batch, head] = heads.divide(flatHead);
  Expr first = tile * rows;
  QueryBlock block{batch, head, first, min(first + rows, numQueries) - 1, {}};
  if (tableRows)
    block.tableRow = {batch, head, first / *tableRows};
  return block;
}

} // namespace mlir::attn
