//===- Pairs.h - Work on a tile of pairs, either way round ------*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_PAIRS_H
#define ATTN_CONVERSION_ATTNTOTILE_PAIRS_H

#include "Programs.h"

namespace mlir::attn {

/// A block of queries against a block of keys. If `transposed`, keys are its
/// rows.
class PairTile {
public:
  PairTile(const Operands &operands, KeyWalk &walk, const KeyBlock &keys,
           bool transposed);

  Corner getCorner() const;
  Pair pairOf(Element x) const;

  /// Sets hidden pairs to minus infinity. If the scale is folded, the others
  /// are multiplied by its `before`.
  Value hide(Value products);

  /// A PairGradient for each pair.
  struct Gradients {
    Value weights, products;
    SmallVector<Value> reads;
  };

  /// `products` come from `hide`, and `statistics` are inputs of a map. `early`
  /// takes the weights, if they can be known before the dots are.
  Gradients differentiate(BackwardRule &rule, Value products, Value dots,
                          ValueRange statistics,
                          function_ref<void(Value)> early = {});

  /// Offers each pair's term of each read that takes pairs in this sweep.
  void offerReads(BackwardRule &rule, Sweep sweep, Value products,
                  ValueRange terms);

private:
  /// The query and the key.
  std::pair<Expr, Expr> sidesOf(Element x) const;
  Value applyMasks(Value products);

  Emitter &e;
  OnlineOpInterface op;
  const SoftmaxScale &scale;
  KeyWalk &walk;
  KeyBlock keys;
  bool transposed;
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_PAIRS_H
