//===- Indexed.cpp - Attention over listed keys as loops ------------------===//

#include "Plain.h"
#include "attn/Dialect/Attn/Transforms/Indexed/Worker.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn {
namespace {

/// Owns a whole row, and meets one other at a time. A row is a scratch buffer
/// and its length, since that may be dynamic.
class LoopWorker : public Worker {
public:
  explicit LoopWorker(ArrayRef<Expr> at)
      : Worker(at[0].toI32(), at[1].toI32(), {at[2].toI32()}, /*width=*/1) {}

  Exprs zeros(Value like) override {
    return makeRow(e.dim(like, kChannel), [&](Expr) { return e.f32(0); });
  }

  Exprs load(Value tokens) override {
    return makeRow(e.dim(tokens, kChannel), [&](Expr c) {
      return e.read(tokens, {batch, head, rows[0], c});
    });
  }

  Exprs loadBlank(Value blank) override {
    return makeRow(e.dim(blank, 1),
                   [&](Expr c) { return e.read(blank, {head, c}); });
  }

  void store(ArrayRef<Expr> own, Value tokens) override {
    e.loop(0, own[kLength], [&](Expr c) {
      e.write(e.read(own[kBuffer], c), tokens, {batch, head, rows[0], c});
    });
  }

  Exprs dot(ArrayRef<Expr> a, ArrayRef<Expr> b) override {
    return dot(a, a[kLength], [&](Expr c) { return e.read(b[kBuffer], c); });
  }

  Exprs scale(Exprs own, ArrayRef<Expr> factors) override {
    update(own, own[kLength], [&](Expr, Expr x) { return x * factors[0]; });
    return own;
  }

  Exprs add(Exprs own, ArrayRef<Expr> terms) override {
    update(own, own[kLength],
           [&](Expr c, Expr x) { return x + e.read(terms[kBuffer], c); });
    return own;
  }

  Exprs multiply(ArrayRef<Expr> own, const Others &others) override {
    return dot(own, lengthOf(others),
               [&](Expr c) { return channelOf(others, c); });
  }

  Exprs accumulate(Exprs sums, ArrayRef<Expr> weights,
                   const Others &others) override {
    update(sums, lengthOf(others), [&](Expr c, Expr sum) {
      return fma(weights[0].toF32(), channelOf(others, c), sum);
    });
    return sums;
  }

private:
  static constexpr size_t kBuffer = 0, kLength = 1;

  Exprs makeRow(Expr length, function_ref<Expr(Expr)> channel) {
    Expr buffer = e(memref::AllocaOp::create(
        e, MemRefType::get(kMaxHeadSize, e.getF32Type())));
    e.loop(0, length, [&](Expr c) { e.write(channel(c), buffer, c); });
    return {buffer, length};
  }

  void update(ArrayRef<Expr> own, Expr length,
              function_ref<Expr(Expr, Expr)> next) {
    e.loop(0, length, [&](Expr c) {
      e.write(next(c, e.read(own[kBuffer], c)), own[kBuffer], c);
    });
  }

  Exprs dot(ArrayRef<Expr> own, Expr length, function_ref<Expr(Expr)> other) {
    return e.loop(0, length, e.f32(0), [&](Expr c, ArrayRef<Expr> sum) {
      return Exprs{fma(e.read(own[kBuffer], c), other(c), sum[0])};
    });
  }

  /// A row that is out of range has no channels.
  Expr lengthOf(const Others &others) {
    return select(isBelow(others.rows[0], e.dim(others.tokens, kToken).toI32()),
                  e.dim(others.tokens, kChannel), 0);
  }

  Expr channelOf(const Others &others, Expr c) {
    return e.read(others.tokens, {batch, others.head, others.rows[0], c})
        .toF32();
  }
};

struct LoopCrew : Crew {
  explicit LoopCrew(Operation *op) : e(op) {}

  int64_t getWidth() const override { return 1; }

  void forEachRow(Value like, Body body) override {
    Exprs sizes = e.dims(like);
    e.parallel(ArrayRef(sizes).drop_back(), [&](ArrayRef<Expr> at) {
      LoopWorker worker(at);
      body(worker);
    });
  }

  Emitter e;
};

} // namespace

LogicalResult decompose(IndexedNeighborhoodOp op) {
  LoopCrew crew(op);
  sweep(crew.e, op, crew);
  return success();
}

LogicalResult decompose(IndexedNeighborhoodBackwardOp op) {
  LoopCrew crew(op);
  sweep(crew.e, op, crew);
  return success();
}

LogicalResult decompose(PlanMembersOp op) {
  Emitter e(op);
  ValueRange outputs = op.getOutputs();
  tabulate(e, outputs[0], [&](ArrayRef<Expr> at) {
    Expr key = e.read(op.getMembers(), at);
    return select(isBelow(key, kMaxLength), key, -1);
  });
  Plan{outputs[1], outputs[2]}.build(e, outputs[0]);
  return success();
}

LogicalResult decompose(ReverseMembersOp op) {
  Emitter e(op);
  Reverse{op.getOutputs()[0], op.getOutputs()[1]}.build(e, op.getMembers());
  return success();
}

} // namespace mlir::attn
