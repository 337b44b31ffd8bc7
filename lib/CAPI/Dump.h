//===- Dump.h - Saving each level of a compilation --------------*- C++ -*-===//

#ifndef ATTN_CAPI_DUMP_H
#define ATTN_CAPI_DUMP_H

#include "mlir/IR/BuiltinOps.h"
#include "mlir/Pass/PassManager.h"

#include <string>

namespace mlir::attn {

/// Saves a module, and what each pass makes of it, in a folder below
/// $ATTN_DUMP_IR. Does nothing if that is unset or empty.
class Dump {
public:
  Dump(ModuleOp module, StringRef target, bool emulated);

  /// `passes` must run on the module while this object lives.
  void watch(PassManager &passes);

  /// Saves the module's PTX, if any. An error if some file was not written.
  LogicalResult finish(StringRef ptx);

private:
  void saveIfChanged(StringRef level);
  void write(const Twine &name, StringRef text);

  ModuleOp module;
  std::string folder, lastText, problem;
  int levels = 0;
};

} // namespace mlir::attn

#endif // ATTN_CAPI_DUMP_H
