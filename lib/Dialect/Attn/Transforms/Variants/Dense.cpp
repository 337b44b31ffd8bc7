//===- Dense.cpp - attn.dense and attn.varlen as attn.online --------------===//

#include "Noise.h"
#include "Positions.h"
#include "Variants.h"

#include "attn/Support/Generic.h"

namespace mlir::attn {

/// A region's reads are clamped, which broadcasts an axis of size 1.
static Expr readPerPair(Emitter &e, Value values, const Pair &p) {
  return e.read(values, {p.batch, p.head, p.query, p.key});
}

static void addDropout(OnlineBuilder &online, const Noise &noise, Expr share) {
  Emitter &e = share.getEmitter();
  Expr threshold = clamp(share * 0x1p32, 0, 0x1p32).to(e.getI64Type()).toI32();
  Expr kept = select(share < 1, 1 / (1 - share), 0);
  online.weigh([=](const Pair &p) {
    return select(isBelow(noise.bits(p), threshold), 0, kept);
  });
}

/// Query i of a batch stands at key i + shift.
template <typename Op>
static std::function<Expr(Expr)> getShifts(Emitter &e, Op op) {
  if constexpr (kIsPacked<Op>)
    if (op.getAlign() == Alignment::BottomRight) {
      // Counted here, so that the regions capture numbers and not q and k.
      std::array tokens{e.dim(op.getQuery(), kToken).toI32(),
                        e.dim(op.getKey(), kToken).toI32()};
      return [tokens, offsets = op.getOffsets()](Expr b) {
        Expr keys = getSequenceLength(offsets[kKeys], tokens[kKeys], b);
        return keys - getSequenceLength(offsets[kQueries], tokens[kQueries], b);
      };
    }
  return [shift = getShift(e, op)](Expr) { return shift; };
}

template <typename Op>
static OnlineBuilder describe(Emitter &e, Op op, Value sink) {
  OnlineBuilder online(e, op);
  Exprs sizes = e.dims(op.getQuery());
  Value bias, mask;
  if constexpr (kIsPacked<Op>) {
    online.pack(op.getOffsets());
    sizes[kBatch] = max(e.dim(op.getOffsets().front(), 0) - 1, 1);
  } else {
    bias = op.getBias();
    mask = op.getMask();
  }
  std::function<Expr(Expr)> shifts = getShifts(e, op);
  online.shiftBy(shifts);

  // No query is further from a key than the longest length.
  auto width = [&](Value bound) {
    return clamp(e(bound), -kMaxLength, kMaxLength).toI32();
  };
  if (op.getCausal())
    online.keysUpTo(e.i32(0));
  if (op.getLeft())
    online.keysFrom(-width(op.getLeft()));
  if (op.getRight())
    online.keysUpTo(width(op.getRight()));
  if (mask)
    online.mask([&e, mask](const Pair &p) { return readPerPair(e, mask, p); });

  if (op.getSoftcap()) {
    Expr cap = e(op.getSoftcap()), inverse = 1 / cap;
    online.score([=](Expr s, const Pair &) { return cap * tanh(s * inverse); });
  }
  if (bias)
    online.score([&e, bias](Expr s, const Pair &p) {
      return s + readPerPair(e, bias, p).toF32();
    });
  if (op.getSlopes())
    addSlopes(online, op.getSlopes(), shifts);
  if (op.getDropout())
    addDropout(online, Noise(e, op.getSeed(), sizes), e(op.getDropout()));
  if (sink)
    addSink(online, sink);
  return online;
}

template <typename Op>
static SmallVector<Value> generalizeBackward(Emitter &e, Op op,
                                             SmallVector<Value> wrt) {
  // A gradient is that of all reads of a tensor, so one in two roles is copied.
  Value sink = op.getSink();
  if (sink && sink == op.getSlopes())
    sink = tabulate(e, emptyLike(e, sink), [&](ArrayRef<Expr> at) {
      return e.read(op.getSink(), at);
    });
  if (op.getSlopesGrad())
    wrt.push_back(op.getSlopes());
  if (op.getSinkGrad())
    wrt.push_back(sink);
  return describe(e, op, sink).buildBackward(op, wrt);
}

SmallVector<Value> generalize(Emitter &e, DenseOp op) {
  return describe(e, op, op.getSink()).build(op.getOutputs());
}

SmallVector<Value> generalize(Emitter &e, DenseBackwardOp op) {
  return generalizeBackward(
      e, op, SmallVector<Value>(op.getBiasGrad() ? 1 : 0, op.getBias()));
}

SmallVector<Value> generalize(Emitter &e, VarlenOp op) {
  return describe(e, op, op.getSink()).build(op.getOutputs());
}

SmallVector<Value> generalize(Emitter &e, VarlenBackwardOp op) {
  return generalizeBackward(e, op, {});
}

} // namespace mlir::attn
