//===- Rules.h - The backward rule of each reducer --------------*- C++ -*-===//
//
// With z the score, w the weight region's factor and dp = dot(dout_i, v_j),
// both reducers come to
//
//   P  = exp((z - shift_i) / tau)
//   dz = P * (w * dp - delta_i) / tau
//
// and reverse mode takes dz through the regions. They differ in the statistics
// of a query, and in the factor on dout_i in dv_j:
//
//            shift                     delta                  factor
//   softmax  lse, with tau = 1         dot(dout, out) - dlse  P * w
//   argmax   tau * ln sum exp(z / tau) sum P * dp             1 if j won, or 0
//
// Those of argmax take a sweep of their own.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_RULES_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_RULES_H

#include "attn/Dialect/Attn/Transforms/Backward/Reads.h"
#include "attn/Dialect/Attn/Transforms/Blocks.h"

namespace mlir::attn {

/// Under argmax, keys this many temperatures below the best may be left out.
/// Even 2^29 of them weigh less than the rounding of the best one's weight.
inline constexpr double kNegligible = 40;

/// The statistics of a query, each held as an f32. Only argmax has a winner.
enum QueryStatistic : uint8_t { kShift, kDelta, kWinner };

/// These lack the factor 1 / tau.
struct PairGradient {
  /// The pair's part in dv.
  Expr weight;
  /// The adjoint of the scaled product.
  Expr product;
  /// That of each of the pair's reads.
  Exprs reads;
};

struct RuleOptions {
  /// The statistics of each of these lie together; by default, of each query.
  const Blocks *blocks = nullptr;
  EarlySums early = {};
  /// Whether exponentials are the hardware's approximation.
  bool approximate = false;
  /// Whether a shift counts powers of two. Such a one is not for
  /// `differentiate`.
  bool binaryShift = false;
};

class BackwardRule {
public:
  /// On the host. It computes the statistics that take no sweep.
  BackwardRule(Emitter &e, OnlineBackwardOp op, ArrayRef<Read> found,
               RuleOptions given);

  /// The gradient of out itself, before any `output` region.
  Value getOutGrad() const { return outGrad; }

  /// f32 `[B,H,blocks,statistics,blockQueries]`. Past the last query, as for
  /// one that sees nothing, the shift is infinite.
  Value getStatistics() const { return statistics; }
  Exprs readStatistics(const Pair &pair) const;

  /// For argmax, from the largest score, and sums in units of its weight.
  void writeStatistics(const Pair &pair, Expr largest, Expr sum,
                       Expr sumOfDots) const;

  /// `exp(difference / tau)`
  Expr weightOf(Expr difference) const;

  /// Whether a score this far from the best one may be left out. NaN may not.
  Expr isNegligible(Expr difference) const {
    return difference < tau * -kNegligible;
  }

  /// Of a hidden pair, every adjoint is 0.
  PairGradient differentiate(const Pair &pair, Expr scaledProduct, Expr hidden,
                             Expr dot, ArrayRef<Expr> ofQuery);

  /// On the host, after the first sweep and after the second, taken or not.
  void endSweep(Sweep sweep);

  /// What turns sums of `product` into dq and dk.
  Expr getFactor() const { return factor; }

  ReadSums reads;

private:
  Expr ofRealQuery(Expr statistic, const Exprs &row) const;
  Exprs placeOf(const Pair &pair, int64_t statistic) const;

  Emitter &e;
  OnlineBackwardOp op;
  RuleOptions options;
  int64_t blockQueries, numStatistics;
  bool isRegular;
  Expr tau, inverseTau, exponentScale, factor;
  Value outGrad, dots, statistics;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_BACKWARD_RULES_H
