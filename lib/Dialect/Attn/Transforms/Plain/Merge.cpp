//===- Merge.cpp - A stacked attn.merge as loops --------------------------===//

#include "Plain.h"
#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"

#include <cmath>

namespace mlir::attn {

/// Where that leaves enough threads, each takes this many channels.
static constexpr int64_t kEnoughThreads = 1 << 15, kChannels = 8;

/// A thread takes this many parts at once, or has about this many loads in
/// flight.
static constexpr int64_t kMostParts = 16, kLoads = 32;

namespace {

/// A streaming softmax over the parts' lses, for a few channels of one row.
class Merger {
public:
  Merger(Emitter &e, MergeOp op, ArrayRef<Expr> row, ArrayRef<Expr> channels)
      : e(e), op(op), row(row), channels(channels) {}

  /// The lse, and then each channel. A step takes up to `most` parts.
  Exprs merge(int64_t most) {
    Exprs state(kFirstChannel + channels.size(), e.f32(0));
    state[kLargest] = e.f32(-INFINITY);
    Expr count = e.dim(op.getParts().front(), 0), done = e.index(0);
    // Each loop takes what the one before left, in steps a quarter as long.
    for (int64_t atOnce = most; atOnce > 0;
         atOnce = atOnce == 1 ? 0 : (atOnce + 3) / 4) {
      Expr steps = (count - done) / atOnce;
      state = e.loop(0, steps, state, [&](Expr n, ArrayRef<Expr> soFar) {
        return absorb(soFar, done + n * atOnce, atOnce);
      });
      done = done + steps * atOnce;
    }
    Expr sum = state[kSum], inverse = 1 / sum;
    Exprs merged{state[kLargest] + log(sum)};
    for (Expr total : ArrayRef(state).drop_front(kFirstChannel))
      merged.push_back(select(sum == 0, 0, total * inverse));
    return merged;
  }

private:
  enum State : uint8_t { kLargest, kSum, kFirstChannel };

  static Expr weightOf(Expr difference) {
    return fastExp2(difference * llvm::numbers::log2e);
  }

  Exprs absorb(ArrayRef<Expr> before, Expr first, int64_t parts) {
    Exprs lses;
    Expr largest = before[kLargest];
    for (int64_t n : llvm::seq(parts)) {
      lses.push_back(
          e.read(op.getLses().front(), {first + n, row[0], row[1], row[2]}));
      largest = max(largest, lses.back());
    }
    Expr shift = select(largest == -INFINITY, 0, largest);
    Expr decay = weightOf(before[kLargest] - shift);
    Exprs state =
        llvm::map_to_vector(before, [&](Expr x) { return x * decay; });
    state[kLargest] = largest;
    for (int64_t n : llvm::seq(parts)) {
      Expr weight = weightOf(lses[n] - shift);
      state[kSum] = state[kSum] + weight;
      for (auto [place, channel] : llvm::enumerate(channels)) {
        Expr x = e.read(op.getParts().front(),
                        {first + n, row[0], row[1], row[2], channel});
        // An empty part may hold anything, and 0 * NaN is NaN.
        Expr &total = state[kFirstChannel + place];
        total = fma(weight, select(lses[n] == -INFINITY, 0, x), total);
      }
    }
    return state;
  }

  Emitter &e;
  MergeOp op;
  ArrayRef<Expr> row, channels;
};

} // namespace

static void mergeAll(Emitter &e, MergeOp op, int64_t width, int64_t most) {
  Region &output = op.getOutput();
  Value parts = op.getParts().front();
  SmallVector<int64_t> stores(op.getStores().value_or(width));

  Exprs sizes = e.dims(parts);
  sizes.back() = sizes.back() / width;
  e.parallel(ArrayRef(sizes).drop_front(), [&](ArrayRef<Expr> at) {
    ArrayRef<Expr> row = at.drop_back();
    // An output region takes consecutive channels. Otherwise neighbouring
    // threads do, so that each access is to consecutive addresses.
    auto channelOf = [&](int64_t n, int64_t count) {
      return output.empty() ? at[3] + sizes.back() * n : at[3] * count + n;
    };
    Exprs channels = llvm::map_to_vector(
        llvm::seq(width), [&](int64_t n) { return channelOf(n, width); });
    Exprs values = Merger(e, op, row, channels).merge(most);
    if (op.getLse())
      e.when(at.back() == 0, [&] { e.write(values[0], op.getLse(), row); });
    values.erase(values.begin());
    if (!output.empty()) {
      values.insert(values.begin(), {at[0].toI32(), at[1].toI32(),
                                     at[2].toI32(), (at[3] * width).toI32()});
      values = inlineRegion(e, output, values);
    }
    const Expr *next = values.begin();
    for (auto [count, array] : llvm::zip(stores, op.getOutputs()))
      for (int64_t n : llvm::seq(count))
        e.write(*next++, array, {at[0], at[1], at[2], channelOf(n, count)});
  });
}

LogicalResult decompose(MergeOp op) {
  Emitter e(op);
  if (!op.getOutput().empty()) {
    int64_t width = getOutputWidth(op.getOutput());
    mergeAll(e, op, width, std::clamp<int64_t>(kLoads / width, 1, kMostParts));
    return success();
  }
  Exprs sizes = e.dims(op.getOut());
  // The size must not change the bits, so both ways take the same steps.
  Expr isLarge =
      e.dim(op.getParts().front(), 0) < kMostParts &&
      sizes[kChannel] % kChannels == 0 &&
      sizes[kBatch] * sizes[kHead] * sizes[kToken] * sizes[kChannel] >=
          kEnoughThreads * kChannels;
  e.when(isLarge, [&] { mergeAll(e, op, kChannels, kMostParts / 4); });
  e.when(!isLarge, [&] { mergeAll(e, op, 1, kMostParts); });
  return success();
}

} // namespace mlir::attn
