//===- PtxDialect.cpp - The ptx dialect -----------------------------------===//

#include "attn/Dialect/Ptx/IR/Ptx.h"

#include "mlir/IR/Builders.h"

#include "attn/Dialect/Ptx/IR/PtxDialect.cpp.inc"

#define GET_OP_CLASSES
#include "attn/Dialect/Ptx/IR/PtxOps.cpp.inc"

namespace mlir::attn::ptx {

void PtxDialect::initialize() {
  addOperations<
#define GET_OP_LIST
#include "attn/Dialect/Ptx/IR/PtxOps.cpp.inc"
      >();
}

LogicalResult WgmmaOp::verify() {
  Builder b(getContext());
  Type i32 = b.getI32Type(), i64 = b.getI64Type();
  if (getA().getTypes() != TypeRange{i64} &&
      getA().getTypes() != TypeRange{i32, i32, i32, i32})
    return emitOpError("takes a as one i64 or four i32s");
  if (getTransposeA() && getA().size() != 1)
    return emitOpError("transposes a only from a descriptor, not registers");
  if (!getElement().isBF16() && !getElement().isF16())
    return emitOpError("multiplies bf16 or f16, not ") << getElement();
  size_t count = getNumResults();
  if (count == 0 || count % 4 != 0 || count > 128)
    return emitOpError("gives a multiple of 4 results, up to 128, not ")
           << count;
  if (!getAccumulator().empty() && getAccumulator().size() != count)
    return emitOpError("needs an accumulator for each result, or none");
  return success();
}

LogicalResult RedAddOp::verify() {
  if (size_t count = getValues().size(); count != 1 && count != 4)
    return emitOpError("adds 1 or 4 values, not ") << count;
  return success();
}

} // namespace mlir::attn::ptx
