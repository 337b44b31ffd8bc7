//===- OnlineBuilder.h - Describing a variant -------------------*- C++ -*-===//
//
// A variant says which keys a query visits and how it scores them. It may say
// each several times: ranges intersect, masks are joined, and scores are
// applied in order. The same description gives the forward and the backward op.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_ONLINEBUILDER_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_ONLINEBUILDER_H

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

#include <functional>

namespace mlir::attn {

struct Query {
  Expr batch, head, query;
};

/// Query i sees only the keys from `i + first` up to and including `i + last`.
struct Band {
  Expr first, last;
};

/// The keys from `begin` up to but not including `end`, on one axis of a grid.
struct Window {
  Expr begin, end;
};

/// A query, and the keys from `first` up to and including `last`.
struct Stretch {
  Expr batch, head, query, first, last;
};

/// The state of a softmax: `sum` is in units of `exp(max)`.
struct SoftmaxState {
  Expr max, sum;
};

class OnlineBuilder {
public:
  template <typename Op>
  OnlineBuilder(Emitter &e, Op op)
      : e(e), source(op), q(op.getQuery()), k(op.getKey()), v(op.getValue()),
        scale(op.getScale()) {}

  OnlineBuilder &withKeys(Value keys, Value values) {
    k = keys;
    v = values;
    return *this;
  }

  /// Takes an axis, its length and the query's place on it. Neither end of the
  /// window may fall as that rises.
  using Sliding = std::function<Window(size_t, Expr, Expr)>;

  /// Puts the tokens on a grid, where a query sees only its window. That takes
  /// the place of bands and masks.
  void slide(ValueRange lengths, DenseI64ArrayAttr steps, Sliding window) {
    grid = lengths;
    dilation = steps;
    windowOf = std::move(window);
  }

  /// Query i sees only keys from `i + offset` on.
  void keysFrom(Expr offset) {
    lowest = lowest.exists() ? max(lowest, offset) : offset;
  }

  /// Query i sees only keys up to and including `i + offset`.
  void keysUpTo(Expr offset) {
    highest = highest.exists() ? min(highest, offset) : offset;
  }

  /// Moves those two limits, by an amount that depends on the batch.
  void shiftBy(std::function<Expr(Expr)> amount) { shift = std::move(amount); }

  /// The tokens are packed sequences.
  void pack(ValueRange ofQueriesAndKeys) { offsets = ofQueriesAndKeys; }

  struct Cache {
    /// An index.
    Value capacity;
    bool paged = false, transposedValues = false;
  };

  /// `run` takes a batch and a key.
  void locate(Cache kind, std::function<KeyRun(Expr, Expr)> run) {
    cache = kind;
    address = std::move(run);
  }

  void split(Value count) { splits = count; }

  /// Stores, in place of out, what `convert` makes of every `channels`: so many
  /// values for each array as `counts` says.
  void finish(int64_t channels, ArrayRef<int64_t> counts,
              std::function<Exprs(ArrayRef<Expr>)> convert) {
    outputWidth = channels;
    stores = e.getDenseI64ArrayAttr(counts);
    output = std::move(convert);
  }

  /// A band that depends on the batch and the head.
  void keysWithin(std::function<Band(Expr, Expr)> band) {
    ofHead = std::move(band);
  }

  /// A mask of no known structure, evaluated for every pair.
  void mask(std::function<Expr(const Pair &)> isVisible) {
    masks.push_back(std::move(isVisible));
  }

  using Change = std::function<Expr(Expr, const Pair &)>;

  /// `cheaper` is a change whose result is never less. Only the last change may
  /// have one.
  void score(Change change, Change cheaper = {}) {
    scores.push_back(std::move(change));
    bound = std::move(cheaper);
  }

  /// No score of a stretch is above `most` of its largest scaled product.
  void setCeiling(std::function<Expr(Expr, const Stretch &)> most) {
    ceiling = std::move(most);
  }

  /// Takes the best key, and not a softmax.
  void takeBest() { argmax = true; }

  void weigh(std::function<Expr(const Pair &)> factor) {
    weight = std::move(factor);
  }

  void startFrom(std::function<SoftmaxState(Query)> state) {
    initial = std::move(state);
  }

  void walk(Value tiles, ArrayAttr tileSizes) {
    table = tiles;
    tile = tileSizes;
  }

  /// Asks each row whether it `wants` a tile, given the tile's maximum and the
  /// maximum before it.
  void vote(std::function<Expr(Expr, Expr)> wants) { voter = std::move(wants); }

  SmallVector<Value> build(ValueRange outputs);

  /// `op` is the variant's backward op.
  template <typename Op>
  SmallVector<Value> buildBackward(Op op, ValueRange wrt = {}, Value tau = {}) {
    return buildBackward(op, op.getOutputs(), wrt, tau);
  }

  template <typename Op>
  SmallVector<Value> buildBackward(Op op, ValueRange outputs, ValueRange wrt,
                                   Value tau) {
    auto backward = OnlineBackwardOp::create(
        e, outputs.getTypes(), q, k, v, scale, op.getSaved(), op.getGrads(),
        op.getDeterministic(), argmax, table, tile, grid, dilation, offsets,
        tau, wrt, outputs);
    fillShared(backward);
    return backward.getResults();
  }

private:
  void fillShared(OnlineOpInterface op);
  void fillWindows(OnlineOpInterface op);
  void fillForPair(Region &region, TypeRange leading,
                   function_ref<Expr(ArrayRef<Expr>, const Pair &)> body);
  void fillScore(Region &region, ArrayRef<Change> changes);
  Band bandOf(Expr batch, Expr head);
  Exprs visit(Band band, Expr first, Expr last);
  Expr isVisible(const Pair &pair);

  Emitter &e;
  Operation *source;
  Value q, k, v, scale, table;
  ArrayAttr tile;
  ValueRange grid;
  DenseI64ArrayAttr dilation;
  Sliding windowOf;
  ValueRange offsets;
  Cache cache;
  std::function<KeyRun(Expr, Expr)> address;
  Value splits;
  int64_t outputWidth = 0;
  DenseI64ArrayAttr stores;
  std::function<Exprs(ArrayRef<Expr>)> output;
  std::function<Expr(Expr)> shift;
  Expr lowest, highest;
  SmallVector<std::function<Expr(const Pair &)>, 1> masks;
  std::function<Band(Expr, Expr)> ofHead;
  SmallVector<Change, 3> scores;
  Change bound;
  std::function<Expr(Expr, const Stretch &)> ceiling;
  bool argmax = false;
  std::function<Expr(const Pair &)> weight;
  std::function<SoftmaxState(Query)> initial;
  std::function<Expr(Expr, Expr)> voter;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_ONLINEBUILDER_H
