//===- Quads.h - Steps on the tensor cores ----------------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_INDEXEDTONVVM_QUADS_H
#define ATTN_CONVERSION_INDEXEDTONVVM_QUADS_H

#include "Teams.h"

namespace mlir::attn {

/// A warp owns 16 queries or 8 keys. Its teams are the quads of `mma.sync`, and
/// in a step each lane of a quad meets `width` others: a run, or half of one.
/// Products are indifferent to the order of channels and of others, so both are
/// ordered to make a lane's fragment one chunk of a row. Nothing passes through
/// shared memory.
class QuadWorker : public TeamWorker {
public:
  static constexpr int64_t kLanes = 4;

  /// `numRuns` is the group's count in `plan`. A sweep by keys needs neither.
  QuadWorker(const Place &place, Exprs rows, int64_t width, Plan plan = {},
             Expr numRuns = {})
      : TeamWorker(place, std::move(rows), kLanes, width),
        quad(place.lane / kLanes), plan(plan), numRuns(numRuns) {}

  Others fetch(Others others) override;
  Exprs multiply(ArrayRef<Expr> own, const Others &others) override;
  Exprs accumulate(Exprs sums, ArrayRef<Expr> weights,
                   const Others &others) override;

  Expr share(Expr x, function_ref<Expr(Expr, Expr)> combine) override;

  void walkMembers(Value members, State state, Step step) override;
  void walkEntries(const Reverse &reverse, State state, Step step) override;

private:
  /// The A operand of the `n`th product, from a value for each own row and
  /// index of the inner axis.
  SmallVector<Value> leftOperand(ArrayRef<Expr> values, int64_t n,
                                 Type element);

  /// For each word of a row, the B operands whose inner axis is the others.
  SmallVector<SmallVector<Value>, 0> transpose(const Others &others);

  /// As `repeat`, with what `read` gave for each step during the one before.
  void repeatAhead(Expr times, State state, function_ref<Exprs(Expr)> read,
                   function_ref<void(Expr, Exprs)> body);

  Expr quad;
  Plan plan;
  Expr numRuns;
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_INDEXEDTONVVM_QUADS_H
