//===- Entries.h - How passes mark the entries of a module ------*- C++ -*-===//

#ifndef ATTN_SUPPORT_ENTRIES_H
#define ATTN_SUPPORT_ENTRIES_H

#include "mlir/IR/BuiltinAttributes.h"
#include "mlir/IR/BuiltinTypes.h"
#include "mlir/IR/Operation.h"

namespace mlir::attn {

/// On an entry: the type that it had on tensors.
inline constexpr StringLiteral kEntryAttr = "attn.entry";

/// After an entry's name, these name its two queries.
inline constexpr StringLiteral kShapesSuffix = ".shapes";
inline constexpr StringLiteral kWorkspaceSuffix = ".workspace";

/// In the llvm dialect, the entry itself takes this one.
inline constexpr StringLiteral kLaunchSuffix = ".launch";

/// On a call whose first two operands are a range that threads may share.
inline constexpr StringLiteral kParallelAttr = "attn.parallel";

/// On a launch: the queries and keys of the kernel's tile, for the report.
inline constexpr StringLiteral kTileAttr = "attn.tile";

/// On a launch whose kernel itself waits for the one before it.
inline constexpr StringLiteral kOverlapsAttr = "attn.overlaps";

/// On a launch whose kernel takes only some of its parameters: their places,
/// where each field of a memref counts as one.
inline constexpr StringLiteral kParametersAttr = "attn.parameters";

/// On a module whose kernels are host functions, for the emulator.
inline constexpr StringLiteral kEmulatedAttr = "attn.emulated";

/// After a kernel's name, this names that function.
inline constexpr StringLiteral kThreadSuffix = ".thread";

/// On a call of one, which stands for a launch: a block's threads, and its
/// bytes of shared memory. The second operand is the number of blocks.
inline constexpr StringLiteral kBlockAttr = "attn.block";

/// Null if `function` is not an entry.
inline FunctionType getEntryType(Operation *function) {
  auto attr = function->getAttrOfType<TypeAttr>(kEntryAttr);
  return attr ? dyn_cast<FunctionType>(attr.getValue()) : nullptr;
}

} // namespace mlir::attn

#endif // ATTN_SUPPORT_ENTRIES_H
