//===- SharedMemory.h - A block's dynamic memory ----------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_TILETONVVM_SHAREDMEMORY_H
#define ATTN_CONVERSION_TILETONVVM_SHAREDMEMORY_H

#include "attn/Support/Expr.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"

namespace mlir::attn::tile {

/// The i32 address at which it starts. The kernel's module must declare it.
Expr sharedMemoryBase(Emitter &e);

/// Does nothing the second time.
void declareSharedMemory(gpu::GPUModuleOp module);

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_SHAREDMEMORY_H
