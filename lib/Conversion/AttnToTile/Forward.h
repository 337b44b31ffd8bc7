//===- Forward.h - The tile program of attn.online --------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_FORWARD_H
#define ATTN_CONVERSION_ATTNTOTILE_FORWARD_H

#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Target/Target.h"

namespace mlir::attn {

/// The op's tensors, in a form that tile.load and tile.store take.
struct TokenBuffers {
  Value q, k, v, out;
};

/// Scalars that the host computes once for all blocks.
struct SoftmaxScale {
  SoftmaxScale(Emitter &e, OnlineOp op);

  Expr scale;
  /// Without a score region, the scale is applied inside the exponential, after
  /// the maximum is taken. That needs it to be positive, so it is split in two:
  /// `before` is 1 unless the scale is zero or negative, and `after` is
  /// positive.
  Expr before, after;
};

/// Writes the work of one tile of queries.
void emitForward(Emitter &e, OnlineOp op, const Schedule &schedule,
                 const TokenBuffers &buffers, const SoftmaxScale &scale,
                 const QueryBlock &queries, Expr keyHead);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_FORWARD_H
