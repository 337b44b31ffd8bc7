//===- Ptx.h - The ptx dialect ----------------------------------*- C++ -*-===//
//
// Internal: it may change in any release.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_PTX_IR_PTX_H
#define ATTN_DIALECT_PTX_IR_PTX_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "attn/Dialect/Ptx/IR/PtxDialect.h.inc"

#define GET_OP_CLASSES
#include "attn/Dialect/Ptx/IR/PtxOps.h.inc"

namespace mlir::attn::ptx {

/// On a kernel: how many of its last arguments are tensor maps.
inline constexpr StringLiteral kTensorMapsAttr = "ptx.tensor_maps";

inline constexpr int64_t kTensorMapBytes = 128, kTensorMapAlignment = 64;

} // namespace mlir::attn::ptx

#endif // ATTN_DIALECT_PTX_IR_PTX_H
