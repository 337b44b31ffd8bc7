//===- PtxToLLVM.h - ptx ops as inline assembly -----------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_KERNELSTOLLVM_PTXTOLLVM_H
#define ATTN_CONVERSION_KERNELSTOLLVM_PTXTOLLVM_H

#include "mlir/IR/PatternMatch.h"

namespace mlir::attn {

void populatePtxToLLVMPatterns(RewritePatternSet &patterns);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_KERNELSTOLLVM_PTXTOLLVM_H
