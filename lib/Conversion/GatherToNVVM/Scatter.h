//===- Scatter.h - The gradient of a gather's values ------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_GATHERTONVVM_SCATTER_H
#define ATTN_CONVERSION_GATHERTONVVM_SCATTER_H

#include "FixedPoint.h"
#include "Team.h"

namespace mlir::attn {

/// On the host: writes `dvalues`. That and `dout` are in a form that a Team
/// takes. The sums are f32 or, if it is given, in `fixedPoint`.
void scatter(Emitter &e, const Gather &gather, Team team, Value dout,
             Value dvalues, const std::optional<FixedPoint> &fixedPoint);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_GATHERTONVVM_SCATTER_H
