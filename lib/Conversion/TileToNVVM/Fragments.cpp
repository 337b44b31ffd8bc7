//===- Fragments.cpp - Work on tiles in registers -------------------------===//

#include "Fragment.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Mma.h"
#include "lib/Conversion/GPUCommon/Warp.h"

namespace mlir::attn::tile {

static Expr combine(Combiner how, Expr a, Expr b) {
  if (how == Combiner::Max)
    return max(a, b);
  return how == Combiner::Add ? a + b : a * b;
}

void consume(Emitter &e, Value tile, ValueRange elements,
             function_ref<void(int64_t, Expr)> use) {
  OpBuilder::InsertionGuard guard(e);
  auto map = tile.getDefiningOp<MapOp>();
  bool early =
      map && map.getNumResults() > 1 && llvm::all_of(elements, [&](Value x) {
        return x.getDefiningOp() && x.getParentBlock() == e.getBlock();
      });
  Operation *last = nullptr;
  for (int64_t n : llvm::seq(static_cast<int64_t>(elements.size()))) {
    if (Operation *source = elements[n].getDefiningOp();
        early && (!last || last->isBeforeInBlock(source))) {
      last = source;
      e.setInsertionPointAfter(source);
    }
    use(n, e(elements[n]));
  }
}

namespace {

struct LowerZeros : KernelPattern<ZerosOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ZerosOp op, Adaptor) const override {
    return {SmallVector<Value>(Fragment(kernel, op.getType()).getNumRegisters(),
                               op.getType().getElement().isF32() ? e.f32(0)
                                                                 : e.i32(0))};
  }
};

struct LowerReduce : KernelPattern<ReduceOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ReduceOp op, Adaptor operands) const override {
    Combiner how = op.getCombiner();
    // Four independent chains hide the latency of each step.
    Fragment fragment(kernel, op.getInput().getType());
    Exprs eight(4 * fragment.getBands());
    consume(e, op.getInput(), operands.getInput(), [&](int64_t n, Expr x) {
      Expr &chain = eight[2 * fragment.rowOf(n) + n % 2];
      chain = chain.exists() ? combine(how, chain, x) : x;
    });
    if (op.getType().getColumns() > 1)
      return {toValues(eight)};

    Exprs rows;
    for (size_t n = 0; n < eight.size(); n += 2)
      rows.push_back(combine(how, eight[n], eight[n + 1]));
    for (int64_t bits : {1, 2})
      for (Expr &row : rows)
        row = combine(how, row, exchange(row, bits));
    if (op.getThrough())
      joinWarpgroups(e, op, rows);
    return {toValues(rows)};
  }

  void joinWarpgroups(Emitter &e, ReduceOp op,
                      MutableArrayRef<Expr> rows) const {
    Fragment fragment(kernel, op.getType());
    Expr lane = kernel.pinnedLane(e);
    Expr slot = kernel.nextSlotAddress(e, op.getThrough(), /*filling=*/true);
    auto placeOf = [&](Expr group, size_t n) {
      Offset row = fragment.row(lane, group * op.getType().getRows(),
                                static_cast<int64_t>(n));
      return sharedPointer(slot + 4 * (row.base + row.constant));
    };
    Expr own = e(kernel.warp) / kWarpsPerGroup;
    e.when(lane % 4 == 0, [&] {
      for (auto [n, row] : llvm::enumerate(rows))
        LLVM::StoreOp::create(e, row, placeOf(own, n));
    });
    reconverge(e);
    kernel.synchronize(e);
    // All combine in the same order, and so agree.
    for (auto [n, row] : llvm::enumerate(rows))
      for (int64_t group : llvm::seq(kernel.warpgroups)) {
        Expr x = e(
            LLVM::LoadOp::create(e, e.getF32Type(), placeOf(e.i32(group), n)));
        row = group == 0 ? x : combine(op.getCombiner(), row, x);
      }
  }
};

struct LowerConvert : KernelPattern<ConvertOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ConvertOp op, Adaptor operands) const override {
    ValueRange input = operands.getInput();
    Type element = op.getType().getElement();
    SmallVector<Value> packed;
    consume(e, op.getInput(), input, [&](int64_t n, Expr high) {
      if (n % 2 == 1)
        packed.push_back(packPair(element, e(input[n - 1]), high));
    });
    // LLVM would sink these to their use, and hold twice the registers till
    // then.
    return {pin(e, packed)};
  }

  static Value packPair(Type element, Expr low, Expr high) {
    if (low.getType().isInteger())
      return (low && 0xFFFF) || high << 16;
    return roundPair(element, low, high);
  }
};

struct LowerAdjustRows : KernelPattern<AdjustRowsOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, AdjustRowsOp op, Adaptor operands) const override {
    Fragment fragment(kernel, op.getType());
    bool multiplies = op.getCombiner() == Combiner::Mul;
    Exprs amounts = e.all(operands.getAmounts());
    Expr changes = e.i1(false);
    for (Expr amount : amounts)
      changes = changes || amount != (multiplies ? 1 : 0);
    Exprs input = e.all(operands.getInput());
    auto adjusted = [&] {
      Exprs all;
      for (int64_t n : llvm::seq(fragment.size()))
        all.push_back(
            combine(op.getCombiner(), input[n], amounts[fragment.rowOf(n)]));
      return all;
    };
    // The whole warp takes the branch or none of it, so it need not reconverge.
    return {toValues(
        e.chooseAll(inAnyLane(changes), adjusted, [&] { return input; }))};
  }
};

} // namespace

void populateFragmentPatterns(RewritePatternSet &patterns,
                              const TypeConverter &converter, Kernel &kernel) {
  patterns.add<LowerAdjustRows, LowerConvert, LowerReduce, LowerZeros>(
      converter, kernel);
}

} // namespace mlir::attn::tile
