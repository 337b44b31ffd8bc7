//===- Expr.h - Scalar arithmetic as C++ expressions ------------*- C++ -*-===//
//
// Lets a lowering write `j <= i + shift` for three `arith` ops. Integers are
// signed, and a literal takes the type of the other operand. An expression is
// built where its Emitter's insertion point is at that moment.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_SUPPORT_EXPR_H
#define ATTN_SUPPORT_EXPR_H

#include "mlir/IR/Builders.h"

#include <variant>

namespace mlir::attn {

class Emitter;
class Expr;

/// An operand of an operator: an expression, a value or a literal.
struct Term {
  Term(Expr expr);
  Term(Value value) : content(value) {}
  Term(int literal) : content(int64_t{literal}) {}
  Term(int64_t literal) : content(literal) {}
  Term(double literal) : content(literal) {}

  std::variant<Value, int64_t, double> content;
  Emitter *emitter = nullptr;
};

class Expr {
public:
  Expr() = default;
  Expr(Emitter &emitter, Value value) : emitter(&emitter), value(value) {}

  operator Value() const { return value; }
  Type getType() const { return value.getType(); }
  bool exists() const { return value != nullptr; }

  /// Converts between integer, index and float types. A float rounds toward
  /// zero to an integer, and must become one first to become an index:
  /// otherwise the op that is built does not verify.
  Expr to(Type type) const;
  Expr toIndex() const;
  Expr toI32() const;
  Expr toF32() const;
  /// The same, for an integer that has no sign.
  Expr unsignedTo(Type type) const;
  /// The same bits, as another type.
  Expr as(Type type) const;

  Expr operator-() const;
  Expr operator!() const;

  friend Expr operator+(Term a, Term b);
  friend Expr operator-(Term a, Term b);
  friend Expr operator*(Term a, Term b);
  /// Integer division and remainder need operands that are not negative.
  friend Expr operator/(Term a, Term b);
  friend Expr operator%(Term a, Term b);
  friend Expr operator<<(Term a, Term b);
  /// Shifts zeros in.
  friend Expr operator>>(Term a, Term b);
  friend Expr operator^(Term a, Term b);
  /// These are bitwise, on integers of any width, and do not short-circuit.
  friend Expr operator&&(Term a, Term b);
  friend Expr operator||(Term a, Term b);
  friend Expr operator==(Term a, Term b);
  friend Expr operator!=(Term a, Term b);
  friend Expr operator<(Term a, Term b);
  friend Expr operator<=(Term a, Term b);
  friend Expr operator>(Term a, Term b);
  friend Expr operator>=(Term a, Term b);

  Emitter &getEmitter() const { return *emitter; }

private:
  friend Term;
  Emitter *emitter = nullptr;
  Value value;
};

using Exprs = SmallVector<Expr>;

/// For floats, these return the other operand if one is NaN.
Expr min(Term a, Term b);
Expr max(Term a, Term b);

/// `a < b`, for integers that have no sign.
Expr isBelow(Term a, Term b);
/// The high and the low half of a product of integers that have no sign.
std::pair<Expr, Expr> multiplyWide(Term a, Term b);
/// How many bits an i64 that is not negative needs.
Expr bitLength(Expr x);

Expr clamp(Expr x, Term low, Term high);
Expr ceilDiv(Expr x, Term divisor);
Expr select(Expr condition, Term ifTrue, Term ifFalse);
Expr fma(Expr a, Term b, Term c);
Expr abs(Expr x);
Expr exp(Expr x);
Expr log(Expr x);
Expr tanh(Expr x);
/// On a GPU, an f32 takes the hardware's approximation.
Expr sqrt(Expr x);
/// The hardware's approximation, good to two units in the last place.
Expr fastExp2(Expr x);
/// Likewise, but near 1 its error is an absolute 2^-22.
Expr fastLog2(Expr x);
/// Likewise, to one unit. It is for a GPU.
Expr fastReciprocal(Expr x);

SmallVector<Value> toValues(ArrayRef<Expr> exprs);

/// A builder that makes expressions, and the control flow around them.
class Emitter : public ImplicitLocOpBuilder {
public:
  using ImplicitLocOpBuilder::ImplicitLocOpBuilder;
  /// Inserts before `op`, with its location.
  explicit Emitter(Operation *op) : ImplicitLocOpBuilder(op->getLoc(), op) {}

  Expr operator()(Value value) { return {*this, value}; }
  Exprs all(ValueRange values);

  /// The value of `term`; a literal becomes a constant of `type`.
  Expr materialize(Term term, Type type);
  Expr index(int64_t value) { return materialize(value, getIndexType()); }
  Expr i1(bool value) { return materialize(int{value}, getI1Type()); }
  Expr i32(int64_t value) { return materialize(value, getI32Type()); }
  Expr i64(int64_t value) { return materialize(value, getI64Type()); }
  Expr f32(double value) { return materialize(value, getF32Type()); }

  /// These take a tensor or a memref, and indices of any integer type.
  Expr dim(Value shaped, int64_t axis);
  Exprs dims(Value shaped);
  Expr read(Value shaped, ArrayRef<Expr> indices);
  void write(Expr element, Value memref, ArrayRef<Expr> indices);

  /// A scalar, or the element of a tensor of rank 0.
  Expr scalar(Value value);

  /// An `scf.forall` without results.
  void parallel(ArrayRef<Expr> sizes, function_ref<void(ArrayRef<Expr>)> body);

  /// An `scf.for` over [begin, end) in steps of one.
  Exprs loop(Term begin, Expr end, ArrayRef<Expr> carried,
             function_ref<Exprs(Expr, ArrayRef<Expr>)> body);
  void loop(Term begin, Expr end, function_ref<void(Expr)> body);

  /// An `scf.if`.
  void when(Expr condition, function_ref<void()> body);
  Expr choose(Expr condition, function_ref<Value()> ifTrue,
              function_ref<Value()> ifFalse);
  /// Likewise, with any number of results.
  Exprs chooseAll(Expr condition, function_ref<Exprs()> ifTrue,
                  function_ref<Exprs()> ifFalse);
};

} // namespace mlir::attn

#endif // ATTN_SUPPORT_EXPR_H
