//===- Options.cpp - Scores as the options of attn.dense ------------------===//

#include "Options.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"

#include <cmath>

namespace mlir::attn::raising {

using arith::CmpIPredicate;

/// The least f16. Beside a score that is not filled in, this has no weight.
static constexpr double kHighestFill = -65504;

static bool isIndexOf(const Formula &x, Role role) {
  if (x.as<arith::IndexCastOp>() &&
      (x.value.getType().isIndex() ||
       x.value.getType().getIntOrFloatBitWidth() >= 32))
    return isIndexOf(x[0], role);
  if (x.as<arith::AddIOp>() && x[1].getNumber() == 0)
    return isIndexOf(x[0], role);
  return x.kind == Formula::Kind::Index && x.stored.has(role);
}

/// Whether `condition` is `j <= i` or, if it `hides`, the opposite.
static bool isCausal(const Formula &condition, bool hides) {
  auto compare = condition.as<arith::CmpIOp>();
  if (!compare)
    return false;
  CmpIPredicate holds = hides ? arith::invertPredicate(compare.getPredicate())
                              : compare.getPredicate();
  auto compares = [&](Role left, Role right) {
    return isIndexOf(condition[0], left) && isIndexOf(condition[1], right);
  };
  if (holds == CmpIPredicate::sle || holds == CmpIPredicate::ule)
    return compares(Role::Key, Role::Query);
  return (holds == CmpIPredicate::sge || holds == CmpIPredicate::uge) &&
         compares(Role::Query, Role::Key);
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
    if (isCausal(condition, hides) && number <= kHighestFill) {
      options.causal = true;
      hasFiniteFill |= std::isfinite(number);
      return true;
    }
    if (number != -INFINITY || options.mask)
      return false;
    options.mask = &condition;
    options.maskHides = hides;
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
