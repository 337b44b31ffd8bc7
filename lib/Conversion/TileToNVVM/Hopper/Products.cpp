//===- Products.cpp - Products as wgmma -----------------------------------===//

#include "../Squares.h"
#include "Descriptors.h"
#include "Hopper.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

namespace {

/// LLVM computes the descriptors of a tile that outlives the loop before it,
/// and holds each in a register. Beyond two products, that is too many.
Expr addressOf(Emitter &e, StartOp op, Value tile, ValueRange lowered) {
  Block *block = op->getBlock();
  bool hoisted = tile.getParentBlock() != block &&
                 llvm::range_size(block->getOps<StartOp>()) > 2;
  Expr address = e(lowered.front());
  return hoisted ? pin(address) : address;
}

struct LowerStart : HopperPattern<StartOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, StartOp op, Adaptor operands) const override {
    auto bType = cast<SharedType>(op.getB().getType());
    Fragment result(kernel, op.getType().getResult());
    Descriptors b(bType, addressOf(e, op, op.getB(), operands.getB()),
                  !op.getTransposeB(), result.firstColumnOfGroup(e));
    std::optional<Descriptors> a;
    if (auto shared = dyn_cast<SharedType>(op.getA().getType()))
      a.emplace(shared, addressOf(e, op, op.getA(), operands.getA()),
                op.getTransposeA(), result.firstRowOfGroup(e));
    LeftOperand left(e, kernel, op.getA(), operands.getA(), result,
                     op.getHeld());

    // Held registers are not tied to the fence, which would copy them.
    SmallVector<Value> registers = operands.getAccumulator();
    if (!a)
      registers.append(left.registers);
    ValueRange fenced = ptx::WgmmaFenceOp::create(
                            e, ValueRange(registers).getTypes(), registers)
                            .getResults();
    ValueRange accumulator =
        fenced.take_front(operands.getAccumulator().size());
    if (!a)
      left.registers = fenced.drop_front(accumulator.size());
    SmallVector<Type> types(result.size(), e.getF32Type());
    int64_t inner = op.getTransposeB() ? bType.getColumns() : bType.getRows();
    for (int64_t step : llvm::seq(inner / kInnerStep)) {
      SmallVector<Value> square(left.find(0, step * kInnerStep));
      if (square.empty())
        square = {a->at(step)};
      // The instruction's own B has its rows along N, so ours is its transpose.
      accumulator =
          ptx::WgmmaOp::create(e, types, square, b.at(step), accumulator,
                               bType.getElement(), !op.getTransposeB(),
                               op.getTransposeA())
              .getResults();
    }
    NVVM::WgmmaGroupSyncAlignedOp::create(e);
    return {SmallVector<Value>(accumulator)};
  }
};

struct LowerWait : HopperPattern<WaitOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, WaitOp op, Adaptor operands) const override {
    Operation *start = op.getProduct().getDefiningOp();
    int64_t later =
        std::count_if(++start->getIterator(), op->getIterator(),
                      [](Operation &between) { return isa<StartOp>(between); });
    // ptxas moves a wait to the top of its block, above the work that should
    // run while the product does.
    if (kernel.function->hasAttr(kLateWaitsAttr) &&
        std::any_of(start->getIterator(), op->getIterator(),
                    [](Operation &between) { return isa<MapOp>(between); }))
      kernel.endBlock(e);
    ValueRange registers = operands.getProduct();
    return {SmallVector<Value>(
        ptx::WgmmaWaitOp::create(e, registers.getTypes(), later, registers)
            .getResults())};
  }
};

} // namespace

void populateProductPatterns(RewritePatternSet &patterns,
                             const TypeConverter &converter,
                             HopperKernel &kernel) {
  patterns.add<LowerStart, LowerWait>(converter, kernel);
}

} // namespace mlir::attn::tile
