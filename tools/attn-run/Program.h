//===- Program.h - A module, and where it runs ------------------*- C++ -*-===//

#ifndef ATTN_TOOLS_RUN_PROGRAM_H
#define ATTN_TOOLS_RUN_PROGRAM_H

#include "tools/attn-run/Device.h"
#include "tools/common/Tool.h"

namespace attn::tools {

struct Program {
  /// Compiles MLIR, or opens a library, to run the target `wanted`. An empty
  /// one is the first GPU's, or else cpu. MLIR for a GPU target goes to the
  /// emulator if `emulate` is set or the first GPU cannot run it. Of a list of
  /// targets, the device picks one.
  Program(const Source &source, const std::string &wanted, bool emulate);

  bool isEmulated() const { return attnModuleIsEmulated(module.get()); }
  bool isOnGpu() const { return target != "cpu" && !isEmulated(); }
  const AttnEntry *findEntry(const char *name) const;

  /// As in "target sm_90a in the emulator".
  std::string describe() const;

  Module module;
  std::string target;
  std::unique_ptr<Device> device;
};

} // namespace attn::tools

#endif // ATTN_TOOLS_RUN_PROGRAM_H
