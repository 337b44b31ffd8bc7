//===- Adjoint.cpp - Reverse mode over scalar ops -------------------------===//

#include "attn/Support/Adjoint.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "llvm/ADT/SetVector.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/MathExtras.h"

#include <array>

namespace mlir::attn {
namespace {

/// One op `y = f(a, b, c)`, and the adjoint `g` of its result.
struct At {
  Expr g, y, a, b, c;
};

/// What each operand's adjoint gains; null for an operand that gains nothing.
using Rule = std::array<Expr (*)(At), 3>;

using ValueSet = DenseSet<Value>;

} // namespace

template <typename Op, typename... Rest>
static Expr call(Expr x, Rest... rest) {
  Emitter &e = x.getEmitter();
  return e(e.createOrFold<Op>(Value(x), Value(rest)...));
}

static Expr rsqrt(Expr x) { return call<math::RsqrtOp>(x); }
static Expr oneMinusSquare(Expr x) { return fma(-x, x, 1); }
static Expr squaredNorm(At p) { return fma(p.a, p.a, p.b * p.b); }
static Expr erfSlope(Expr x) {
  return exp(-x * x) * (2 * llvm::numbers::inv_sqrtpi);
}

/// The share of an operand of a minimum or a maximum.
static Expr unlessLost(At p, Expr lost) {
  return select(lost, 0, select(p.a == p.b, p.g * 0.5, p.g));
}

/// For a function that is `a` or `-a`.
static Expr flipped(At p) {
  return select(p.a == 0, 0, select(p.a == p.y, p.g, -p.g));
}

template <typename PowerOp>
static Expr powerSlope(At p) {
  Expr slope = p.b.to(p.a.getType()) * call<PowerOp>(p.a, p.b - 1);
  return select(p.b == 0, 0, slope) * p.g;
}

// `g` is always the right factor, where a seed of 1 folds away.
#define D(...) [](At p) -> Expr { return __VA_ARGS__; }
static const Rule *findRule(Operation *op) {
  using namespace llvm::numbers;
  static const llvm::StringMap<Rule> rules = {
      {"arith.addf", {D(p.g), D(p.g)}},
      {"arith.subf", {D(p.g), D(-p.g)}},
      {"arith.negf", {D(-p.g)}},
      {"arith.mulf", {D(p.b * p.g), D(p.a * p.g)}},
      {"arith.divf", {D(p.g / p.b), D(-p.y * (p.g / p.b))}},
      {"arith.remf", {D(p.g), D(-call<math::TruncOp>(p.a / p.b) * p.g)}},
      {"arith.extf", {D(p.g.to(p.a.getType()))}},
      {"arith.truncf", {D(p.g.to(p.a.getType()))}},
      {"arith.select",
       {nullptr, D(select(p.a, p.g, 0)), D(select(p.a, 0, p.g))}},
      {"arith.maximumf",
       {D(unlessLost(p, p.a < p.b)), D(unlessLost(p, p.b < p.a))}},
      {"arith.minimumf",
       {D(unlessLost(p, p.a > p.b)), D(unlessLost(p, p.b > p.a))}},
      {"arith.maxnumf",
       {D(unlessLost(p, p.a != p.y)), D(unlessLost(p, p.b != p.y))}},
      {"arith.minnumf",
       {D(unlessLost(p, p.a != p.y)), D(unlessLost(p, p.b != p.y))}},
      {"math.clampf",
       {D(select(p.a == p.y, p.g, 0)), D(select(p.a < p.b, p.g, 0)),
        D(select(p.a > p.c, p.g, 0))}},
      {"math.absf", {flipped}},
      {"math.copysign", {flipped}},
      {"math.fma", {D(p.b * p.g), D(p.a * p.g), D(p.g)}},
      {"math.exp", {D(p.y * p.g)}},
      {"math.exp2", {D(p.y * ln2 * p.g)}},
      {"math.expm1", {D((p.y + 1) * p.g)}},
      {"math.log", {D(p.g / p.a)}},
      {"math.log2", {D(p.g / (p.a * ln2))}},
      {"math.log10", {D(p.g / (p.a * ln10))}},
      {"math.log1p", {D(p.g / (p.a + 1))}},
      {"math.sqrt", {D(p.g / (p.y + p.y))}},
      {"math.rsqrt", {D(p.y * p.y * p.y * -0.5 * p.g)}},
      {"math.cbrt", {D(p.g / (p.y * p.y * 3))}},
      {"math.powf",
       {powerSlope<math::PowFOp>,
        D(select(p.a == 0 && p.b >= 0, 0, p.y * log(p.a)) * p.g)}},
      {"math.fpowi", {powerSlope<math::FPowIOp>}},
      {"math.sin", {D(call<math::CosOp>(p.a) * p.g)}},
      {"math.cos", {D(-call<math::SinOp>(p.a) * p.g)}},
      {"math.tan", {D(fma(p.y, p.y, 1) * p.g)}},
      {"math.asin", {D(rsqrt(oneMinusSquare(p.a)) * p.g)}},
      {"math.acos", {D(-rsqrt(oneMinusSquare(p.a)) * p.g)}},
      {"math.atan", {D(p.g / fma(p.a, p.a, 1))}},
      {"math.atan2",
       {D(p.b / squaredNorm(p) * p.g), D(-p.a / squaredNorm(p) * p.g)}},
      {"math.sinh", {D(call<math::CoshOp>(p.a) * p.g)}},
      {"math.cosh", {D(call<math::SinhOp>(p.a) * p.g)}},
      {"math.tanh", {D(oneMinusSquare(p.y) * p.g)}},
      {"math.asinh", {D(rsqrt(fma(p.a, p.a, 1)) * p.g)}},
      {"math.acosh", {D(rsqrt(fma(p.a, p.a, -1)) * p.g)}},
      {"math.atanh", {D(p.g / oneMinusSquare(p.a))}},
      {"math.erf", {D(erfSlope(p.a) * p.g)}},
      {"math.erfc", {D(-erfSlope(p.a) * p.g)}},
      {"math.floor", {}},
      {"math.ceil", {}},
      {"math.round", {}},
      {"math.roundeven", {}},
      {"math.trunc", {}},
  };
  auto found = rules.find(op->getName().getStringRef());
  return found == rules.end() ? nullptr : &found->second;
}
#undef D

/// The operands of `op` that are `active` and to which it passes a gradient.
/// Without a rule, that could be any that it or its regions use.
static SmallVector<Value> getSources(Operation *op, const ValueSet &active) {
  // Upstream's getUsedValuesDefinedAbove crashes in a loop that is being built.
  DenseSet<Block *> inside;
  op->walk([&](Block *block) { inside.insert(block); });
  const Rule *rule = findRule(op);
  SetVector<Value, SmallVector<Value>> sources;
  op->walk([&](Operation *user) {
    for (auto [n, value] : llvm::enumerate(user->getOperands()))
      if (active.contains(value) && !inside.contains(value.getParentBlock()) &&
          (!rule || (*rule)[n]))
        sources.insert(value);
  });
  return sources.takeVector();
}

/// What the branches of `branch` yield for `result`.
static std::array<Value, 2> getYielded(scf::IfOp branch, OpResult result) {
  return {branch.thenYield().getOperand(result.getResultNumber()),
          branch.elseYield().getOperand(result.getResultNumber())};
}

/// Adds the values of `block` that depend on an active one. A vector counts as
/// a float, so that a detour through one is refused and not ignored.
static void spreadActivity(Block &block, ValueSet &active) {
  for (Operation &op : block) {
    for (Region &region : op.getRegions())
      for (Block &nested : region)
        spreadActivity(nested, active);
    auto branch = dyn_cast<scf::IfOp>(op);
    for (OpResult result : op.getResults()) {
      if (getElementTypeOrSelf(result).isIntOrIndex())
        continue;
      if (branch ? llvm::any_of(getYielded(branch, result),
                                [&](Value x) { return active.contains(x); })
                 : !getSources(&op, active).empty())
        active.insert(result);
    }
  }
}

static ValueSet findActive(Block &block, ValueRange inputs) {
  ValueSet active(inputs.begin(), inputs.end());
  spreadActivity(block, active);
  return active;
}

LogicalResult verifyDifferentiable(Block &block, ValueRange inputs) {
  ValueSet active = findActive(block, inputs), seen;
  // Bits can become a float again, on a path that no gradient follows.
  WalkResult casts = block.walk([&](arith::BitcastOp cast) -> WalkResult {
    if (!active.contains(cast.getIn()))
      return success();
    return cast.emitOpError("has no derivative, and its operand needs one");
  });
  if (casts.wasInterrupted())
    return failure();

  SmallVector<Value> pending = block.getTerminator()->getOperands();
  while (!pending.empty()) {
    auto result = dyn_cast<OpResult>(pending.pop_back_val());
    if (!result || !active.contains(result) || !seen.insert(result).second)
      continue;
    Operation *op = result.getOwner();
    if (auto branch = dyn_cast<scf::IfOp>(op)) {
      llvm::append_range(pending, getYielded(branch, result));
      continue;
    }
    SmallVector<Value> sources = getSources(op, active);
    if (!sources.empty() && !findRule(op))
      return op->emitOpError("has no derivative, and a gradient must pass "
                             "through it; only scalar arith and math ops and "
                             "scf.if have one");
    llvm::append_range(pending, sources);
  }
  return success();
}

Value afterWidening(Value input) {
  if (!input.hasOneUse())
    return input;
  auto widen = dyn_cast<arith::ExtFOp>(*input.user_begin());
  if (!widen || widen->getBlock() != input.getParentBlock())
    return input;
  return widen.getResult();
}

namespace {

/// One walk from a block's terminator to its start.
class ReverseSweep {
public:
  ReverseSweep(Emitter &e, Block &block, const IRMapping &primal,
               ArrayRef<Expr> seeds, ValueRange inputs)
      : e(e), primal(primal), active(findActive(block, inputs)) {
    for (auto [value, seed] :
         llvm::zip_equal(block.getTerminator()->getOperands(), seeds))
      if (seed.exists() && active.contains(value))
        add(value, seed);
    for (Operation &op : llvm::reverse(block)) {
      if (llvm::none_of(op.getResults(), [&](Value x) { return reaches(x); }))
        continue;
      if (auto branch = dyn_cast<scf::IfOp>(op))
        reverse(branch);
      else if (const Rule *rule = findRule(&op))
        reverse(op, *rule);
    }
  }

  Exprs getAdjoints(ValueRange values) const {
    return llvm::map_to_vector(values, [&](Value x) {
      return reaches(x) ? adjoints.at(x) : e.materialize(0, x.getType());
    });
  }

private:
  bool reaches(Value value) const { return adjoints.contains(value); }
  Expr copyOf(Value value) { return e(primal.lookupOrDefault(value)); }

  void add(Value value, Expr gain) {
    Expr &sum = adjoints[value];
    sum = sum.exists() ? sum + gain : gain;
  }

  void reverse(Operation &op, const Rule &rule) {
    auto operand = [&](unsigned i) {
      return i < op.getNumOperands() ? copyOf(op.getOperand(i)) : Expr();
    };
    At at{adjoints.at(op.getResult(0)), copyOf(op.getResult(0)), operand(0),
          operand(1), operand(2)};
    for (auto [value, partial] : llvm::zip(op.getOperands(), rule))
      if (partial && active.contains(value))
        add(value, partial(at));
  }

  /// Branches again and recomputes, since the branch not taken may be NaN.
  void reverse(scf::IfOp op) {
    Exprs seeds = llvm::map_to_vector(
        op.getResults(), [&](Value x) { return adjoints.lookup(x); });
    // It is the copy that is differentiated: its reads may have been clamped.
    auto copy = primal.lookup(op.getResult(0)).getDefiningOp<scf::IfOp>();
    DenseMap<Value, Value> originals;
    SmallVector<Value> inputs;
    for (Value source : getSources(op, active))
      if (originals.try_emplace(copyOf(source), source).second)
        inputs.push_back(copyOf(source));

    // The result types are known only once both branches are built.
    std::array<Region, 2> bodies;
    std::array<IRMapping, 2> recomputed;
    SmallVector<ReverseSweep, 2> sweeps;
    for (unsigned side : {0, 1}) {
      OpBuilder::InsertionGuard guard(e);
      e.setInsertionPointToEnd(&bodies[side].emplaceBlock());
      Block &block = copy->getRegion(side).front();
      for (Operation &nested : block.without_terminator())
        e.clone(nested, recomputed[side]);
      sweeps.emplace_back(e, block, recomputed[side], seeds, inputs);
    }
    llvm::erase_if(inputs, [&](Value x) {
      return !sweeps[0].reaches(x) && !sweeps[1].reaches(x);
    });
    if (inputs.empty())
      return;

    auto reversed =
        scf::IfOp::create(e, ValueRange(inputs).getTypes(), copy.getCondition(),
                          /*addThenBlock=*/false, /*addElseBlock=*/false);
    for (unsigned side : {0, 1}) {
      OpBuilder::InsertionGuard guard(e);
      reversed->getRegion(side).takeBody(bodies[side]);
      e.setInsertionPointToEnd(&reversed->getRegion(side).front());
      scf::YieldOp::create(e, toValues(sweeps[side].getAdjoints(inputs)));
    }
    for (auto [input, gain] : llvm::zip(inputs, reversed.getResults()))
      add(originals.at(input), e(gain));
  }

  Emitter &e;
  const IRMapping &primal;
  ValueSet active;
  DenseMap<Value, Expr> adjoints;
};

} // namespace

Exprs emitAdjoints(Emitter &e, Block &block, const IRMapping &primal,
                   ArrayRef<Expr> seeds, ValueRange inputs) {
  return ReverseSweep(e, block, primal, seeds, inputs).getAdjoints(inputs);
}

} // namespace mlir::attn
