//===- Expr.cpp - Scalar arithmetic as C++ expressions --------------------===//

#include "attn/Support/Expr.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

namespace mlir::attn {

using IntIs = arith::CmpIPredicate;
using FloatIs = arith::CmpFPredicate;

static bool isFloat(Expr x) { return isa<FloatType>(x.getType()); }

/// Both operands as expressions of one type. At least one is an Expr.
static std::pair<Expr, Expr> unify(Term a, Term b) {
  Emitter &e = a.emitter ? *a.emitter : *b.emitter;
  Type type = std::get<Value>(a.emitter ? a.content : b.content).getType();
  return {e.materialize(a, type), e.materialize(b, type)};
}

template <typename Op, typename... Args>
static Expr build(Emitter &e, Args... args) {
  return e(e.createOrFold<Op>(args...));
}

template <typename IntOp, typename FloatOp = IntOp>
static Expr binary(Term a, Term b) {
  auto [x, y] = unify(a, b);
  Emitter &e = x.getEmitter();
  return isFloat(x) ? build<FloatOp>(e, Value(x), Value(y))
                    : build<IntOp>(e, Value(x), Value(y));
}

static Expr compare(IntIs ints, FloatIs floats, Term a, Term b) {
  auto [x, y] = unify(a, b);
  Emitter &e = x.getEmitter();
  return isFloat(x) ? build<arith::CmpFOp>(e, floats, x, y)
                    : build<arith::CmpIOp>(e, ints, x, y);
}

template <typename Op>
static Expr unary(Expr x) {
  return build<Op>(x.getEmitter(), Value(x));
}

Term::Term(Expr expr) : content(expr.value), emitter(expr.emitter) {}

Expr Expr::to(Type type) const {
  Emitter &e = *emitter;
  Type from = getType();
  if (from == type)
    return *this;
  if (from.isInteger(1) && !type.isInteger())
    return toI32().to(type);
  if (from.isIndex() && isa<FloatType>(type))
    return to(e.getI64Type()).to(type);
  if (from.isIndex() || type.isIndex())
    return build<arith::IndexCastOp>(e, type, value);
  unsigned fromBits = from.getIntOrFloatBitWidth(),
           bits = type.getIntOrFloatBitWidth();
  bool widens = bits > fromBits;
  if (isa<FloatType>(from) && isa<FloatType>(type)) {
    // No one op converts between types of one width, such as bf16 and f16.
    if (bits == fromBits)
      return toF32().to(type);
    return widens ? build<arith::ExtFOp>(e, type, value)
                  : build<arith::TruncFOp>(e, type, value);
  }
  if (isa<FloatType>(from))
    return build<arith::FPToSIOp>(e, type, value);
  if (isa<FloatType>(type))
    return build<arith::SIToFPOp>(e, type, value);
  if (from.isInteger(1))
    return build<arith::ExtUIOp>(e, type, value);
  return widens ? build<arith::ExtSIOp>(e, type, value)
                : build<arith::TruncIOp>(e, type, value);
}

Expr Expr::toIndex() const { return to(emitter->getIndexType()); }
Expr Expr::toI32() const { return to(emitter->getI32Type()); }
Expr Expr::toF32() const { return to(emitter->getF32Type()); }

Expr Expr::unsignedTo(Type type) const {
  return isa<FloatType>(type) ? build<arith::UIToFPOp>(*emitter, type, value)
                              : build<arith::ExtUIOp>(*emitter, type, value);
}

Expr Expr::as(Type type) const {
  return build<arith::BitcastOp>(*emitter, type, value);
}

Expr Expr::operator-() const {
  return isFloat(*this) ? unary<arith::NegFOp>(*this) : 0 - *this;
}
Expr Expr::operator!() const { return *this ^ 1; }

Expr operator+(Term a, Term b) {
  return binary<arith::AddIOp, arith::AddFOp>(a, b);
}
Expr operator-(Term a, Term b) {
  return binary<arith::SubIOp, arith::SubFOp>(a, b);
}
Expr operator*(Term a, Term b) {
  return binary<arith::MulIOp, arith::MulFOp>(a, b);
}
Expr operator/(Term a, Term b) {
  return binary<arith::DivUIOp, arith::DivFOp>(a, b);
}
Expr operator%(Term a, Term b) {
  return binary<arith::RemUIOp, arith::RemFOp>(a, b);
}
Expr operator<<(Term a, Term b) { return binary<arith::ShLIOp>(a, b); }
Expr operator>>(Term a, Term b) { return binary<arith::ShRUIOp>(a, b); }
Expr operator^(Term a, Term b) { return binary<arith::XOrIOp>(a, b); }
Expr operator&&(Term a, Term b) { return binary<arith::AndIOp>(a, b); }
Expr operator||(Term a, Term b) { return binary<arith::OrIOp>(a, b); }
Expr operator==(Term a, Term b) {
  return compare(IntIs::eq, FloatIs::OEQ, a, b);
}
Expr operator!=(Term a, Term b) {
  return compare(IntIs::ne, FloatIs::UNE, a, b);
}
Expr operator<(Term a, Term b) {
  return compare(IntIs::slt, FloatIs::OLT, a, b);
}
Expr operator<=(Term a, Term b) {
  return compare(IntIs::sle, FloatIs::OLE, a, b);
}
Expr operator>(Term a, Term b) {
  return compare(IntIs::sgt, FloatIs::OGT, a, b);
}
Expr operator>=(Term a, Term b) {
  return compare(IntIs::sge, FloatIs::OGE, a, b);
}
Expr min(Term a, Term b) {
  return binary<arith::MinSIOp, arith::MinNumFOp>(a, b);
}
Expr max(Term a, Term b) {
  return binary<arith::MaxSIOp, arith::MaxNumFOp>(a, b);
}

Expr isBelow(Term a, Term b) { return compare(IntIs::ult, FloatIs::OLT, a, b); }

std::pair<Expr, Expr> multiplyWide(Term a, Term b) {
  auto [x, y] = unify(a, b);
  Emitter &e = x.getEmitter();
  auto product = arith::MulUIExtendedOp::create(e, x, y);
  return {e(product.getHigh()), e(product.getLow())};
}

Expr bitLength(Expr x) { return 64 - unary<math::CountLeadingZerosOp>(x); }

Expr clamp(Expr x, Term low, Term high) { return max(min(x, high), low); }

Expr ceilDiv(Expr x, Term divisor) {
  Expr by = unify(x, divisor).second;
  return (x + (by - 1)) / by;
}

Expr select(Expr condition, Term ifTrue, Term ifFalse) {
  auto [x, y] = unify(ifTrue, ifFalse);
  return build<arith::SelectOp>(x.getEmitter(), Value(condition), Value(x),
                                Value(y));
}

Expr fma(Expr a, Term b, Term c) {
  return build<math::FmaOp>(a.getEmitter(), Value(a), Value(unify(a, b).second),
                            Value(unify(a, c).second));
}

Expr abs(Expr x) {
  return isFloat(x) ? unary<math::AbsFOp>(x) : unary<math::AbsIOp>(x);
}
Expr exp(Expr x) { return unary<math::ExpOp>(x); }
Expr log(Expr x) { return unary<math::LogOp>(x); }
Expr sqrt(Expr x) {
  return build<math::SqrtOp>(x.getEmitter(), Value(x),
                             arith::FastMathFlags::afn);
}
Expr tanh(Expr x) { return unary<math::TanhOp>(x); }
Expr fastExp2(Expr x) {
  return build<math::Exp2Op>(x.getEmitter(), Value(x),
                             arith::FastMathFlags::afn);
}
Expr fastReciprocal(Expr x) {
  Emitter &e = x.getEmitter();
  return build<arith::DivFOp>(e, Value(e.f32(1)), Value(x),
                              arith::FastMathFlags::afn);
}
Expr fastLog2(Expr x) {
  return build<math::Log2Op>(x.getEmitter(), Value(x),
                             arith::FastMathFlags::afn);
}

SmallVector<Value> toValues(ArrayRef<Expr> exprs) {
  return {exprs.begin(), exprs.end()};
}

static SmallVector<Value> toIndices(ArrayRef<Expr> exprs) {
  return llvm::map_to_vector(exprs,
                             [](Expr x) -> Value { return x.toIndex(); });
}

Exprs Emitter::all(ValueRange values) {
  return llvm::map_to_vector(values, [&](Value x) { return (*this)(x); });
}

Expr Emitter::materialize(Term term, Type type) {
  if (auto *value = std::get_if<Value>(&term.content))
    return (*this)(*value);
  auto *integer = std::get_if<int64_t>(&term.content);
  TypedAttr attr;
  if (!isa<FloatType>(type))
    attr = getIntegerAttr(type, *integer);
  else
    attr = getFloatAttr(type, integer ? static_cast<double>(*integer)
                                      : std::get<double>(term.content));
  return (*this)(arith::ConstantOp::create(*this, attr));
}

Expr Emitter::dim(Value shaped, int64_t axis) {
  return isa<TensorType>(shaped.getType())
             ? build<tensor::DimOp>(*this, shaped, axis)
             : build<memref::DimOp>(*this, shaped, axis);
}

Exprs Emitter::dims(Value shaped) {
  return llvm::map_to_vector(
      llvm::seq(cast<ShapedType>(shaped.getType()).getRank()),
      [&](int64_t axis) { return dim(shaped, axis); });
}

Expr Emitter::read(Value shaped, ArrayRef<Expr> indices) {
  SmallVector<Value> at = toIndices(indices);
  if (isa<TensorType>(shaped.getType()))
    return (*this)(tensor::ExtractOp::create(*this, shaped, at));
  return (*this)(memref::LoadOp::create(*this, shaped, at));
}

void Emitter::write(Expr element, Value memref, ArrayRef<Expr> indices) {
  Value stored = element.to(getElementTypeOrSelf(memref));
  memref::StoreOp::create(*this, stored, memref, toIndices(indices));
}

Expr Emitter::scalar(Value value) {
  return isa<ShapedType>(value.getType()) ? read(value, {}) : (*this)(value);
}

void Emitter::parallel(ArrayRef<Expr> sizes,
                       function_ref<void(ArrayRef<Expr>)> body) {
  auto op = scf::ForallOp::create(*this, getAsOpFoldResult(toIndices(sizes)),
                                  ValueRange(), /*mapping=*/std::nullopt);
  InsertionGuard guard(*this);
  setInsertionPoint(op.getTerminator());
  body(all(op.getInductionVars()));
}

Exprs Emitter::loop(Term begin, Expr end, ArrayRef<Expr> carried,
                    function_ref<Exprs(Expr, ArrayRef<Expr>)> body) {
  Value first = materialize(begin, end.getType());
  Value step = materialize(1, end.getType());
  // The callback's builder is this one, placed inside the loop.
  auto op = scf::ForOp::create(
      *this, first, end, step, toValues(carried),
      [&](OpBuilder &, Location, Value counter, ValueRange state) {
        Exprs next = body((*this)(counter), all(state));
        scf::YieldOp::create(*this, toValues(next));
      });
  return all(op.getResults());
}

void Emitter::loop(Term begin, Expr end, function_ref<void(Expr)> body) {
  loop(begin, end, {}, [&](Expr counter, ArrayRef<Expr>) {
    body(counter);
    return Exprs{};
  });
}

void Emitter::when(Expr condition, function_ref<void()> body) {
  auto op = scf::IfOp::create(*this, condition, /*withElseRegion=*/false);
  InsertionGuard guard(*this);
  setInsertionPoint(op.thenYield());
  body();
}

Expr Emitter::choose(Expr condition, function_ref<Value()> ifTrue,
                     function_ref<Value()> ifFalse) {
  return chooseAll(
      condition, [&] { return all(ifTrue()); },
      [&] { return all(ifFalse()); })[0];
}

Exprs Emitter::chooseAll(Expr condition, function_ref<Exprs()> ifTrue,
                         function_ref<Exprs()> ifFalse) {
  auto yielding = [this](function_ref<Exprs()> values) {
    return [this, values](OpBuilder &, Location) {
      scf::YieldOp::create(*this, toValues(values()));
    };
  };
  auto op =
      scf::IfOp::create(*this, condition, yielding(ifTrue), yielding(ifFalse));
  return all(op.getResults());
}

} // namespace mlir::attn
