//===- Programs.h - The tile programs of attention --------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_PROGRAMS_H
#define ATTN_CONVERSION_ATTNTOTILE_PROGRAMS_H

#include "Schedules.h"
#include "Spans.h"
#include "Tokens.h"
#include "attn/Dialect/Attn/Transforms/Backward/QueryWalk.h"
#include "attn/Dialect/Attn/Transforms/Backward/Rules.h"

namespace mlir::attn {

/// Scalars that the host computes once for all blocks.
struct SoftmaxScale {
  SoftmaxScale(Emitter &e, OnlineOpInterface op, bool folded);

  /// Whether the scale is applied inside the exponential. Hidden pairs are
  /// minus infinity by then, and the maximum is taken, so it must be positive.
  /// It is split in two: `before` is 1 unless the scale is zero or negative,
  /// and `after` is positive.
  bool folded;
  Expr scale, before, after;
};

/// What the host has prepared for the kernels of an op.
struct Operands {
  OnlineOpInterface op;
  /// In backward, `out` is its gradient.
  Tokens q, k, v, out;
  SoftmaxScale scale;
  /// What an `output` region stores, after the array in out's place.
  SmallVector<Tokens, 0> moreStored = {};
};

/// One item of a kernel whose blocks own queries.
struct QueryItem {
  const Tiling &schedule;
  QueryBlock queries;
  Expr keyHead;
};

void emitSoftmax(Emitter &e, const Operands &operands, const QueryItem &item);
void emitArgmax(Emitter &e, const Operands &operands, const QueryItem &item);

/// Backward's first sweep, for argmax. It also fills any `spans`.
void emitStatistics(Emitter &e, const Operands &operands, const QueryItem &item,
                    BackwardRule &rule, const std::optional<Spans> &spans);

/// Backward's second sweep, where the first does not give dq.
void emitQueryGradient(Emitter &e, const Operands &operands,
                       const QueryItem &item, BackwardRule &rule,
                       const Tokens &dq);

/// The shapes of a sweep by keys. Its scores are transposed: keys by queries.
struct KeySweepShape {
  KeySweepShape(OnlineOpInterface op, const Schedule &schedule,
                bool givesQueries);

  tile::RegsType pairs, keyGradient, valueGradient, queryGradient;
  /// The width to which a row of `pairs` is summed.
  int64_t partials;
};

/// What one kernel of that sweep gives; the others are null. `dqSums` is
/// `[B,H,tiles,elements]`, for tile.accumulate.
struct KeySweepResults {
  Tokens dk, dv;
  Value dqSums;
};

void emitKeySweep(Emitter &e, const Operands &operands,
                  const Schedule &schedule, const KeySweepShape &shape,
                  BackwardRule &rule, QueryWalk walk,
                  const KeySweepResults &results);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_PROGRAMS_H
