//===- Plain.h - Attention as loops, without tensor cores -------*- C++ -*-===//
//
// A block of tokens is worked on together. Its tokens, the lanes, are the
// innermost axis of f32 scratch buffers.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_PLAIN_PLAIN_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_PLAIN_PLAIN_H

#include "attn/Dialect/Attn/Transforms/Grid/Box.h"
#include "attn/Support/Generic.h"

namespace mlir::attn {

/// Each writes, before an op on buffers, what replaces it. A block has `lanes`
/// tokens, and meets `others` tokens of the other side at a time.
LogicalResult decompose(OnlineOp op, int64_t lanes, int64_t others);
LogicalResult decompose(OnlineBackwardOp op, int64_t lanes, int64_t others);

LogicalResult decompose(MergeOp op);
LogicalResult decompose(PlanTilesOp op);
LogicalResult decompose(GatherOp op);
LogicalResult decompose(GatherBackwardOp op);
LogicalResult decompose(Nearest4Op op);

LogicalResult decompose(IndexedNeighborhoodOp op);
LogicalResult decompose(IndexedNeighborhoodBackwardOp op);
LogicalResult decompose(PlanMembersOp op);
LogicalResult decompose(ReverseMembersOp op);

/// Scratch buffers whose last axis is the lane.
class Lanes {
public:
  Lanes(Operation *op, int64_t lanes) : e(op), lanes(lanes) {}

protected:
  Value scratch(ArrayRef<int64_t> shape, Type element = {});

  /// Scratch for every channel of `tokens`, by lane.
  Value channelScratch(Value tokens);

  Value leadingRows(Value buffer, Expr count);

  /// `output = body(inputs..., output)` for each lane.
  void perLane(ArrayRef<Value> inputs, Value output,
               function_ref<Expr(ArrayRef<Expr>)> body);

  void fill(Value buffer, double value);

  /// An element of some tokens of the other side, by their row and channel.
  using Others = function_ref<Expr(Expr, Expr)>;
  using OtherRows = std::function<Expr(Expr, Expr)>;

  /// Those from `first` on, or those of `box` if it exists.
  OtherRows readRows(Value tokens, Expr batch, Expr head, Expr first,
                     const Box &box);

  /// `products[row] = sum over channels of own[channel] * others(row, channel)`
  void multiply(Value own, Others others, Value products);

  /// `sums[channel] = decay * sums[channel] + sum over rows of weights[row] *
  /// others(row, channel)`, where `decay` may be null. A block is summed apart,
  /// in `partial`, so that rounding errors grow slowly with length.
  void accumulate(Value weights, Others others, Value partial, Value sums,
                  Value decay = {});

  Emitter e;
  int64_t lanes, widestHead = kMaxHeadSize;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_PLAIN_PLAIN_H
