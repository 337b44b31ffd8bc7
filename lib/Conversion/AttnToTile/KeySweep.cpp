//===- KeySweep.cpp - The tile program of backward that owns keys ---------===//
//
// k and v stay in shared memory while the queries pass. Scores are computed
// transposed, so that the weights and the scores' gradient are the first
// operands of dv and dk as they stand, and those stay in registers to the end.
// dq sums over keys, so for it the scores' gradient goes through shared memory.
//
//===----------------------------------------------------------------------===//

#include "Pairs.h"

namespace mlir::attn {

using tile::RegsType;
using tile::Split;

KeySweepShape::KeySweepShape(OnlineOpInterface op, const Schedule &schedule,
                             bool givesQueries) {
  int64_t side = kGroupSide * schedule.warpgroups;
  auto splitOf = [&](int64_t rows) {
    return rows % side == 0 ? Split::Rows : Split::Columns;
  };
  auto typeOf = [&](int64_t rows, int64_t columns) {
    return RegsType::get(op.getContext(), rows, columns,
                         Float32Type::get(op.getContext()), splitOf(rows));
  };
  // Warpgroups that split channels take whole panels.
  bool splitsKeys = splitOf(schedule.keys) == Split::Rows;
  bool splitsQueries =
      !givesQueries || splitOf(schedule.queries) == Split::Rows;
  int64_t keyChannels = channelsOf(
      op.getKey(), splitsKeys && splitsQueries ? kChannelStep : side);
  pairs = typeOf(schedule.keys, schedule.queries);
  keyGradient = typeOf(schedule.keys, keyChannels);
  valueGradient =
      typeOf(schedule.keys,
             channelsOf(op.getValue(), splitsKeys ? kChannelStep : side));
  queryGradient = typeOf(schedule.queries, keyChannels);
  partials = kPartialSums * (splitsKeys ? 1 : schedule.warpgroups);
}

namespace {

class KeySweep {
public:
  KeySweep(Emitter &e, const Operands &operands, const Schedule &schedule,
           const KeySweepShape &shape, BackwardRule &rule, QueryWalk &walk,
           const KeySweepResults &results)
      : e(e), operands(operands), schedule(schedule), rule(rule), walk(walk),
        results(results), shape(shape) {}

  void emit() {
    const QueryBlock &own = walk.getKeys();
    Place keys = Place::of(own), source = keys;
    // Keys that nothing visits may hold NaN, and are read as zeros.
    source.first =
        select(walk.getNumSteps() > 0, own.first, own.first + kMaxLength);
    for (KeyRun &run : source.runs)
      run.count = select(walk.getNumSteps() > 0, run.count, 0);
    source.box = own.box.onlyIf(walk.getNumSteps() > 0);
    auto loadKeys = [&](const Tokens &tokens, RegsType like) {
      return tokens.load(source, schedule.keys, like.getColumns(),
                         schedule.keyStages);
    };
    k = loadKeys(operands.k, shape.keyGradient);
    if (results.dk.exists())
      v = loadKeys(operands.v, shape.valueGradient);

    // One step that sees nothing is cheaper than a way around the loop.
    Exprs sums = e.loop(0, max(walk.getNumSteps(), 1),
                        {zeros(shape.keyGradient), zeros(shape.valueGradient)},
                        [&](Expr step, ArrayRef<Expr> carried) {
                          return advance(walk.at(step), carried[0], carried[1]);
                        });
    if (own.share.exists())
      keys.batch = own.batch * own.shares + own.share;
    if (results.dv.exists())
      results.dv.store(sums[1], keys);
    if (results.dk.exists())
      results.dk.store(scaleBy(e, sums[0], rule.getFactor()), keys);
  }

private:
  Expr zeros(RegsType type) { return e(tile::ZerosOp::create(e, type)); }

  Value loadQueries(const Tokens &tokens, const QueryBlock &queries,
                    RegsType like) {
    return tokens.load(Place::of(queries), schedule.queries, like.getColumns(),
                       schedule.queryStages);
  }

  /// The block's place in the statistics and in the sums of dq. A step that
  /// names nothing adds zeros to another.
  SmallVector<Value> placeOf(const QueryBlock &queries) const {
    return {queries.batch, queries.head, walk.numberOf(queries)};
  }

  Value loadStatistics(const QueryBlock &queries) {
    Value all = rule.getStatistics();
    ArrayRef<int64_t> sizes =
        cast<MemRefType>(all.getType()).getShape().take_back(2);
    SmallVector<Value> at = placeOf(queries);
    at.append(2, e.i32(0));
    return tile::LoadOp::create(e,
                                tile::SharedType::get(e.getContext(), sizes[0],
                                                      sizes[1], e.getF32Type()),
                                all, at, /*counts=*/ValueRange(),
                                /*across=*/false, schedule.queryStages);
  }

  Value round(Value pairs) {
    return convert(e, pairs, getElementTypeOrSelf(operands.q));
  }

  void sumReads(const QueryBlock &queries, PairTile &pairs, Value products,
                ValueRange terms) {
    pairs.offerReads(rule, Sweep::First, products, terms);
    for (auto [n, term] : llvm::enumerate(terms)) {
      const Read &read = rule.reads.getPairReads()[n];
      if (const DiagonalSums *sums = rule.reads.getDiagonals(read))
        tile::AddDiagonalsOp::create(
            e, term, sums->getBuffer(),
            toValues(sums->placeOf({queries.batch, queries.head, queries.first,
                                    walk.getKeys().first})));
      if (!read.followsQuery)
        forEach(e, reduce(e, tile::Combiner::Add, term, shape.partials),
                {walk.getKeys().first, nullptr}, [&](Element x) {
                  rule.reads.addForKey(read, pairs.pairOf(x), x.column, x[0]);
                });
    }
  }

  Exprs advance(const QueryBlock &queries, Expr dk, Expr dv) {
    KeyBlock keys;
    keys.first = walk.getKeys().first;
    keys.box = walk.getKeys().box;
    keys.isMarked = queries.isMarked;
    KeyWalk regions(e, operands.op, queries, schedule.keys,
                    keys.box.getSides());
    PairTile pairs(operands, regions, keys, /*transposed=*/true);
    Value q = loadQueries(operands.q, queries, shape.keyGradient);
    Value products =
        dotRows(e, shape.pairs, k, q,
                v ? schedule.heldChannels : schedule.heldChannelsForValues);
    Value dout = loadQueries(operands.out, queries, shape.valueGradient);
    Value dots = v ? dotRows(e, shape.pairs, v, dout) : zeros(shape.pairs);
    Value statistics = loadStatistics(queries);
    products = pairs.hide(products);

    bool owesValues = results.dv.exists();
    PairTile::Gradients gradients = pairs.differentiate(
        rule, products, dots, statistics, [&](Value weights) {
          if (schedule.valuesFirst && std::exchange(owesValues, false))
            dv = multiplyAdd(e, asOperand(e, round(weights)), dout, dv);
        });
    Value weights = owesValues ? round(gradients.weights) : Value();
    Value ofProducts =
        results.dk.exists() ? round(gradients.products) : Value();
    if (results.dk.exists())
      sumReads(queries, pairs, products, gradients.reads);
    if (owesValues)
      dv = multiplyAdd(e, asOperand(e, weights), dout, dv);
    if (!results.dk.exists())
      return {dk, dv};
    ofProducts = asOperand(e, ofProducts);
    if (!results.dqSums)
      return {multiplyAdd(e, ofProducts, q, dk), dv};
    return {multiplyForBoth(queries, ofProducts, q, dk), dv};
  }

  /// Adds the step's part of dq to its sums, and returns the new dk. Where
  /// products overlap other work, dq leaves under that of dk. Elsewhere dq
  /// comes last, and the next queries arrive under it.
  Expr multiplyForBoth(const QueryBlock &queries, Value ofProducts, Value q,
                       Expr dk) {
    bool overlaps = schedule.generation == Generation::Hopper;
    if (!overlaps)
      dk = multiplyAdd(e, ofProducts, q, dk);
    Value shared =
        isa<RegsType>(ofProducts.getType()) ? share(e, ofProducts) : ofProducts;
    Value dq = tile::MatmulOp::create(e, shape.queryGradient, shared, k,
                                      /*accumulator=*/Value(),
                                      /*transpose_a=*/true);
    if (overlaps)
      dk = multiplyAdd(e, ofProducts, q, dk);
    tile::AccumulateOp::create(e, dq, results.dqSums, placeOf(queries),
                               /*through=*/Value(), schedule.stagedOutput);
    return dk;
  }

  Emitter &e;
  const Operands &operands;
  const Schedule &schedule;
  BackwardRule &rule;
  QueryWalk &walk;
  const KeySweepResults &results;
  const KeySweepShape &shape;
  Value k, v;
};

} // namespace

void emitKeySweep(Emitter &e, const Operands &operands,
                  const Schedule &schedule, const KeySweepShape &shape,
                  BackwardRule &rule, QueryWalk walk,
                  const KeySweepResults &results) {
  KeySweep(e, operands, schedule, shape, rule, walk, results).emit();
}

} // namespace mlir::attn
