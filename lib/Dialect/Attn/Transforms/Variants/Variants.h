//===- Variants.h - The definition of each variant --------------*- C++ -*-===//
//
// Each function builds, before `op`, the values that replace its results.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_VARIANTS_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_VARIANTS_H

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Support/Expr.h"

namespace mlir::attn {

SmallVector<Value> generalize(Emitter &e, DecodeOp op);
SmallVector<Value> generalize(Emitter &e, DeformableOp op);
SmallVector<Value> generalize(Emitter &e, DeformableBackwardOp op);
SmallVector<Value> generalize(Emitter &e, DeformablePointsOp op);
SmallVector<Value> generalize(Emitter &e, DeformablePointsBackwardOp op);
SmallVector<Value> generalize(Emitter &e, DenseOp op);
SmallVector<Value> generalize(Emitter &e, DenseBackwardOp op);
SmallVector<Value> generalize(Emitter &e, GumbelOp op);
SmallVector<Value> generalize(Emitter &e, GumbelBackwardOp op);
SmallVector<Value> generalize(Emitter &e, GumbelNoiseOp op);
SmallVector<Value> generalize(Emitter &e, MergeOp op);
SmallVector<Value> generalize(Emitter &e, MergeBackwardOp op);
SmallVector<Value> generalize(Emitter &e, NeighborhoodOp op);
SmallVector<Value> generalize(Emitter &e, NeighborhoodBackwardOp op);
SmallVector<Value> generalize(Emitter &e, SkipListOp op);
SmallVector<Value> generalize(Emitter &e, SkipListBackwardOp op);
SmallVector<Value> generalize(Emitter &e, VarlenOp op);
SmallVector<Value> generalize(Emitter &e, VarlenBackwardOp op);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_VARIANTS_VARIANTS_H
