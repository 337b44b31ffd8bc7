//===- Formula.cpp - A tensor of the chain, as a formula ------------------===//

#include "Formula.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"
#include "mlir/IR/TypeUtilities.h"

namespace mlir::attn::raising {

using Kind = Formula::Kind;

const Formula &Formula::uncast() const {
  bool isCast = as<arith::ExtFOp>() || as<arith::TruncFOp>();
  return isCast ? (*this)[0] : *this;
}

std::optional<double> Formula::getNumber() const {
  TypedAttr number = uncast().constant;
  if (auto real = dyn_cast_if_present<FloatAttr>(number))
    return real.getValueAsDouble();
  if (auto integer = dyn_cast_if_present<IntegerAttr>(number))
    return integer.getValue().signedRoundToDouble();
  return std::nullopt;
}

const Formula *Formula::find(function_ref<bool(const Formula &)> test) const {
  SetVector<const Formula *> seen;
  seen.insert(this);
  for (size_t n = 0; n < seen.size(); ++n) {
    if (test(*seen[n]))
      return seen[n];
    seen.insert_range(seen[n]->operands);
  }
  return nullptr;
}

bool Formula::contains(const Formula &part) const {
  return find([&](const Formula &each) { return each.isSame(part); });
}

bool Formula::dependsOn(Role role) const {
  // Unlike find, this does not look into a sum, which has no axis of keys.
  SetVector<const Formula *> seen;
  seen.insert(this);
  for (size_t n = 0; n < seen.size(); ++n) {
    if (seen[n]->kind == Kind::Step)
      seen.insert_range(seen[n]->operands);
    else if (seen[n]->stored.has(role))
      return true;
  }
  return false;
}

/// Whether they are the same, if their operands are.
static bool startAlike(const Formula &a, const Formula &b) {
  if (a.kind != b.kind)
    return false;
  if (a.kind == Kind::Constant || a.kind == Kind::Outer)
    return a.constant == b.constant && a.value == b.value;
  if (a.kind != Kind::Step)
    return a.stored == b.stored;
  Operation *x = a.value.getDefiningOp(), *y = b.value.getDefiningOp();
  return x->getName() == y->getName() &&
         a.value.getType() == b.value.getType() &&
         a.operands.size() == b.operands.size() &&
         x->getAttrDictionary() == y->getAttrDictionary();
}

bool Formula::isSame(const Formula &other) const {
  SetVector<std::pair<const Formula *, const Formula *>> pairs;
  pairs.insert({this, &other});
  for (size_t n = 0; n < pairs.size(); ++n) {
    auto [a, b] = pairs[n];
    if (!startAlike(*a, *b))
      return false;
    if (a != b && a->kind == Kind::Step)
      for (auto [x, y] : llvm::zip(a->operands, b->operands))
        pairs.insert({x, y});
  }
  return true;
}

/// If `x` joins a condition with the i1 `constant`: whether that negates it.
static std::optional<bool> negates(const Formula &x, bool constant) {
  if (x.as<arith::XOrIOp>())
    return constant;
  if (constant ? bool(x.as<arith::AndIOp>()) : bool(x.as<arith::OrIOp>()))
    return false;
  auto compare = x.as<arith::CmpIOp>();
  if (!compare || !compare.getLhs().getType().isInteger(1))
    return std::nullopt;
  if (compare.getPredicate() == arith::CmpIPredicate::eq)
    return !constant;
  if (compare.getPredicate() == arith::CmpIPredicate::ne)
    return constant;
  return std::nullopt;
}

Condition::Condition(const Formula &whole, bool isNegated)
    : core(&whole), isNegated(isNegated) {
  for (unsigned side = 0; whole.operands.size() == 2 && side < 2; ++side)
    if (std::optional<double> constant = whole[side].getNumber())
      if (std::optional<bool> flips = negates(whole, *constant != 0)) {
        *this = Condition(whole[1 - side], isNegated != *flips);
        return;
      }
}

static Value beforeCasts(Value value) {
  while (isa_and_present<arith::ExtFOp, arith::TruncFOp>(value.getDefiningOp()))
    value = value.getDefiningOp()->getOperand(0);
  return value;
}

/// What a step of `op` adds to its one output, or null if it does otherwise.
template <typename Add = arith::AddFOp>
static Value getAddend(linalg::LinalgOp op) {
  Value sum = op.getBlock()->getArguments().back();
  auto add = op.getBlock()->getTerminator()->getOperand(0).getDefiningOp<Add>();
  if (op.getNumDpsInits() != 1 || !add || !sum.hasOneUse())
    return {};
  if (add.getLhs() == sum)
    return add.getRhs();
  return add.getRhs() == sum ? add.getLhs() : Value();
}

SmallVector<Factoring, 2> getFactorings(linalg::LinalgOp op) {
  Value addend = getAddend(op);
  auto product = addend ? beforeCasts(addend).getDefiningOp<arith::MulFOp>()
                        : arith::MulFOp();
  SmallVector<Factoring, 2> found;
  if (!product)
    return found;
  for (OpOperand *input : op.getDpsInputOperands())
    for (unsigned side : {0, 1})
      if (isa<TensorType>(input->get().getType()) &&
          beforeCasts(product->getOperand(side)) ==
              op.getMatchingBlockArgument(input))
        found.push_back({input, product->getOperand(1 - side)});
  return found;
}

/// One op's body, at loops with these meanings.
struct Tracer::Body {
  linalg::LinalgOp op;
  Meanings loops;
  Batch batch;
  llvm::MapVector<Value, const Formula *> known = {};
};

const Formula *Tracer::traceScalar(Value value, Body &body) {
  if (const Formula *formula = body.known.lookup(value))
    return formula;
  if (TypedAttr number; matchPattern(value, m_Constant(&number)) &&
                        !isa<ShapedType>(value.getType()))
    return &add({Kind::Constant, {}, {}, {}, number});
  if (value.getParentBlock() != body.op.getBlock())
    return &add({Kind::Outer, {}, {}, value});
  if (auto element = dyn_cast<BlockArgument>(value)) {
    OpOperand &operand = *body.op.getMatchingOpOperand(element);
    return isa<TensorType>(operand.get().getType())
               ? &trace(placeOperand(operand, body.loops, body.batch))
               : traceScalar(operand.get(), body);
  }
  if (auto index = value.getDefiningOp<linalg::IndexOp>())
    return &add(
        {Kind::Index, {}, {Value(), {body.loops[index.getDim()]}, body.batch}});

  Formula step{Kind::Step, {}, {}, value};
  for (Value operand : value.getDefiningOp()->getOperands())
    step.operands.push_back(traceScalar(operand, body));
  return body.known[value] = &add(step);
}

const Formula &Tracer::trace(linalg::LinalgOp op, Value value,
                             ArrayRef<Meaning> loops, const Batch &batch) {
  Body body{op, Meanings(loops), batch};
  return *traceScalar(value, body);
}

bool Tracer::startsAtZero(linalg::LinalgOp op, ArrayRef<Meaning> loops,
                          const Batch &batch) {
  return trace(placeOperand(*op.getDpsInitOperand(0), loops, batch))
             .getNumber() == 0;
}

const Formula *Tracer::traceQuantifier(linalg::LinalgOp op,
                                       const Placed &placed) {
  Body body{op, getLoops(op, placed), placed.batch};
  SmallVector<unsigned> reductions = getReductions(op);
  Value any = getAddend<arith::OrIOp>(op), all = getAddend<arith::AndIOp>(op);
  if (reductions.size() != 1 || placed.has(Role::Key) || (!any && !all))
    return nullptr;
  std::optional<double> start =
      trace(placeOperand(*op.getDpsInitOperand(0), body.loops, body.batch))
          .getNumber();
  if (!start || (*start == 0) != bool(any))
    return nullptr;
  body.loops[reductions.front()].role = Role::Key;
  return &add({any ? Kind::Any : Kind::All,
               {traceScalar(any ? any : all, body)},
               placed});
}

const Formula *Tracer::traceReduction(linalg::LinalgOp op,
                                      const Placed &placed) {
  Body body{op, getLoops(op, placed), placed.batch};
  SmallVector<unsigned> reductions = getReductions(op);
  if (reductions.size() > 1 || !getAddend(op) ||
      !startsAtZero(op, body.loops, body.batch))
    return nullptr;
  bool isOverKeys = !placed.has(Role::Key);
  for (unsigned loop : reductions)
    body.loops[loop].role = isOverKeys ? Role::Key : Role::Channel;
  if (isOverKeys)
    return reductions.empty()
               ? nullptr
               : &add({Kind::Sum, {traceScalar(getAddend(op), body)}, placed});
  SmallVector<Factoring, 2> factors = getFactorings(op);
  if (factors.size() != 2)
    return nullptr;

  Placed q = placeOperand(*factors[0].input, body.loops, body.batch),
         k = placeOperand(*factors[1].input, body.loops, body.batch);
  if (q.has(Role::Key))
    std::swap(q, k);
  if (q.has(Role::Key) || k.has(Role::Query) ||
      q.has(Role::Channel) != k.has(Role::Channel))
    return nullptr;
  return &add({Kind::Product,
               {&add({Kind::Read, {}, q}), &add({Kind::Read, {}, k})},
               placed});
}

const Formula *Tracer::traceProducer(const Placed &placed) {
  if (std::optional<Placed> source = placeBeforeReshape(placed))
    return &trace(*source);
  if (SplatElementsAttr splat; matchPattern(placed.tensor, m_Constant(&splat)))
    return &add({Kind::Constant, {}, {}, {}, splat.getSplatValue<TypedAttr>()});
  if (auto softmax = placed.tensor.getDefiningOp<linalg::SoftmaxOp>()) {
    if (placed.axes[softmax.getDimension()].role != Role::Key)
      return nullptr;
    Placed scores{softmax.getInput(), placed.axes, placed.batch};
    return &add({Kind::Softmax, {&trace(scores)}, placed});
  }
  linalg::LinalgOp op = getPlainProducer(placed.tensor);
  if (!op)
    return nullptr;
  if (op.getNumReductionLoops() > 0)
    return getElementTypeOrSelf(placed.tensor).isInteger(1)
               ? traceQuantifier(op, placed)
               : traceReduction(op, placed);

  Body body{op, getLoops(op, placed), placed.batch};
  Value yielded = op.getBlock()->getTerminator()->getOperand(
      cast<OpResult>(placed.tensor).getResultNumber());
  const Formula *formula = traceScalar(yielded, body);
  if (formula->kind != Kind::Step || formula->stored.tensor)
    return formula;
  return &add({Kind::Step, formula->operands, placed, formula->value});
}

const Formula &Tracer::trace(const Placed &placed) {
  for (const auto &[before, formula] : known[placed.tensor])
    if (before == placed)
      return *formula;
  const Formula *formula = traceProducer(placed);
  if (!formula)
    formula = &add({Kind::Read, {}, placed});
  known[placed.tensor].emplace_back(placed, formula);
  return *formula;
}

} // namespace mlir::attn::raising
