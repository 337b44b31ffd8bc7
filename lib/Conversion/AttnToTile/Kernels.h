//===- Kernels.h - The kernels of each op -----------------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_KERNELS_H
#define ATTN_CONVERSION_ATTNTOTILE_KERNELS_H

#include "attn/Dialect/Attn/IR/Sizes.h"
#include "attn/Target/Target.h"

namespace mlir::attn {

/// Each writes, before a whole op on buffers, the launches that replace it.
LogicalResult launchKernels(OnlineOp op, const Target &target);
LogicalResult launchKernels(OnlineBackwardOp op, const Target &target);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_KERNELS_H
