//===- Passes.h - Passes that change level ----------------------*- C++ -*-===//
//
// Internal: they may change in any release. --attn-lower chains them.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_PASSES_H
#define ATTN_CONVERSION_PASSES_H

#include "mlir/Pass/Pass.h"

namespace mlir::attn {

#define GEN_PASS_DECL
#define GEN_PASS_REGISTRATION
#include "attn/Conversion/Passes.h.inc"

/// The globals that hold a lowered module's record and its PTX.
inline constexpr StringLiteral kRecordSymbol = "attn.record";
inline constexpr StringLiteral kPtxSymbol = "attn.ptx";

} // namespace mlir::attn

#endif // ATTN_CONVERSION_PASSES_H
