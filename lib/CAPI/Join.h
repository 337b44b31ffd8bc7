//===- Join.h - One module out of several targets' --------------*- C++ -*-===//

#ifndef ATTN_CAPI_JOIN_H
#define ATTN_CAPI_JOIN_H

#include "llvm/IR/Module.h"

namespace mlir::attn {

using HostModules = llvm::SmallVector<std::unique_ptr<llvm::Module>>;

/// Joins `parts`, each of which exports its table as `symbol`, into a module
/// that does the same. runtime/Abi.h describes its table.
llvm::Expected<std::unique_ptr<llvm::Module>> joinParts(HostModules parts,
                                                        llvm::StringRef symbol);

} // namespace mlir::attn

#endif // ATTN_CAPI_JOIN_H
