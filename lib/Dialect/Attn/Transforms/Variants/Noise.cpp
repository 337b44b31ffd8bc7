//===- Noise.cpp - The random generator -----------------------------------===//

#include "Noise.h"

#include "attn/Support/Generic.h"

#include <cmath>

namespace mlir::attn {

using llvm::numbers::ln2;
using llvm::numbers::log2e;

static int64_t word(uint64_t bits) { return static_cast<int64_t>(bits); }

static Expr mix(Expr s) {
  s = s + word(0x9E3779B97F4A7C15);
  s = (s ^ s >> 30) * word(0xBF58476D1CE4E5B9);
  s = (s ^ s >> 27) * word(0x94D049BB133111EB);
  return s ^ s >> 31;
}

Noise::Noise(Emitter &e, Value seed, ArrayRef<Expr> sizes) {
  Type i64 = e.getI64Type();
  Exprs shape{sizes[kBatch], sizes[kHead], e.index(3)};
  keys = tabulate(
      e, allocate(e, Storage::Tensor, shape, e.getI32Type()),
      [&](ArrayRef<Expr> at) {
        Expr s =
            mix(mix(e.scalar(seed)) ^ (at[0].to(i64) << 32 || at[1].to(i64)));
        return select(at[2] == 2, mix(s), select(at[2] == 0, s, s >> 32) || 1);
      });
}

Expr Noise::bits(const Pair &pair) const {
  Emitter &e = pair.key.getEmitter();
  auto key = [&](int64_t n) {
    return e.read(keys, {pair.batch, pair.head, e.index(n)});
  };
  Expr x = key(0) + pair.query * word(0x9E3779BA);
  Expr y = key(1) + pair.key * word(0x6A09E666);
  auto [high, low] = multiplyWide(x, y);
  Expr r = (low ^ key(2)) * word(0x7FEB352D);
  return (r ^ r >> 15 ^ high) * word(0x846CA68B);
}

Expr Noise::roundedBits(const Pair &pair) const {
  return bits(pair).unsignedTo(pair.key.getEmitter().getF32Type());
}

Expr Noise::gumbel(const Pair &pair) const {
  // Strictly between 0 and 1. Small ones give the upper tail.
  Expr v = fma(roundedBits(pair), 0x1p-32 - 0x1p-55, 0x1p-33);
  // For small v, 1 - v rounds and its logarithm has no relative accuracy. Three
  // terms of the series of -log2(1 - v) are then within 8e-6.
  Expr series = v * fma(v, fma(v, log2e / 3, log2e / 2), log2e);
  Expr wait = select(v < 0x1p-5, series, -fastLog2(1 - v));
  return fma(fastLog2(wait), -ln2, -std::log(ln2));
}

// -ln(1 - v) is above v, and so above 2^-32 times the bits. The margin covers
// all rounding. Bits of 0 give infinity or NaN, and either rules out nothing.
Expr Noise::gumbelBound(const Pair &pair, Expr above) const {
  Emitter &e = above.getEmitter();
  return fma(fastLog2(roundedBits(pair)), select(above, e.f32(-ln2), 0),
             select(above, e.f32(32 * ln2 + 1e-3), kLowest));
}

} // namespace mlir::attn
