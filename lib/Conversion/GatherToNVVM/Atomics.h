//===- Atomics.h - Integer atomics that order nothing -----------*- C++ -*-===//

#ifndef ATTN_CONVERSION_GATHERTONVVM_ATOMICS_H
#define ATTN_CONVERSION_GATHERTONVVM_ATOMICS_H

#include "attn/Support/Expr.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::attn {

/// Returns the value from before. `memref.atomic_rmw` would come with fences.
inline Expr updateAtomically(LLVM::AtomicBinOp kind, Value pointer,
                             Expr operand) {
  Emitter &e = operand.getEmitter();
  return e(LLVM::AtomicRMWOp::create(e, kind, pointer, operand,
                                     LLVM::AtomicOrdering::monotonic,
                                     /*syncscope=*/"device"));
}

} // namespace mlir::attn

#endif // ATTN_CONVERSION_GATHERTONVVM_ATOMICS_H
