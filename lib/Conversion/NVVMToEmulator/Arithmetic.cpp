//===- Arithmetic.cpp - Where a GPU rounds otherwise than the host --------===//

#include "Rewriter.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn {

/// The hardware's logarithm loses more than its last bits near 1.
static LogicalResult rewrite(Rewriter &r, math::Log2Op op) {
  if (!op.getType().isF32() ||
      !arith::bitEnumContainsAll(op.getFastmath(), arith::FastMathFlags::afn))
    return success();
  return r.replaceBy(r.call("Log2", op.getOperand(), op.getType()));
}

/// NVPTX fuses a product into each sum that takes it, even where another op
/// takes it rounded. So `x * y - max(x * y, z)` need not be zero or less.
static LogicalResult fuse(Rewriter &r, Operation *sum) {
  for (unsigned side : {0, 1}) {
    auto product = sum->getOperand(side).getDefiningOp<arith::MulFOp>();
    if (!product || !product.getType().isF32() ||
        product->getBlock() != sum->getBlock())
      continue;
    Expr factor = r(product.getLhs()), term = r(sum->getOperand(1 - side));
    if (isa<arith::SubFOp>(sum)) {
      Expr &subtracted = side == 0 ? term : factor;
      subtracted = -subtracted;
    }
    return r.replaceBy({fma(factor, product.getRhs(), term)});
  }
  return success();
}

template <typename Op>
static LogicalResult roundPair(Rewriter &r, Op op) {
  if (op.getRnd() != NVVM::FPRoundingMode::RN ||
      op.getSat() != NVVM::SaturationMode::NONE || op.getRelu())
    return r.refuse("to the nearest, with no clamping");
  Value bits = r.call("RoundPair",
                      {r.element(op.getType().getElementType().isBF16()),
                       op.getSrcHi(), op.getSrcLo()},
                      r.getI32Type());
  return r.replaceBy(r.bitcast(bits, op.getType()));
}

Rewritten rewriteArithmetic(Rewriter &r, Operation *op) {
  return TypeSwitch<Operation *, Rewritten>(op)
      .Case([&](math::Log2Op op) { return rewrite(r, op); })
      .Case<arith::AddFOp, arith::SubFOp>(
          [&](Operation *op) { return fuse(r, op); })
      .Case<NVVM::ConvertF32x2ToBF16x2Op, NVVM::ConvertF32x2ToF16x2Op>(
          [&](auto op) { return roundPair(r, op); })
      .Default(std::nullopt);
}

} // namespace mlir::attn
