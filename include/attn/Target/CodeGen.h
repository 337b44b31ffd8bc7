//===- CodeGen.h - From LLVM IR to machine code -----------------*- C++ -*-===//

#ifndef ATTN_TARGET_CODEGEN_H
#define ATTN_TARGET_CODEGEN_H

#include "attn/Target/Target.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/Error.h"

#include <string>

namespace llvm {
class Module;
} // namespace llvm

namespace mlir::attn {

/// The instruction set that a target's host code may use, such as "x86-64-v3".
/// Only the cpu target and emulated code go past the baseline, to
/// ATTN_CPU_LEVEL or else the level of this machine.
StringRef getHostLevel(const Target &target, bool emulated);

/// Fails, after an error at `location`, if there is no such level.
LogicalResult verifyHostLevel(StringRef level, Location location);

/// Registers the host's and the GPU's back ends with LLVM, once.
void initializeBackEnds();

llvm::Expected<std::string> emitHostObject(llvm::Module &module,
                                           const Target &target, bool emulated);

struct Ptx {
  std::string text;
  /// For each kernel, the places of the parameters that it keeps.
  llvm::StringMap<SmallVector<int32_t>> parameters;
};

/// Links in what the module needs of libdevice, and drops the parameters that a
/// kernel does not use.
llvm::Expected<Ptx> emitPtx(llvm::Module &module, const Target &target);

/// What ptxas says of one kernel.
struct KernelReport {
  int64_t registers = 0, spillBytes = 0;
  /// Its C75xx notes, such as that of a serialised wgmma.
  SmallVector<std::string, 0> notes;
};

struct Cubin {
  std::string bytes;
  llvm::StringMap<KernelReport> kernels;
};

/// The path of ptxas, or an empty string.
std::string findPtxas();

llvm::Expected<Cubin> assemble(StringRef ptxas, StringRef ptx,
                               const Target &target);

} // namespace mlir::attn

#endif // ATTN_TARGET_CODEGEN_H
