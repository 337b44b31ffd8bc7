//===- Spans.cpp - The keys that carry an argmax's gradient ---------------===//

#include "Spans.h"
#include "lib/Conversion/GPUCommon/Memory.h"

#include "attn/Support/Generic.h"

namespace mlir::attn {

bool Spans::serve(OnlineBackwardOp op, const Blocks &blocks) {
  // Sums in fixed point need both sweeps to meet the same pairs.
  if (op.getDeterministic() && !op.getWrt().empty())
    return false;
  return !op.getVisit().empty() && !op.getTable() && blocks.isRegular();
}

Spans::Spans(Emitter &e, OnlineBackwardOp op, const Blocks &blocks)
    : e(e), blockQueries(blocks.getSize()) {
  Exprs q = e.dims(op.getQuery());
  bounds = allocateZeros(
      e, {q[kBatch], q[kHead], blocks.getCount(), e.index(2)}, e.getI32Type());
}

void Spans::include(const Pair &query, Expr begin, Expr end) const {
  auto raise = [&](int64_t bound, Expr value) {
    Expr address = globalAddress(
        e, bounds,
        {query.batch, query.head, query.query / blockQueries, e.index(bound)});
    updateAtomically(LLVM::AtomicBinOp::max, globalPointer(address), value);
  };
  raise(0, kMaxLength - begin);
  raise(1, end);
}

Expr Spans::meets(const QueryBlock &block, Expr first, int64_t count) const {
  auto read = [&](int64_t bound) {
    return e.read(bounds, {block.batch, block.head, block.first / blockQueries,
                           e.index(bound)});
  };
  return Sight{kMaxLength - read(0), read(1), {}, {}}.meets(first, count);
}

} // namespace mlir::attn
