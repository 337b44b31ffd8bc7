//===- Sample.h - What attn.gather means ------------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_SAMPLE_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_SAMPLE_H

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Support/Expr.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::attn {

/// One row of values or of out. All are i32.
struct RowPlace {
  Expr batch, row, head;
};

struct Tap {
  Expr row, weight;
};

/// What attn.gather and its backward share.
class Gather {
public:
  template <typename Op>
  explicit Gather(Op op)
      : values(op.getValues()), samples(op.getSamples()),
        region(&op.getTaps()) {}

  int64_t getNumTaps() const {
    return region->front().getTerminator()->getNumOperands() / 2;
  }
  /// An i32.
  Expr getNumSamples(Emitter &e) const {
    return e.dim(samples.front(), kSample).toI32();
  }

  /// The region's arguments that are elements of a sample.
  ValueRange getElements() const {
    return region->getArguments().drop_front(4);
  }

  Value values;
  ValueRange samples;
  Region *region;
};

/// Evaluates the region for one sample of a query.
class Sample {
public:
  Sample(const Gather &gather, RowPlace query, Expr sample);

  /// Writes the sample's elements of `gradients`. `dots` are those of dout with
  /// each tap's row; that of a tap which adds nothing may be anything.
  void writeGradients(ArrayRef<Expr> dots, ValueRange gradients) const;

  /// One that adds nothing has row -1 and weight 0.
  SmallVector<Tap> taps;

private:
  /// Calls `visit` with the array and the indices of each of the sample's
  /// elements.
  void forEachElement(ValueRange arrays,
                      function_ref<void(Value, ArrayRef<Expr>)> visit) const;

  const Gather &gather;
  Exprs place;
  IRMapping copies;
};

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_SAMPLE_H
