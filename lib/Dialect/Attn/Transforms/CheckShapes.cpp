//===- CheckShapes.cpp - Assert shape rules at run time -------------------===//

#include "attn/Dialect/Attn/IR/Members.h"
#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Dialect/Attn/Transforms/Elementwise.h"
#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Dialect/Attn/Transforms/Passes.h"
#include "attn/Dialect/Attn/Transforms/Sample.h"
#include "attn/Support/Expr.h"

#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"
#include "mlir/IR/Matchers.h"
#include "llvm/ADT/TypeSwitch.h"

#include <cmath>

namespace mlir::attn {

#define GEN_PASS_DEF_CHECKSHAPESPASS
#include "attn/Dialect/Attn/Transforms/Passes.h.inc"

static void require(Operation *op, Expr condition, const Twine &rule) {
  cf::AssertOp::create(condition.getEmitter(), condition,
                       (op->getName().getStringRef() + ": " + rule).str());
}

/// An absent f32 passes.
static void requirePositive(Emitter &e, Operation *op, StringRef name,
                            Value number) {
  if (number)
    require(op, e(number) > 0 && e(number) < INFINITY,
            name + " must be positive and finite");
}

static Expr holds(Emitter &e, const ShapeRule &rule) {
  Expr size = e.dim(rule.axis.value, rule.axis.index);
  Expr other =
      rule.other.value ? e.dim(rule.other.value, rule.other.index) : Expr();
  switch (rule.kind) {
  case ShapeRule::Kind::Equal:
    return size == ceilDiv(other, rule.tile) + rule.extra;
  case ShapeRule::Kind::Broadcasts:
    return size == other || size == 1;
  case ShapeRule::Kind::Divides:
    return other / max(size, 1) * size == other;
  case ShapeRule::Kind::Within:
    return size >= rule.low && size <= rule.high;
  }
  llvm_unreachable("unknown kind of rule");
}

/// A tile's rules depend on its origin, which only a run can know.
static void checkOrigin(Emitter &e, OnlineOp op) {
  Origin origin = getOrigin(e, op);
  auto covers = [&](Value array, int64_t axis, Expr first, Expr unit) {
    Expr count = e.dim(op.getQuery(), axis);
    return count == 0 ||
           e.dim(array, axis) > (first + count - 1) / unit - first / unit;
  };
  Expr inRange = e(op.getOrigin().back()) >= 1;
  for (Expr first : {origin.batch, origin.head, origin.query})
    inRange = inRange && first >= 0 && first <= kMaxLength;
  require(op, inRange,
          "origin must hold three positions from 0 "
          "to 2^29, and a positive group size");
  require(op, covers(op.getKey(), kHead, origin.head, origin.group),
          "k must hold the key head of each head of the tile");
  for (Value array : {Value(op.getTable()), op.getVotes()})
    if (array)
      require(op,
              e.dim(array, kBatch) == e.dim(op.getQuery(), kBatch) &&
                  e.dim(array, kHead) == e.dim(op.getQuery(), kHead) &&
                  covers(array, kToken, origin.query,
                         e.index(op.getTileShape().queries)),
              "table and votes must hold the row of each query of the tile");
}

static void checkPoints(Emitter &e, Operation *op, ValueRange points,
                        Value weights) {
  if (points.empty())
    return;
  Expr inRange = e.i1(true), sum = e.index(0);
  for (Expr count : e.all(points)) {
    inRange = inRange && count >= 0 && count <= kMaxLength;
    sum = sum + count;
  }
  require(op, inRange, "points must each be from 0 to 2^29");
  require(op, sum == e.dim(weights, kSample),
          "points must add up to the number of samples");
}

/// `table` is that of attn.nearest4.
template <typename Op>
static void checkCellGrid(Emitter &e, Op op, Value table) {
  Expr height = e(op.getHeight()), width = e(op.getWidth());
  require(op, min(height, width) >= 1 && max(height, width) <= kMaxLength,
          "the grid's height and width must be from 1 to 2^29");
  require(op, e.dim(table, 1) == height * width,
          "the table must have a row for each cell of the grid");
}

template <typename Op>
static void checkTokenGrid(Emitter &e, Op op) {
  if (op.getGrid().empty())
    return;
  // The product saturates, and so cannot wrap around to the length.
  Expr tokens = e.index(1), inRange = e.i1(true);
  for (Expr length : e.all(op.getGrid())) {
    inRange = inRange && length >= 0 && length <= kMaxLength;
    tokens = min(tokens * length, kMaxLength + 1);
  }
  require(op, inRange && tokens == e.dim(op.getQuery(), kToken),
          "the grid must have as many tokens as q");
}

template <typename Op>
static void checkWindow(Emitter &e, Op op) {
  checkTokenGrid(e, op);
  for (auto [axis, kernel] : llvm::enumerate(op.getKernel())) {
    int64_t dilation = onAxis(op.getDilation(), axis);
    require(op, e(op.getGrid()[axis]) >= kernel * dilation,
            "kernel " + Twine(kernel) + " with dilation " + Twine(dilation) +
                " needs " + Twine(kernel * dilation) + " tokens on axis " +
                Twine(axis));
  }
}

static void checkDecode(Emitter &e, DecodeOp op) {
  if (Value splits = op.getSplits())
    require(op, e(splits) >= 1 && e(splits) <= kMaxSplits,
            "splits must be from 1 to " + Twine(kMaxSplits));
  if (Value scale = op.getNvfp4(); scale && scale.getType().isF32())
    requirePositive(e, op, "nvfp4", scale);
  if (!op.getPages())
    return;
  Expr page = e.dim(op.getKey(), kToken);
  require(op, page > 0 && page % kRunKeys == 0,
          "the page size must be a positive multiple of " + Twine(kRunKeys));
  require(op, page * e.dim(op.getPages(), 1) <= kMaxLength,
          "a row of pages must hold at most 2^29 keys");
}

/// Backward numbers the taps of a head in 32 bits.
static void checkTaps(Emitter &e, Operation *op, Value samples, int64_t taps) {
  require(op,
          e.dim(samples, kRow) * e.dim(samples, kSample) * taps <= INT32_MAX,
          "a head must have fewer than 2^31 taps");
}

/// The reverse half of a plan numbers the slots of all lists in 32 bits.
static void checkSlots(Emitter &e, Operation *op, Value members,
                       ValueRange reverse) {
  Expr slots = e.dim(members, kList) * e.dim(members, kListSlot);
  require(op, slots <= INT32_MAX, "Lq * M must be below 2^31");
  if (!reverse.empty())
    require(op, e.dim(reverse.back(), 1) == slots,
            "the last axis of the entries must be Lq * M");
}

/// The rules that `ShapeRules` cannot state.
static void checkScalars(Emitter &e, Operation *any) {
  if (auto online = dyn_cast<OnlineOpInterface>(any))
    checkTokenGrid(e, online);
  TypeSwitch<Operation *>(any)
      .Case<NeighborhoodOp, NeighborhoodBackwardOp>(
          [&](auto op) { checkWindow(e, op); })
      .Case<DenseOp, DenseBackwardOp, VarlenOp, VarlenBackwardOp>([&](auto op) {
        requirePositive(e, op, "softcap", op.getSoftcap());
        if (Value share = op.getDropout())
          require(op, e(share) >= 0 && e(share) <= 1,
                  "dropout must be from 0 to 1");
      })
      .Case<GumbelBackwardOp, OnlineBackwardOp>(
          [&](auto op) { requirePositive(e, op, "tau", op.getTau()); })
      .Case([&](GatherBackwardOp op) {
        checkTaps(e, op, op.getSamples().front(), Gather(op).getNumTaps());
      })
      .Case([&](DeformableOp op) {
        checkPoints(e, op, op.getPoints(), op.getWeights());
      })
      .Case([&](DeformableBackwardOp op) {
        checkPoints(e, op, op.getPoints(), op.getWeights());
        checkTaps(e, op, op.getWeights(), op.getDiscrete() ? 1 : 4);
      })
      .Case(
          [&](Nearest4Op op) { checkCellGrid(e, op, op.getOutputs().front()); })
      .Case(
          [&](DeformablePointsOp op) { checkCellGrid(e, op, op.getNearest()); })
      .Case([&](DeformablePointsBackwardOp op) {
        checkCellGrid(e, op, op.getNearest());
        checkTaps(e, op, op.getLogits(), 4);
      })
      .Case([&](IndexedNeighborhoodBackwardOp op) {
        checkSlots(e, op, op.getMembers(), op.getReverse());
      })
      .Case([&](ReverseMembersOp op) {
        checkSlots(e, op, op.getMembers(), op.getOutputs());
      })
      .Case([&](DecodeOp op) { checkDecode(e, op); })
      .Case([&](OnlineOp op) {
        if (Value keys = op.getKeys())
          require(op, isBelow(e(keys), kMaxLength + 1),
                  "keys must be from 0 to 2^29");
        if (Value splits = op.getSplits())
          require(op, isBelow(e(splits), kMaxSplits + 1),
                  "splits must be from 0 to " + Twine(kMaxSplits));
        if (!op.getOrigin().empty())
          checkOrigin(e, op);
      });
}

/// Upstream's verifier compares static sizes only.
static void checkElementwise(linalg::LinalgOp op) {
  Emitter e(op);
  Exprs loops = getLoopSizes(e, op);
  for (OpOperand &operand : op->getOpOperands())
    for (auto [axis, size] : llvm::enumerate(getIndices(operand, loops)))
      if (Expr agrees = e.dim(operand.get(), axis) == size;
          !matchPattern(agrees, m_One()))
        require(op, agrees,
                "axis " + Twine(axis) + " of operand " +
                    Twine(operand.getOperandNumber()) +
                    " must have the size that the result has there");
}

namespace {

struct CheckShapes : impl::CheckShapesPassBase<CheckShapes> {
  void runOnOperation() override {
    getOperation()->walk([](ShapeRulesOpInterface op) {
      Emitter e(op);
      for (const ShapeRule &rule : op.getShapeRules())
        if (!rule.isStatic())
          require(op, holds(e, rule), rule.text);
      checkScalars(e, op);
    });
    getOperation()->walk([](linalg::LinalgOp op) {
      if (isElementwise(op) && isa<func::FuncOp>(op->getParentOp()))
        checkElementwise(op);
    });
  }
};

} // namespace
} // namespace mlir::attn
