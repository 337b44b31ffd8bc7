//===- Formula.h - A tensor of the chain, as a formula ----------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_FORMULA_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_FORMULA_H

#include "Layout.h"

#include <deque>

namespace mlir::attn::raising {

/// One element, in terms of its batch, query and key, however the front end has
/// divided the work among ops.
struct Formula {
  enum class Kind : uint8_t {
    /// An element of `stored`, about which no more is known.
    Read,
    /// The position along the one axis of `stored`, which has no tensor.
    Index,
    /// `value`, a scalar or a tensor from outside any body.
    Outer,
    /// `constant`.
    Constant,
    /// The scalar op that defines `value`, on `operands`.
    Step,
    /// Over the keys, of the one operand.
    Sum,
    Softmax,
    Any,
    All,
    /// Over the channels, of two reads: q and k.
    Product,
  };

  Kind kind;
  SmallVector<const Formula *, 2> operands = {};
  /// The first tensor that holds these elements, if any does.
  Placed stored = {};
  Value value = {};
  TypedAttr constant = {};

  template <typename Op>
  Op as() const {
    return kind == Kind::Step ? value.getDefiningOp<Op>() : Op();
  }

  /// An operand, before any casts.
  const Formula &operator[](unsigned n) const { return operands[n]->uncast(); }
  const Formula &uncast() const;

  std::optional<double> getNumber() const;

  /// The first that passes `test`, of this and those it is made of.
  const Formula *find(function_ref<bool(const Formula &)> test) const;
  bool contains(const Formula &part) const;
  bool dependsOn(Role role) const;
  bool isSame(const Formula &other) const;
};

/// A formula of i1, without the steps that only negate it or change nothing.
struct Condition {
  explicit Condition(const Formula &whole, bool isNegated = false);

  const Formula *core;
  bool isNegated;
};

/// A step adds the product of an input's element and `other` to the output.
struct Factoring {
  OpOperand *input;
  Value other;
};

/// Each way to see `op` so. A plain contraction has two.
SmallVector<Factoring, 2> getFactorings(linalg::LinalgOp op);

/// Owns the formulas that it finds.
class Tracer {
public:
  const Formula &trace(const Placed &placed);
  /// A value in the body of `op`.
  const Formula &trace(linalg::LinalgOp op, Value value,
                       ArrayRef<Meaning> loops, const Batch &batch);

  /// Whether the one output of `op` holds zeros before it runs.
  bool startsAtZero(linalg::LinalgOp op, ArrayRef<Meaning> loops,
                    const Batch &batch);

private:
  struct Body;

  Formula &add(Formula formula) { return all.emplace_back(std::move(formula)); }
  const Formula *traceProducer(const Placed &placed);
  const Formula *traceQuantifier(linalg::LinalgOp op, const Placed &placed);
  const Formula *traceReduction(linalg::LinalgOp op, const Placed &placed);
  const Formula *traceScalar(Value value, Body &body);

  std::deque<Formula> all;
  DenseMap<Value, SmallVector<std::pair<Placed, const Formula *>, 1>> known;
};

} // namespace mlir::attn::raising

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_FORMULA_H
