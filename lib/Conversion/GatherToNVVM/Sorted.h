//===- Sorted.h - The gradient of values, the same on every run -*- C++ -*-===//

#ifndef ATTN_CONVERSION_GATHERTONVVM_SORTED_H
#define ATTN_CONVERSION_GATHERTONVVM_SORTED_H

#include "Team.h"

namespace mlir::attn {

/// On the host: sorts the taps by row, and writes each row of `dvalues` once.
/// That and `dout` are in a form that a Team takes.
void scatterSorted(Emitter &e, const Gather &gather, Team &team, Value dout,
                   Value dvalues);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_GATHERTONVVM_SORTED_H
