//===- Sweeps.cpp - The maths of attention over listed keys ---------------===//

#include "attn/Dialect/Attn/Transforms/Indexed/Worker.h"
#include "attn/Dialect/Attn/Transforms/OnlineSemantics.h"
#include "attn/Support/Divisor.h"
#include "attn/Support/Generic.h"

#include "mlir/IR/TypeUtilities.h"

#include <cfloat>
#include <cmath>

namespace mlir::attn {

using Layout = Worker::Layout;

/// The blanks' gradients are summed over so many queries, then in so many ways
/// over those sums, and then over the ways.
static constexpr int64_t kBlankQueries = 32, kBlankWays = 64;

/// Scores stay in natural units: a bias may be too large to multiply by log2 e.
static Expr weigh(Expr score, Expr shift) {
  return fastExp2((score - shift) * M_LOG2E);
}

namespace {

/// What forward and the sweep by queries share.
class Scores {
public:
  template <typename Op>
  Scores(Emitter &e, Op op, Crew &crew)
      : queries(crew.makeFetchable(op.getQuery())),
        keys(crew.makeFetchable(op.getKey())),
        values(crew.makeFetchable(op.getValue())), scale(getScale(e, op)),
        group(getGroupSize(e, op.getQuery(), keys).toI32()),
        numKeys(e.dim(keys, kToken).toI32()),
        numSlots(e.dim(op.getMembers(), kListSlot).toI32()), bias(op.getBias()),
        mask(op.getMask()) {}

  struct Step {
    Worker::Others k, v;
    /// For each pair; minus infinity if it is hidden.
    Exprs scores;
  };

  Step of(Worker &w, ArrayRef<Expr> own, const Exprs &members,
          ArrayRef<Expr> slots) const {
    Expr keyHead = w.head / group;
    Worker::Others k = w.fetch({keys, keyHead, members});
    Worker::Others v = w.fetch({values, keyHead, members});

    SmallVector<Exprs, 2> biases, masks;
    Expr maskHead =
        mask ? min(w.head, w.e.dim(mask, kHead).toI32() - 1) : Expr();
    for (auto [row, slot] : llvm::zip_equal(w.rows, slots)) {
      if (bias)
        biases.push_back(w.read(bias, {w.batch, w.head, row, slot}, w.width));
      if (mask)
        masks.push_back(w.read(mask, {w.batch, maskHead, row, slot}, w.width));
    }

    Exprs scores = w.multiply(own, k);
    for (auto [pair, score] : llvm::enumerate(scores)) {
      size_t row = pair / w.width, n = pair % w.width;
      Expr visible = isBelow(members[n], numKeys) &&
                     (mask ? masks[row][n] : slots[row] < numSlots);
      Expr scaled =
          bias ? fma(score, scale, biases[row][n].toF32()) : score * scale;
      score = select(visible, scaled, -INFINITY);
    }
    return {k, v, scores};
  }

  /// As an fma, it is rounded here, and not fused into a later difference.
  Expr ofBlank(Expr product) const { return fma(product, scale, 0); }

  Value queries, keys, values;
  /// `group` is the number of heads that share a key head.
  Expr scale, group;

private:
  Expr numKeys, numSlots;
  Value bias, mask;
};

} // namespace

void sweep(Emitter &e, IndexedNeighborhoodOp op, Crew &crew) {
  Scores scores(e, op, crew);
  crew.forEachQuery(op.getQuery(), [&](Worker &w) {
    auto larger = [](Expr a, Expr b) { return max(a, b); };
    auto plus = [](Expr a, Expr b) { return a + b; };
    Exprs queries = w.load(scores.queries), out = w.zeros(op.getOut());
    Exprs maxima(w.rows.size(), e.f32(-FLT_MAX)), sums(w.rows.size(), e.f32(0));

    auto step = [&](const Exprs &keys, const Exprs &slots) {
      auto [k, v, weights] = scores.of(w, queries, keys, slots);
      Exprs decays;
      for (size_t row : llvm::seq(w.rows.size())) {
        auto own = MutableArrayRef(weights).slice(row * w.width, w.width);
        Expr top = maxima[row];
        for (Expr score : own)
          top = max(top, score);
        top = w.share(top, larger);
        Expr decay = decays.emplace_back(weigh(maxima[row], top));
        maxima[row] = top;
        sums[row] = sums[row] * decay;
        for (Expr &weight : own) {
          weight = weigh(weight, top);
          sums[row] = sums[row] + weight;
        }
      }
      out = w.accumulate(w.scale(out, decays), weights, v);
    };
    w.walkMembers(op.getMembers(), {&maxima, &sums, &out}, step);

    // The blank comes last, so that nothing waits for q before the first step.
    Exprs blanks, factors, blankFactors;
    if (op.getBlankK())
      blanks = w.dot(queries, w.loadBlank(op.getBlankK()));
    for (size_t row : llvm::seq(w.rows.size())) {
      Expr top = maxima[row], sum = w.share(sums[row], plus);
      Expr decay = e.f32(1), weight = e.f32(0);
      if (!blanks.empty()) {
        Expr score = scores.ofBlank(blanks[row]);
        top = max(top, score);
        decay = weigh(maxima[row], top);
        weight = weigh(score, top);
        sum = fma(sum, decay, weight);
      }
      Expr inverse = select(sum == 0, 0, 1 / sum);
      factors.push_back(decay * inverse);
      blankFactors.push_back(weight * inverse);
      if (op.getLse())
        w.write(top + log(sum), op.getLse(), {w.batch, w.head, w.rows[row]});
    }
    out = w.scale(out, factors);
    if (!blanks.empty())
      out = w.add(out, w.scale(w.loadBlank(op.getBlankV()), blankFactors));
    w.store(out, op.getOut());
  });
}

namespace {

/// The sweep by queries leaves two numbers for each slot: its weight, and the
/// gradient of its score. The other gradients are sums of rows of dout and q
/// with those weights, so nothing is computed twice, and nothing is atomic.
class Backward {
public:
  Backward(Emitter &e, IndexedNeighborhoodBackwardOp op, Crew &crew)
      : e(e), op(op), crew(crew), scores(e, op, crew), queries(scores.queries),
        dout(crew.makeFetchable(op.getOutGrad())) {
    auto next = op.getOutputs().begin() + 3;
    auto take = [&](bool wanted) { return wanted ? *next++ : Value(); };
    dbias = take(op.getBiasGrad());
    dblankKey = take(op.getBlankKGrad());
    dblankValue = take(op.getBlankVGrad());

    Exprs sizes = e.dims(queries);
    Expr steps = ceilDiv(e.dim(op.getMembers(), kListSlot), crew.getWidth());
    sizes[kSlot] = steps * 2 * crew.getWidth();
    pairs = allocate(e, Storage::Buffer, sizes, getElementTypeOrSelf(queries));
    sizes[kSlot] = e.index(2);
    if (dblankKey || dblankValue)
      blankPairs = allocate(e, Storage::Buffer, sizes, e.getF32Type());
  }

  void sweepQueries() {
    Value out = crew.makeFetchable(op.getSaved()[0]);
    crew.forEachQuery(queries, [&](Worker &w) {
      Exprs q = w.load(queries), gradient = w.load(dout);
      // dot(dout, out) is the mean of dot(dout, v) under the row's weights.
      Exprs means = w.dot(gradient, w.load(out)), shifts;
      for (auto [row, mean] : llvm::zip_equal(w.rows, means)) {
        Exprs at = {w.batch, w.head, row};
        Expr lse = w.read(op.getSaved()[1], at, 1)[0];
        shifts.push_back(select(lse == -INFINITY, INFINITY, lse));
        if (op.getLseGrad())
          mean = mean - w.read(op.getLseGrad(), at, 1)[0];
      }
      Exprs dq = op.getBlankK() ? visitBlank(w, q, gradient, means, shifts)
                                : w.zeros(queries);

      auto step = [&](const Exprs &keys, const Exprs &slots) {
        auto [k, v, own] = scores.of(w, q, keys, slots);
        Exprs dscores = w.multiply(gradient, v), both;
        for (auto [pair, dscore] : llvm::enumerate(dscores)) {
          Expr weight = weigh(own[pair], shifts[pair / w.width]);
          dscore = weight * (dscore - means[pair / w.width]);
          both.append({weight, dscore});
        }
        dq = w.accumulate(dq, dscores, k);
        for (auto [n, row] : llvm::enumerate(w.rows)) {
          w.write(ArrayRef(both).slice(2 * n * w.width, 2 * w.width), pairs,
                  {w.batch, w.head, row, 2 * slots[n]}, Layout::Packed);
          if (dbias)
            w.write(ArrayRef(dscores).slice(n * w.width, w.width), dbias,
                    {w.batch, w.head, row, slots[n]});
        }
      };
      w.walkMembers(op.getMembers(), &dq, step);
      w.store(scaled(w, dq), op.getOutputs()[0]);
    });
  }

  void sweepKeys(const Reverse &reverse) {
    crew.forEachKey(scores.keys, [&](Worker &w) {
      Exprs dk = w.zeros(queries), dv = w.zeros(dout);
      w.repeat(scores.group, {&dk, &dv}, [&](Expr n) {
        Expr head = w.head * scores.group + n;
        w.walkEntries(reverse, {&dk, &dv},
                      [&](const Exprs &others, const Exprs &slots) {
                        addPairs(w, pairs, head, others, slots, dk, dv);
                      });
      });
      w.store(scaled(w, dk), op.getOutputs()[1]);
      w.store(dv, op.getOutputs()[2]);
    });
  }

  /// As a key that every query names, in pieces.
  void sweepBlank() {
    if (!blankPairs)
      return;
    auto allocatePieces = [&](Value tokens) {
      Exprs sizes = e.dims(tokens);
      sizes[kToken] = ceilDiv(sizes[kToken], kBlankQueries);
      return allocate(e, Storage::Buffer, sizes, e.getF32Type());
    };
    Value keyPieces = allocatePieces(queries),
          valuePieces = allocatePieces(dout);
    crew.forEachRow(keyPieces, [&](Worker &w) {
      Exprs dk = w.zeros(queries), dv = w.zeros(dout);
      w.repeat(e.i32(kBlankQueries / w.width), {&dk, &dv}, [&](Expr step) {
        Exprs others = llvm::map_to_vector(llvm::seq(w.width), [&](int64_t n) {
          return w.rows[0] * kBlankQueries + step * w.width + n;
        });
        addPairs(w, blankPairs, w.head, others, Exprs(w.width, e.i32(0)), dk,
                 dv);
      });
      w.store(scaled(w, dk), keyPieces);
      w.store(dv, valuePieces);
    });
    if (dblankKey)
      addPieces(keyPieces, dblankKey);
    if (dblankValue)
      addPieces(valuePieces, dblankValue);
  }

private:
  /// Returns the blank's term of dq.
  Exprs visitBlank(Worker &w, ArrayRef<Expr> q, ArrayRef<Expr> gradient,
                   ArrayRef<Expr> means, ArrayRef<Expr> shifts) {
    Exprs key = w.loadBlank(op.getBlankK());
    Exprs products = w.dot(q, key);
    Exprs dscores = w.dot(gradient, w.loadBlank(op.getBlankV()));
    for (auto [n, dscore] : llvm::enumerate(dscores)) {
      Expr weight = weigh(scores.ofBlank(products[n]), shifts[n]);
      dscore = weight * (dscore - means[n]);
      if (blankPairs)
        w.write({weight, dscore}, blankPairs,
                {w.batch, w.head, w.rows[n], e.i32(0)}, Layout::Packed);
    }
    return w.scale(key, dscores);
  }

  void addPairs(Worker &w, Value from, Expr head, const Exprs &others,
                ArrayRef<Expr> slots, Exprs &dk, Exprs &dv) {
    auto q = w.fetch({queries, head, others});
    auto gradients = w.fetch({dout, head, others});
    Exprs weights, dscores;
    for (auto [query, slot] : llvm::zip_equal(others, slots)) {
      Exprs pair =
          w.read(from, {w.batch, head, query, 2 * slot}, 2, Layout::Packed);
      weights.push_back(pair[0]);
      dscores.push_back(pair[1]);
    }
    dk = w.accumulate(dk, dscores, q);
    dv = w.accumulate(dv, weights, gradients);
  }

  Exprs scaled(Worker &w, const Exprs &own) const {
    return w.scale(own, Exprs(w.rows.size(), scores.scale));
  }

  /// Sums `[B,H,pieces,C]` to `[H,C]`.
  void addPieces(Value pieces, Value gradient) {
    Exprs sizes = e.dims(pieces);
    Expr count = sizes[kBatch] * sizes[kToken];
    Divisor perBatch(sizes[kToken]);
    Value ways = allocate(e, Storage::Buffer,
                          {sizes[kHead], e.index(kBlankWays), sizes[kChannel]},
                          e.getF32Type());
    tabulate(e, ways, [&](ArrayRef<Expr> at) {
      return sumOver(ceilDiv(count - at[1], kBlankWays), [&](Expr n) {
        auto [batch, piece] = perBatch.divide((n * kBlankWays + at[1]).toI32());
        return e.read(pieces, {batch, at[0], piece, at[2]});
      });
    });
    tabulate(e, gradient, [&](ArrayRef<Expr> at) {
      return sumOver(e.index(kBlankWays), [&](Expr way) {
        return e.read(ways, {at[0], way, at[1]});
      });
    });
  }

  Emitter &e;
  IndexedNeighborhoodBackwardOp op;
  Crew &crew;
  Scores scores;
  Value queries, dout;
  /// Null where they are not wanted.
  Value dbias, dblankKey, dblankValue;
  /// `[B,H,Lq,2*slots]`
  Value pairs, blankPairs;
};

} // namespace

void sweep(Emitter &e, IndexedNeighborhoodBackwardOp op, Crew &crew) {
  Reverse reverse;
  if (op.getReverse().empty()) {
    reverse =
        Reverse::allocateFor(e, op.getMembers(), e.dim(op.getKey(), kToken));
    reverse.build(e, op.getMembers());
  } else {
    reverse = {op.getReverse()[0], op.getReverse()[1]};
  }
  Backward backward(e, op, crew);
  backward.sweepQueries();
  backward.sweepKeys(reverse);
  backward.sweepBlank();
}

} // namespace mlir::attn
