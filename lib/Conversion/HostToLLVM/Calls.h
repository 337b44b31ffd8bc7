//===- Calls.h - Building calls of the runtime ------------------*- C++ -*-===//
//
// What convert-host-to-llvm and convert-nvvm-to-emulator share.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_HOSTTOLLVM_CALLS_H
#define ATTN_CONVERSION_HOSTTOLLVM_CALLS_H

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/BuiltinOps.h"

namespace mlir::attn {

/// What each block of a launch takes.
struct BlockSize {
  int64_t threads, sharedBytes;
};

/// Fails, with an error, if the runtime cannot make such a launch.
FailureOr<BlockSize> getBlockSize(gpu::LaunchFuncOp launch);

Value createI64(ImplicitLocOpBuilder &b, int64_t value);

/// A constant array that holds `bytes` and a zero. Its name starts with `name`.
LLVM::GlobalOp createBytes(ModuleOp module, StringRef name, StringRef bytes);

/// Memory for `count` values, allocated once for the enclosing function.
Value allocateOnStack(ImplicitLocOpBuilder &b, Type type, int64_t count,
                      unsigned alignment = 8);

/// An array on the stack, with each of `values` in 8 bytes.
Value packIntoSlots(ImplicitLocOpBuilder &b, ValueRange values);

/// The address of element `n` of such an array.
Value slotAddress(ImplicitLocOpBuilder &b, Value slots, size_t n);

/// Calls the runtime's function `name`, and declares it if this is the first
/// call. Without a `result` type it returns nothing.
Value callRuntime(ImplicitLocOpBuilder &b, StringRef name, ValueRange arguments,
                  Type result = {});

} // namespace mlir::attn

#endif // ATTN_CONVERSION_HOSTTOLLVM_CALLS_H
