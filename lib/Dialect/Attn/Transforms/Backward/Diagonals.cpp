//===- Diagonals.cpp - Reads that follow a distance -----------------------===//

#include "attn/Dialect/Attn/Transforms/Backward/Diagonals.h"

#include "attn/Support/Generic.h"
#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::attn {

/// More than the side of any tile.
static constexpr int64_t kMargin = 512;

/// How much a value grows when i and j both grow by 1, if that is a constant.
using Drift = std::optional<int64_t>;

static Drift driftOf(Operation *op, function_ref<Drift(Value)> known) {
  bool isSteady = true;
  op->walk([&](Operation *inner) {
    for (Value x : inner->getOperands())
      isSteady &= known(x) == 0;
  });
  if (isSteady)
    return 0;
  if (isa<arith::ExtSIOp, arith::IndexCastOp>(op))
    return known(op->getOperand(0));
  if (!isa<arith::AddIOp, arith::SubIOp, arith::CmpIOp>(op))
    return std::nullopt;
  Drift a = known(op->getOperand(0)), b = known(op->getOperand(1));
  if (!a || !b)
    return std::nullopt;
  // The unsigned predicates, from ult on, change where a side passes zero.
  if (auto compare = dyn_cast<arith::CmpIOp>(op))
    return a == b && compare.getPredicate() < arith::CmpIPredicate::ult
               ? Drift(0)
               : std::nullopt;
  int64_t drift = isa<arith::AddIOp>(op) ? *a + *b : *a - *b;
  return llvm::isInt<16>(drift) ? Drift(drift) : std::nullopt;
}

bool followsOnlyDistance(Operation *read) {
  Block &block = *read->getBlock();
  DenseMap<Value, Drift> drifts;
  for (Value token : block.getArguments().take_back(2))
    drifts[token] = 1;
  if (Value product = block.getArgument(0); product.getType().isF32())
    drifts[product] = std::nullopt;
  auto known = [&](Value x) { return drifts.lookup_or(x, Drift(0)); };
  for (Operation &op : block) {
    Drift drift = driftOf(&op, known);
    for (Value result : op.getResults())
      drifts[result] = drift;
  }
  return known(read->getResult(0)) == 0;
}

DiagonalSums::DiagonalSums(Emitter &e, OnlineOpInterface op)
    : numQueries(e.dim(op.getQuery(), kToken).toI32()),
      numKeys(e.dim(op.getKey(), kToken).toI32()) {
  Exprs q = e.dims(op.getQuery());
  sums = allocateZeros(
      e, {q[kBatch], q[kHead], (numQueries + numKeys + 2 * kMargin).toIndex()},
      e.getF32Type());
}

Exprs DiagonalSums::placeOf(const Pair &pair) const {
  return {pair.batch, pair.head,
          min(pair.query, numQueries) - pair.key + (numKeys + kMargin)};
}

void DiagonalSums::forEach(function_ref<void(const Pair &, Expr)> use) const {
  Emitter &e = numKeys.getEmitter();
  e.parallel({e.dim(sums, kBatch), e.dim(sums, kHead), numQueries + numKeys},
             [&](ArrayRef<Expr> at) {
               Expr distance = at[2].toI32() - numKeys;
               Pair pair{at[0].toI32(), at[1].toI32(), max(distance, 0),
                         max(-distance, 0)};
               use(pair, e.read(sums, placeOf(pair)));
             });
}

} // namespace mlir::attn
