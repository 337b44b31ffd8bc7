//===- Decode.cpp - attn.decode as attn.online ----------------------------===//

#include "Positions.h"
#include "Variants.h"

#include "mlir/Dialect/Math/IR/Math.h"

namespace mlir::attn {
namespace {

/// A float type with no infinity.
struct SmallFloat {
  /// The bits and the value of the one nearest to `x`, which is not negative.
  std::pair<Expr, Expr> round(Expr x) const {
    Emitter &e = x.getEmitter();
    x = min(x, largest);
    Expr exponent = max(x.as(e.getI32Type()) >> 23, 127 + lowestExponent);
    Expr unit = ((exponent - mantissaBits) << 23).as(e.getF32Type());
    Expr units = e(math::RoundEvenOp::create(e, x / unit));
    return {((exponent - (127 + lowestExponent)) << mantissaBits) +
                units.toI32(),
            units * unit};
  }

  int64_t mantissaBits, lowestExponent;
  double largest;
};

constexpr SmallFloat kE4M3{3, -6, 448}, kE2M1{1, 0, 6};

} // namespace

/// Eight bytes of codes, and their scale.
static Exprs toNvfp4(ArrayRef<Expr> block, Expr global) {
  Type i8 = global.getEmitter().getI8Type();
  Expr largest = abs(block.front());
  for (Expr x : block.drop_front())
    largest = max(largest, abs(x));
  auto [bits, scale] = kE4M3.round(largest / (kE2M1.largest * global));
  auto codeOf = [&, scale = scale](Expr x) {
    Expr sign = x.as(x.getEmitter().getI32Type()) >> 31 << 3;
    return select(scale == 0, 0,
                  kE2M1.round(abs(x) / (global * scale)).first || sign);
  };
  Exprs bytes;
  for (size_t n = 0; n < block.size(); n += 2)
    bytes.push_back((codeOf(block[n]) || codeOf(block[n + 1]) << 4).to(i8));
  bytes.push_back(bits.to(i8));
  return bytes;
}

SmallVector<Value> generalize(Emitter &e, DecodeOp op) {
  OnlineBuilder online(e, op);
  online.split(op.getSplits() ? e(op.getSplits()) : e.index(0));
  Value lengths = op.getLengths(), pages = op.getPages();
  Expr pageSize = e.dim(op.getKey(), kToken);
  Expr capacity = pages ? e.dim(pages, 1) * pageSize : pageSize;
  auto lengthOf = [=, &e, most = capacity.toI32()](Expr b) {
    return lengths ? clamp(e.read(lengths, b), 0, most) : most;
  };

  Expr newTokens = e.dim(op.getQuery(), kToken).toI32();
  online.shiftBy([=](Expr b) { return lengthOf(b) - newTokens; });
  online.keysUpTo(e.i32(0));
  online.locate({capacity, pages != nullptr, op.getTransposedV()},
                [=, &e, page = Divisor(pageSize)](Expr b, Expr j) {
                  if (!pages)
                    return KeyRun{b, j, lengthOf(b) - j};
                  auto [number, row] = page.divide(j);
                  return KeyRun{e.read(pages, {b, number}), row,
                                lengthOf(b) - j};
                });
  if (op.getSink())
    addSink(online, op.getSink());
  if (Value global = op.getNvfp4())
    online.finish(16, {8, 1}, [&e, global](ArrayRef<Expr> block) {
      return toNvfp4(block, e.scalar(global));
    });
  return online.build(op.getOutputs());
}

} // namespace mlir::attn
