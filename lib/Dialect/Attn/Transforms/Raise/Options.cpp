//===- Options.cpp - Scores as the options of attn.dense ------------------===//

#include "Options.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace mlir::attn::raising {

using Is = arith::CmpIPredicate;

/// The least f16. Beside a score that is not filled in, this has no weight.
static constexpr double kHighestFill = -65504;

namespace {

/// `keys * j + queries * i + constant`.
struct Linear {
  Linear plus(Linear other, double sign) const {
    return {keys + sign * other.keys, queries + sign * other.queries,
            constant + sign * other.constant};
  }

  double keys = 0, queries = 0, constant = 0;
};

} // namespace

/// Only for a short formula whose every step stays far from wrapping around.
static std::optional<Linear> asLinear(const Formula &x, int depth = 0) {
  constexpr double kLargestOffset = 1 << 20;
  constexpr int kDeepest = 8;
  if (std::optional<double> number = x.getNumber();
      number && std::abs(*number) <= kLargestOffset)
    return Linear{0, 0, *number};
  if (x.kind == Formula::Kind::Index && x.stored.has(Role::Key))
    return Linear{1, 0, 0};
  if (x.kind == Formula::Kind::Index && x.stored.has(Role::Query))
    return Linear{0, 1, 0};
  if (x.kind != Formula::Kind::Step || depth == kDeepest ||
      (x.value.getType().isInteger() &&
       x.value.getType().getIntOrFloatBitWidth() < 32))
    return std::nullopt;
  if (x.as<arith::IndexCastOp>())
    return asLinear(x[0], depth + 1);
  if (!x.as<arith::AddIOp>() && !x.as<arith::SubIOp>())
    return std::nullopt;
  std::optional<Linear> a = asLinear(x[0], depth + 1),
                        b = asLinear(x[1], depth + 1);
  if (!a || !b)
    return std::nullopt;
  Linear sum = a->plus(*b, x.as<arith::AddIOp>() ? 1 : -1);
  if (std::abs(sum.keys) > 1 || std::abs(sum.queries) > 1)
    return std::nullopt;
  return sum;
}

/// Whether `visible` is `j <= i`, however the terms are arranged.
static bool isCausal(Condition visible) {
  auto compare = visible.core->as<arith::CmpIOp>();
  if (!compare)
    return false;
  std::optional<Linear> left = asLinear((*visible.core)[0]),
                        right = asLinear((*visible.core)[1]);
  if (!left || !right)
    return false;
  Is holds = visible.isNegated ? arith::invertPredicate(compare.getPredicate())
                               : compare.getPredicate();
  auto isOneOf = [&](ArrayRef<Is> some) {
    return llvm::is_contained(some, holds);
  };
  auto mayBeNegative = [](Linear x) {
    return std::min({x.keys, x.queries, x.constant}) < 0;
  };
  if (isOneOf({Is::eq, Is::ne}) ||
      (isOneOf({Is::ult, Is::ule, Is::ugt, Is::uge}) &&
       (mayBeNegative(*left) || mayBeNegative(*right))))
    return false;
  if (isOneOf({Is::sgt, Is::sge, Is::ugt, Is::uge}))
    std::swap(left, right);
  bool isStrict = isOneOf({Is::slt, Is::sgt, Is::ult, Is::ugt});
  Linear excess = left->plus(*right, -1);
  return excess.keys == 1 && excess.queries == -1 &&
         excess.constant == (isStrict ? -1 : 0);
}

namespace {

/// Takes the scores apart from the outside. Each step returns what is left of
/// `x`, or null if it does not apply.
class Peeler {
public:
  explicit Peeler(const Formula &product) : product(product) {}

  const Formula *peelMask(const Formula &x) {
    if (!x.as<arith::SelectOp>() || x[0].contains(product))
      return nullptr;
    for (bool hides : {false, true})
      if (addMask(x[0], hides, x[hides ? 1 : 2]))
        return &x[hides ? 2 : 1];
    return nullptr;
  }

  const Formula *peelBias(const Formula &x) {
    auto [rest, term] = split(x);
    if (!x.as<arith::AddFOp>() || !rest)
      return nullptr;
    if (term->as<arith::SelectOp>())
      for (bool hides : {false, true})
        if ((*term)[hides ? 2 : 1].getNumber() == 0 &&
            addMask((*term)[0], hides, (*term)[hides ? 1 : 2]))
          return rest;
    if (options.bias)
      return nullptr;
    options.bias = term;
    return rest;
  }

  const Formula *peelSoftcap(const Formula &x) {
    auto [rest, cap] = split(x);
    if (!x.as<arith::MulFOp>() || !rest || !rest->as<math::TanhOp>() ||
        !(cap->getNumber() > 0))
      return nullptr;
    options.softcap = cap->getNumber();
    // attn.dense divides by the cap itself.
    options.factors.push_back(cap);
    return &(*rest)[0];
  }

  const Formula *peelScale(const Formula &x) {
    auto [rest, number] = split(x);
    bool divides = x.as<arith::DivFOp>() && rest == &x[0];
    if (!(divides || x.as<arith::MulFOp>()) || !rest ||
        llvm::any_of(
            std::array{Role::Batch, Role::Query, Role::Key},
            [number = number](Role role) { return number->dependsOn(role); }))
      return nullptr;
    (divides ? options.divisors : options.factors).push_back(number);
    return rest;
  }

  DenseOptions options;
  bool hasFiniteFill = false;

private:
  /// Of two operands, the one that holds the product and the one that does not.
  std::pair<const Formula *, const Formula *> split(const Formula &x) const {
    if (x.operands.size() != 2 ||
        x[0].contains(product) == x[1].contains(product))
      return {};
    return x[0].contains(product) ? std::pair(&x[0], &x[1])
                                  : std::pair(&x[1], &x[0]);
  }

  bool addMask(const Formula &condition, bool hides, const Formula &fill) {
    double number = fill.getNumber().value_or(0);
    Condition visible(condition, /*isNegated=*/hides);
    if (isCausal(visible) && number <= kHighestFill) {
      options.causal = true;
      hasFiniteFill |= std::isfinite(number);
      return true;
    }
    if (number != -INFINITY || options.mask)
      return false;
    bool isStored = visible.core->stored.tensor != nullptr;
    options.mask = isStored ? visible.core : &condition;
    options.maskHides = isStored ? visible.isNegated : hides;
    return true;
  }

  const Formula &product;
};

} // namespace

std::optional<DenseOptions> matchOptions(const Formula &scores,
                                         const Formula &product) {
  Peeler peeler(product);
  const Formula *x = &scores.uncast();
  auto peel = [&](auto step) {
    const Formula *rest = (peeler.*step)(*x);
    x = rest ? rest : x;
    return rest != nullptr;
  };
  while (peel(&Peeler::peelMask) || peel(&Peeler::peelBias))
    ;
  peel(&Peeler::peelSoftcap);
  while (peel(&Peeler::peelScale))
    ;
  const DenseOptions &options = peeler.options;
  // A finite fill matters in a row that has nothing else. A causal row has the
  // first key, unless a mask or a bias hides that.
  if (!x->isSame(product) ||
      (peeler.hasFiniteFill && (options.mask || options.bias)))
    return std::nullopt;
  return options;
}

} // namespace mlir::attn::raising
