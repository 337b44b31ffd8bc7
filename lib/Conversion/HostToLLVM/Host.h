//===- Host.h - Host code that talks to the runtime -------------*- C++ -*-===//
//
// runtime/Abi.h describes what is built here.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_HOSTTOLLVM_HOST_H
#define ATTN_CONVERSION_HOSTTOLLVM_HOST_H

#include "Calls.h"

#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "llvm/Support/JSON.h"

namespace mlir::attn {

/// Collects a module's record, and the table of pointers that it refers to.
class Record {
public:
  Record(ModuleOp module, StringRef target, StringRef hostLevel, bool emulated);

  /// Makes `binary` part of the module, and erases it.
  void addImages(gpu::BinaryOp binary);

  /// Returns the number by which the runtime knows the launch's kernel.
  int64_t addKernel(gpu::LaunchFuncOp launch, BlockSize size);

  /// The functions have the runtime's calling convention.
  void addEntry(StringRef name, FunctionType type, LLVM::LLVMFuncOp shapes,
                LLVM::LLVMFuncOp workspace, LLVM::LLVMFuncOp launch);

  /// Writes the record, and exports the table as `symbol`.
  void emit(StringRef symbol);

private:
  int64_t addToTable(StringRef symbol);

  ModuleOp module;
  llvm::json::Object header;
  llvm::json::Array entries, images, kernels;
  DictionaryAttr reports;
  StringRef ptx;
  SmallVector<std::string> table;
};

/// Launches, tensor maps, assertions and the number of multiprocessors.
void populateRuntimeCallPatterns(
    RewritePatternSet &patterns, const LLVMTypeConverter &converter,
    const DenseMap<Operation *, int64_t> &kernelNumbers);

/// Gives each entry the runtime's calling convention, and adds it to `record`.
LogicalResult wrapEntries(ModuleOp module, Record &record);

/// Hands each call that threads may share to the runtime's pool.
LogicalResult wrapParallelCalls(ModuleOp module);

/// Makes each call of an emulated kernel a launch.
LogicalResult wrapEmulatedLaunches(ModuleOp module);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_HOSTTOLLVM_HOST_H
