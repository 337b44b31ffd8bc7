//===- Reads.h - The gradients of what regions read -------------*- C++ -*-===//
//
// The adjoint of a read is an atomic addition. Where the place of a read does
// not depend on the query, or only on its distance from the key, the lowering
// first sums the terms that share a place, so that there is no addition for
// each pair.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_READS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_READS_H

#include "attn/Dialect/Attn/Transforms/Backward/Diagonals.h"
#include "attn/Dialect/Attn/Transforms/Backward/Sums.h"
#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

namespace mlir::attn {

/// A region's read of a tensor of `wrt`.
struct Read {
  Region *getRegion() const { return op->getParentRegion(); }
  /// What it gives, once widened if that is its only use.
  Value getValue() const;

  Operation *op;
  /// Its position in `wrt`.
  unsigned tensor;
  /// Whether an index that matters depends on the query or the product, and on
  /// the key.
  bool followsQuery = false, followsKey = false;
};

/// What a lowering can sum before it adds.
struct EarlySums {
  /// A key has so many sums, each added to by only one thread.
  int64_t partials = 1;
  bool diagonals = false;
};

/// The adjoints of `inputs` in the `output` region, for one place in out.
Exprs throughOutput(OnlineBackwardOp op, ArrayRef<Expr> place,
                    ValueRange inputs, IRMapping &copies);

/// Fails, with an error, if some gradient cannot be derived.
FailureOr<SmallVector<Read>> findReads(OnlineBackwardOp op);

/// Those of `reads` that lie in `region`.
SmallVector<Value> getValuesRead(ArrayRef<Read> reads, Region &region);

class ReadSums {
public:
  /// On the host.
  ReadSums(Emitter &e, OnlineBackwardOp op, ArrayRef<Read> reads,
           EarlySums early);

  /// The reads of `score` and then of `weight`: a pair has a term for each.
  ArrayRef<Read> getPairReads() const { return pairReads; }

  /// Whether `sweep` must offer the terms of this read one by one.
  bool takesPairs(const Read &read, Sweep sweep) const {
    return read.followsQuery && !getDiagonals(read) &&
           (sweep == Sweep::First || deterministic);
  }
  void offerPair(Sweep sweep, const Read &read, Expr scaledProduct,
                 const Pair &pair, Expr term) const;

  /// Adds a sum of terms over some queries, in the first sweep, for a read that
  /// does not follow the query.
  void addForKey(const Read &read, const Pair &pair, Expr partial,
                 Expr sum) const;

  /// If there are any, the first sweep adds this read's terms to them.
  const DiagonalSums *getDiagonals(const Read &read) const {
    auto found = diagonals.find(read.op);
    return found == diagonals.end() ? nullptr : &found->second;
  }

  /// On the host, after a sweep. `delta` gives that statistic of a query.
  void offerRows(Sweep sweep, function_ref<Expr(const Pair &)> delta);

  /// On the host, last.
  void finish(Expr factor) const;

private:
  void offerOutput(Sweep sweep);
  void offerAlong(Sweep sweep, const Read &read, TokenKind kind,
                  function_ref<Expr(const Pair &)> term);

  Emitter &e;
  OnlineBackwardOp op;
  bool deterministic;
  int64_t partials;
  SmallVector<Read> pairReads, initialReads, outputReads;
  SmallVector<Sums, 0> sums;
  /// `[B,H,Lk,partials]`
  DenseMap<Operation *, Value> keySums;
  DenseMap<Operation *, DiagonalSums> diagonals;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_READS_H
