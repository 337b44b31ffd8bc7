//===- Fragments.cpp - Work on tiles in registers -------------------------===//

#include "Fragment.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/IRMapping.h"

namespace mlir::attn::tile {

static SmallVector<Value> pin(Emitter &e, ValueRange registers) {
  return ptx::PinOp::create(e, registers.getTypes(), registers).getResults();
}

namespace {

struct LowerZeros : KernelPattern<ZerosOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ZerosOp op, Adaptor) const override {
    int64_t size = Fragment(op.getType()).size();
    bool packed = !op.getType().getElement().isF32();
    return {SmallVector<Value>(packed ? size / 2 : size,
                               packed ? e.i32(0) : e.f32(0))};
  }
};

struct LowerMap : KernelPattern<MapOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, MapOp op, Adaptor operands) const override {
    Fragment domain(op.getDomain());
    Lowered results(op.getNumResults());
    Expr row = op.getRow() ? e(op.getRow()) : e.i32(0);
    // Unpinned, columns that are the same in every item stay in registers.
    Expr column = op.getColumn() ? e(pin(e, op.getColumn())[0]) : e.i32(0);
    auto runBody = [&] {
      for (int64_t n : llvm::seq(domain.size())) {
        SmallVector<Value> arguments{domain.row(kernel, row, n),
                                     domain.column(kernel, column, n)};
        for (auto [input, registers] :
             llvm::zip(op.getInputs(), operands.getInputs()))
          arguments.push_back(
              registers[Fragment(cast<RegsType>(input.getType()))
                            .under(domain, n)]);
        IRMapping mapping;
        mapping.map(op.getBody()->getArguments(), arguments);
        for (Operation &scalar : op.getBody()->without_terminator())
          e.clone(scalar, mapping);
        for (auto [result, yielded] :
             llvm::zip(results, op.getBody()->getTerminator()->getOperands()))
          result.push_back(mapping.lookupOrDefault(yielded));
      }
    };
    if (!results.empty()) {
      runBody();
      return results;
    }
    // Four lanes hold each row of a single column, and one of them writes.
    e.when(op.getDomain().getColumns() == 1 ? e(kernel.lane) % 4 == 0
                                            : e.i1(true),
           runBody);
    reconverge(e);
    return {};
  }
};

struct LowerReduce : KernelPattern<ReduceOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ReduceOp op, Adaptor operands) const override {
    auto combine = [&](Expr a, Expr b) {
      return op.getCombiner() == Combiner::Max ? max(a, b) : a + b;
    };
    // Four independent chains hide the latency of each step.
    Exprs input = e.all(operands.getInput());
    Exprs eight(input.begin(), input.begin() + 4);
    for (size_t n = 4; n < input.size(); ++n)
      eight[n % 4] = combine(eight[n % 4], input[n]);
    if (op.getType().getColumns() == 8)
      return {toValues(eight)};

    Exprs rows{combine(eight[0], eight[1]), combine(eight[2], eight[3])};
    for (int64_t bits : {1, 2})
      for (Expr &row : rows)
        row = combine(row, exchange(row, bits));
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

struct LowerScaleRows : KernelPattern<ScaleRowsOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ScaleRowsOp op, Adaptor operands) const override {
    Fragment fragment(op.getType());
    Exprs factors = e.all(operands.getFactors());
    // The whole warp takes the branch or none of it, so it need not reconverge.
    Value needed = NVVM::VoteSyncOp::create(e, e.getI1Type(), e.i32(-1),
                                            factors[0] != 1 || factors[1] != 1,
                                            NVVM::VoteSyncKind::any);
    auto branch = scf::IfOp::create(
        e, needed,
        [&](OpBuilder &, Location) {
          SmallVector<Value> scaled;
          for (auto [n, x] : llvm::enumerate(operands.getInput()))
            scaled.push_back(factors[fragment.half(static_cast<int64_t>(n))] *
                             x);
          scf::YieldOp::create(e, scaled);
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
  patterns.add<LowerConvert, LowerMap, LowerReduce, LowerScaleRows, LowerZeros>(
      converter, kernel);
}

} // namespace mlir::attn::tile
