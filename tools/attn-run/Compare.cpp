//===- Compare.cpp - Judging a result against a reference -----------------===//

#include "tools/attn-run/Compare.h"

#include "runtime/Failure.h"
#include "tools/attn-run/Execution.h"

#include <cmath>
#include <iomanip>

using namespace attn;
using namespace attn::tools;

/// The bound on |x - reference| / |reference|, over a whole tensor. It is the
/// one that holds against exact results, although the reference is rounded too.
static double errorBound(DLDataType dtype, bool gradient) {
  if (dtype.code == kDLBfloat)
    return gradient ? 1e-2 : 4e-3;
  if (dtype.code == kDLFloat && dtype.bits == 16)
    return gradient ? 2e-3 : 6e-4;
  return gradient ? 5e-5 : 1e-5;
}

static std::string scientific(double value) {
  return concat(std::scientific, std::setprecision(2), value);
}

static bool isPoison(const Tensor &tensor, int64_t index) {
  return std::all_of(tensor.at(index), tensor.at(index + 1),
                     [](uint8_t byte) { return byte == kFloatPoison; });
}

static std::string describePair(const Tensor &result, const Tensor &reference,
                                int64_t index) {
  bool unwritten = isFloat(result.type().dtype) && isPoison(result, index);
  return concat("at ", result.spellIndex(index), " is ",
                unwritten ? "unwritten" : result.spellElement(index),
                ", and the reference's ", reference.spellElement(index));
}

/// Whether an element is wrong in a way that no bound measures.
static bool mismatches(const Tensor &result, const Tensor &reference,
                       int64_t index) {
  if (!isFloat(result.type().dtype))
    return result.integer(index) != reference.integer(index);
  double x = result.real(index), y = reference.real(index);
  if (std::isnan(x) && std::isnan(y))
    return isPoison(result, index);
  return x != y && !(std::isfinite(x) && std::isfinite(y));
}

static Verdict measure(const Tensor &result, const Tensor &reference,
                       double bound) {
  long double errorSquared = 0, normSquared = 0, worst = 0;
  int64_t worstAt = 0;
  for (int64_t i = 0; i < result.size(); ++i) {
    long double expected = reference.real(i);
    if (!std::isfinite(expected))
      continue;
    long double difference = std::abs(result.real(i) - expected);
    errorSquared += difference * difference;
    normSquared += expected * expected;
    if (difference > worst) {
      worst = difference;
      worstAt = i;
    }
  }
  auto error = static_cast<double>(
      errorSquared == 0 ? 0 : std::sqrt(errorSquared / normSquared));
  std::string detail =
      concat("error ", scientific(error), ", bound ", scientific(bound));
  if (error <= bound)
    return {true, detail};
  return {false, concat(detail, "; the worst element ",
                        describePair(result, reference, worstAt))};
}

Verdict tools::compare(const Tensor &result, const Tensor &reference,
                       const std::vector<Tensor> &inputs, Tolerance tolerance) {
  if (spell(result.type()) != spell(reference.type()))
    return {false, "the reference gives " + spell(reference.type())};

  int64_t count = 0, first = 0;
  for (int64_t i = 0; i < result.size(); ++i)
    if (mismatches(result, reference, i) && count++ == 0)
      first = i;
  if (count > 0)
    return {false,
            concat(count, " of ", result.size(), " elements differ; the first ",
                   describePair(result, reference, first))};
  if (!isFloat(result.type().dtype))
    return {true, "equal"};

  double bound = errorBound(result.type().dtype, tolerance.gradients);
  for (const Tensor &input : inputs)
    bound =
        std::max(bound, errorBound(input.type().dtype, tolerance.gradients));
  return measure(result, reference, tolerance.share * bound);
}

std::string tools::summarize(const Tensor &tensor) {
  if (tensor.size() == 0)
    return "empty";
  double least = INFINITY, most = -INFINITY;
  int64_t nans = 0;
  for (int64_t i = 0; i < tensor.size(); ++i) {
    double value = isFloat(tensor.type().dtype)
                       ? tensor.real(i)
                       : static_cast<double>(tensor.integer(i));
    nans += std::isnan(value);
    least = std::fmin(least, value);
    most = std::fmax(most, value);
  }
  if (nans == tensor.size())
    return "all NaN";
  return concat("from ", least, " to ", most,
                nans ? concat(", with ", nans, " NaN") : "");
}
