//===- Attention.h - Verifying an op on q, k and v --------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_ATTENTION_H
#define ATTN_DIALECT_ATTN_IR_ATTENTION_H

#include "Verifiers.h"

namespace mlir::attn {

/// What a reduction over keys gives beside out.
enum class Statistic : uint8_t { Lse, Index };

/// The arrays that all ops on q, k and v have, forward or backward.
class Attention {
public:
  /// `others` name the outputs between out and the statistic.
  template <typename Op>
  static Attention forward(Op op, Statistic kind,
                           ArrayRef<std::string> others = {}) {
    Attention result(op, kind);
    llvm::append_range(result.others, others);
    return result;
  }

  /// `learned` are the inputs that have gradients, after q, k and v.
  template <typename Op>
  static Attention backward(Op op, Statistic kind,
                            ArrayRef<NamedArray> learned = {}) {
    Attention result(op, kind);
    result.saved = op.getSaved();
    result.grads = op.getGrads();
    result.inputs = {result.q, result.k, result.v};
    llvm::append_range(result.inputs, learned);
    return result;
  }

  void allowWideHeads() { widest = kMaxWideHeadSize; }
  /// Out may hold the parts of split keys: it is then f32, and may repeat q's
  /// batch.
  void allowParts() { mayGiveParts = true; }
  /// k and v need not have q's batch.
  void freeKeys() { sharesBatch = false; }
  void replaceOut(ArrayRef<Stored> arrays, int64_t channelsAtOnce) {
    stored.assign(arrays);
    width = channelsAtOnce;
  }

  /// Checks the counts, ranks and types.
  LogicalResult verify() const;

  /// `whole` is false for a tile, whose heads need not be whole groups.
  ShapeRules getShapeRules(bool whole = true) const;

private:
  template <typename Op>
  Attention(Op op, Statistic kind)
      : op(op), kind(kind), q{"q", op.getQuery()}, k{"k", op.getKey()},
        v{"v", op.getValue()}, outputs(op.getOutputs()) {}

  bool isBackward() const { return !inputs.empty(); }
  bool givesParts() const;
  std::string getStatisticName() const;
  LogicalResult verifyCounts() const;
  /// Out and its gradient, and the statistic and its gradient. Some are absent.
  SmallVector<NamedArray, 2> getOuts() const;
  SmallVector<NamedArray, 2> getStatistics() const;

  DestinationStyleOpInterface op;
  Statistic kind;
  NamedArray q, k, v;
  ValueRange outputs, saved, grads;
  SmallVector<std::string, 1> others;
  SmallVector<NamedArray, 0> inputs;
  SmallVector<Stored, 0> stored;
  int64_t widest = kMaxHeadSize, width = 1;
  bool mayGiveParts = false, sharesBatch = true;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_IR_ATTENTION_H
