//===- Fragments.cpp - Work on tiles in registers -------------------------===//

#include "Fragment.h"
#include "Warp.h"
#include "attn/Support/Walk.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"

namespace mlir::attn::tile {

static Expr combine(Combiner how, Expr a, Expr b) {
  if (how == Combiner::Max)
    return max(a, b);
  return how == Combiner::Add ? a + b : a * b;
}

static bool updatesMemory(Operation *op) {
  return hasEffect<MemoryEffects::Write>(op) && !isa<memref::StoreOp>(op);
}

namespace {

struct LowerZeros : KernelPattern<ZerosOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ZerosOp op, Adaptor) const override {
    int64_t size = Fragment(kernel, op.getType()).size();
    bool packed = !op.getType().getElement().isF32();
    return {SmallVector<Value>(packed ? size / 2 : size,
                               packed ? e.i32(0) : e.f32(0))};
  }
};

struct LowerMap : KernelPattern<MapOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, MapOp op, Adaptor operands) const override {
    Fragment domain(kernel, op.getDomain());
    Lowered results(op.getNumResults());
    Expr row = op.getRow() ? e(op.getRow()) : e.i32(0);
    Expr column = op.getColumn() ? e(op.getColumn()) : e.i32(0);
    Expr lane =
        op.getRow() || op.getColumn() ? kernel.pinnedLane(e) : e(kernel.lane);
    auto runBody = [&] {
      for (int64_t n : llvm::seq(domain.size())) {
        SmallVector<Value> elements;
        for (auto [input, registers] :
             llvm::zip(op.getInputs(), operands.getInputs()))
          elements.push_back(
              registers[Fragment(kernel, cast<RegsType>(input.getType()))
                            .under(domain, n)]);
        SmallVector<Value> yielded =
            unrollElement(e, *op.getBody(), domain.row(lane, row, n),
                          domain.column(lane, column, n), elements);
        for (auto [result, value] : llvm::zip(results, yielded))
          result.push_back(value);
      }
    };
    if (!results.empty()) {
      runBody();
      return results;
    }
    // Four lanes hold each row of a single column. They may all store the same
    // value, which needs no branch, but only one may add it.
    bool once = op.getDomain().getColumns() == 1 &&
                containsOp(op.getRegion(), updatesMemory);
    e.when(once ? lane % 4 == 0 : e.i1(true), runBody);
    reconverge(e);
    return {};
  }
};

struct LowerReduce : KernelPattern<ReduceOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ReduceOp op, Adaptor operands) const override {
    Combiner how = op.getCombiner();
    // Four independent chains hide the latency of each step.
    Fragment fragment(kernel, op.getInput().getType());
    Exprs eight(4 * fragment.getBands());
    for (int64_t n : llvm::seq(fragment.size())) {
      Expr x = e(operands.getInput()[n]),
           &chain = eight[2 * fragment.rowOf(n) + n % 2];
      chain = chain.exists() ? combine(how, chain, x) : x;
    }
    if (op.getType().getColumns() == 8)
      return {toValues(eight)};

    Exprs rows;
    for (size_t n = 0; n < eight.size(); n += 2)
      rows.push_back(combine(how, eight[n], eight[n + 1]));
    for (int64_t bits : {1, 2})
      for (Expr &row : rows)
        row = combine(how, row, exchange(row, bits));
    return {toValues(rows)};
  }
};

struct LowerConvert : KernelPattern<ConvertOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ConvertOp op, Adaptor operands) const override {
    ValueRange input = operands.getInput();
    auto pairType = VectorType::get(2, op.getType().getElement());
    SmallVector<Value> packed;
    for (size_t n = 0; n < input.size(); n += 2) {
      Value pair = pairType.getElementType().isBF16()
                       ? pack<NVVM::ConvertF32x2ToBF16x2Op>(
                             e, pairType, input[n], input[n + 1])
                       : pack<NVVM::ConvertF32x2ToF16x2Op>(
                             e, pairType, input[n], input[n + 1]);
      packed.push_back(LLVM::BitcastOp::create(e, e.getI32Type(), pair));
    }
    // LLVM would sink these to their use, and hold twice the registers till
    // then.
    return {pin(e, packed)};
  }

  template <typename Convert>
  static Value pack(Emitter &e, Type pairType, Value low, Value high) {
    return Convert::create(e, pairType, high, low, /*random_bits=*/Value(),
                           NVVM::FPRoundingMode::RN);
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
    // The whole warp takes the branch or none of it, so it need not reconverge.
    Value needed = NVVM::VoteSyncOp::create(e, e.getI1Type(), e.i32(-1),
                                            changes, NVVM::VoteSyncKind::any);
    auto branch = scf::IfOp::create(
        e, needed,
        [&](OpBuilder &, Location) {
          SmallVector<Value> adjusted;
          for (int64_t n : llvm::seq(fragment.size()))
            adjusted.push_back(combine(op.getCombiner(),
                                       e(operands.getInput()[n]),
                                       amounts[fragment.rowOf(n)]));
          scf::YieldOp::create(e, adjusted);
        },
        [&](OpBuilder &, Location) {
          scf::YieldOp::create(e, operands.getInput());
        });
    return {SmallVector<Value>(branch.getResults())};
  }
};

} // namespace

void populateFragmentPatterns(RewritePatternSet &patterns,
                              const TypeConverter &converter, Kernel &kernel) {
  patterns
      .add<LowerAdjustRows, LowerConvert, LowerMap, LowerReduce, LowerZeros>(
          converter, kernel);
}

} // namespace mlir::attn::tile
