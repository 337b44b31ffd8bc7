//===- Layout.h - What the axes of a tensor stand for -----------*- C++ -*-===//
//
// A front end may transpose, reshape and broadcast between any two steps of
// attention. Following what each axis means, from the last product backward,
// makes all of those spellings one.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_LAYOUT_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_LAYOUT_H

#include "mlir/Dialect/Linalg/IR/Linalg.h"

namespace mlir::attn::raising {

/// A unit axis has the static size 1.
enum class Role : uint8_t { Unit, Batch, Query, Key, Channel };

struct Meaning {
  Role role = Role::Unit;
  /// Among the batch axes, from the outermost.
  unsigned place = 0;

  bool operator==(const Meaning &other) const {
    return role == other.role && place == other.place;
  }
};

using Meanings = SmallVector<Meaning, 4>;

/// How batches and heads are spread over axes: as over these of `tensor`. A
/// reshape changes that, but not their row-major order.
struct Batch {
  Value tensor;
  SmallVector<unsigned, 2> axes;

  int64_t getStaticSize(unsigned place) const;
  bool operator==(const Batch &other) const;
};

/// A tensor of the chain. It is broadcast along what it has no axis for.
struct Placed {
  Value tensor;
  Meanings axes;
  Batch batch;

  std::optional<unsigned> find(Meaning meaning) const;
  bool has(Role role) const { return count(role) > 0; }
  size_t count(Role role) const;
  bool hasWholeBatch() const { return count(Role::Batch) == batch.axes.size(); }

  bool operator==(const Placed &other) const {
    return tensor == other.tensor && axes == other.axes && batch == other.batch;
  }
};

/// The linalg op on tensors that gives `tensor`, if it indexes every axis by a
/// loop of its own or by 0, and its body is straight-line code with no effects.
linalg::LinalgOp getPlainProducer(Value tensor);

/// What the loops of that op mean. Those that `result` lacks are left as units.
Meanings getLoops(linalg::LinalgOp op, const Placed &result);

/// The reduction loops of `op` that may take more than one step.
SmallVector<unsigned> getReductions(linalg::LinalgOp op);

Placed placeOperand(OpOperand &operand, ArrayRef<Meaning> loops,
                    const Batch &batch);

/// The source of the reshape or cast that gives `result`, if there is one and
/// it joins or splits only batch axes and units.
std::optional<Placed> placeBeforeReshape(const Placed &result);

/// `placed`, and then each tensor that it is merely a rearrangement of.
SmallVector<Placed> getSources(const Placed &placed);

} // namespace mlir::attn::raising

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_RAISE_LAYOUT_H
