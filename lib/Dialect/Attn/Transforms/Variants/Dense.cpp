//===- Dense.cpp - attn.dense as attn.online ------------------------------===//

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

template <typename Op>
static OnlineBuilder describe(Emitter &e, Op op, Value sink) {
  OnlineBuilder online(e, op);
  Expr shift = getShift(e, op);

  // No query is further from a key than the longest length.
  auto width = [&](Value bound) {
    return clamp(e(bound), -kMaxLength, kMaxLength).toI32();
  };
  if (op.getCausal())
    online.keysUpTo(shift);
  if (op.getLeft())
    online.keysFrom(shift - width(op.getLeft()));
  if (op.getRight())
    online.keysUpTo(shift + width(op.getRight()));
  if (Value mask = op.getMask())
    online.mask([&e, mask](const Pair &p) { return readPerPair(e, mask, p); });

  if (op.getSoftcap()) {
    Expr cap = e(op.getSoftcap()), inverse = 1 / cap;
    online.score([=](Expr s, const Pair &) { return cap * tanh(s * inverse); });
  }
  if (Value bias = op.getBias())
    online.score([&e, bias](Expr s, const Pair &p) {
      return s + readPerPair(e, bias, p).toF32();
    });
  if (op.getSlopes())
    addSlopes(online, op.getSlopes(), shift);
  if (op.getDropout())
    addDropout(online, Noise(e, op.getSeed(), op.getQuery()),
               e(op.getDropout()));

  // A sink is a key that every query has seen already, with a value of zero.
  if (sink)
    online.startFrom([&e, sink](Query at) {
      return SoftmaxState{readPerHead(e, sink, at.batch, at.head), e.f32(1)};
    });
  return online;
}

SmallVector<Value> generalize(Emitter &e, DenseOp op) {
  return describe(e, op, op.getSink()).build(op.getOutputs());
}

SmallVector<Value> generalize(Emitter &e, DenseBackwardOp op) {
  // A gradient is that of all reads of a tensor, so one in two roles is copied.
  Value sink = op.getSink();
  if (sink && sink == op.getSlopes())
    sink =
        tabulate(e, allocate(e, Storage::Tensor, e.dims(sink), e.getF32Type()),
                 [&](ArrayRef<Expr> at) { return e.read(op.getSink(), at); });
  SmallVector<Value> wrt;
  if (op.getBiasGrad())
    wrt.push_back(op.getBias());
  if (op.getSlopesGrad())
    wrt.push_back(op.getSlopes());
  if (op.getSinkGrad())
    wrt.push_back(sink);
  return describe(e, op, sink).buildBackward(op, wrt);
}

} // namespace mlir::attn
