//===- Compare.h - Judging a result against a reference ---------*- C++ -*-===//

#ifndef ATTN_TOOLS_RUN_COMPARE_H
#define ATTN_TOOLS_RUN_COMPARE_H

#include "tools/attn-run/Tensor.h"

namespace attn::tools {

/// How close a result must be to its reference.
struct Tolerance {
  /// The share of the bound that a difference may take.
  double share;
  /// Gradients have wider bounds than other results.
  bool gradients;
};

struct Verdict {
  bool passed;
  std::string detail;
};

/// Integers and values that are not finite must be equal. The rest must be
/// within `tolerance` of the error bound of the type that they were computed
/// in: the coarsest float type among `result` and `inputs`.
Verdict compare(const Tensor &result, const Tensor &reference,
                const std::vector<Tensor> &inputs, Tolerance tolerance);

/// A few figures that tell one result from another.
std::string summarize(const Tensor &tensor);

} // namespace attn::tools

#endif // ATTN_TOOLS_RUN_COMPARE_H
