//===- Memory.h - Global and shared memory, from one thread -----*- C++ -*-===//

#ifndef ATTN_CONVERSION_GPUCOMMON_MEMORY_H
#define ATTN_CONVERSION_GPUCOMMON_MEMORY_H

#include "attn/Support/Expr.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

namespace mlir::attn {

/// A thread's widest access, and the unit of a swizzle.
inline constexpr int64_t kChunkBytes = 16;

/// The address, as an index, of an element. `at` has all its indices, or a
/// single 0 for the first element.
Expr globalAddress(Emitter &e, Value memory, ArrayRef<Expr> at);

/// The i32 address at which a block's dynamic shared memory starts. The
/// kernel's module must declare it.
Expr sharedMemoryBase(Emitter &e);

/// Does nothing the second time.
void declareSharedMemory(gpu::GPUModuleOp module);

Value sharedPointer(Expr address);
Value globalPointer(Expr address);

/// One access of several 32-bit registers, aligned to its size. What is loaded
/// is f32.
Exprs loadVector(Emitter &e, Value pointer, int64_t count);
void storeVector(Emitter &e, Value pointer, ValueRange registers);

/// An integer atomic that orders nothing, where `memref.atomic_rmw` would come
/// with fences. Returns the value from before.
Expr updateAtomically(LLVM::AtomicBinOp kind, Value pointer, Expr operand);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_GPUCOMMON_MEMORY_H
