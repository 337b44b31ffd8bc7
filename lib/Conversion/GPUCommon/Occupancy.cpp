//===- Occupancy.cpp - How many threads ptxas leaves room for -------------===//

#include "Occupancy.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn {

void setLaunchBounds(Operation *kernel, int64_t threads, int64_t blocks) {
  Builder b(kernel->getContext());
  kernel->setAttr(
      NVVM::NVVMDialect::getReqntidAttrName(),
      b.getDenseI32ArrayAttr({static_cast<int32_t>(threads), 1, 1}));
  kernel->setAttr(NVVM::NVVMDialect::getMinctasmAttrName(),
                  b.getI32IntegerAttr(static_cast<int32_t>(blocks)));
}

} // namespace mlir::attn
