//===- GlobalMemory.h - The memory that a call may touch --------*- C++ -*-===//

#ifndef ATTN_RUNTIME_EMULATOR_GLOBALMEMORY_H
#define ATTN_RUNTIME_EMULATOR_GLOBALMEMORY_H

#include "runtime/emulator/Instructions.h"

#include <string>
#include <vector>

namespace attn::emulator {

/// Bytes of this value are a NaN in every float type.
inline constexpr int kPoison = 0xFF;

class GlobalMemory {
public:
  /// From a tensor's first byte to its last, with any gaps between its rows.
  struct Region {
    uintptr_t begin, end;
    bool writable;
    std::string name;

    bool holds(uintptr_t address, size_t bytes) const {
      return address >= begin && address < end && bytes <= end - address;
    }
    bool allows(uintptr_t address, size_t bytes, Access access) const {
      return holds(address, bytes) && (writable || access == Access::Read);
    }
    Window getWindow(size_t bytes) const {
      return {begin, end - begin - bytes + 1};
    }
  };

  /// What every kernel may read.
  static const Region &getZeros();

  /// Poisons the outputs, and the `workspaceBytes` that the call needs.
  GlobalMemory(const AttnCall &call, size_t workspaceBytes);

  /// Faults unless the bytes lie in one tensor or in the workspace, or if they
  /// are an input's and are written. Returns where a like access may start.
  Window check(uintptr_t address, size_t bytes, Access access) const {
    for (const Region &region : regions)
      if (region.allows(address, bytes, access))
        return region.getWindow(bytes);
    if (getZeros().allows(address, bytes, access))
      return getZeros().getWindow(bytes);
    refuse(address, bytes, access);
  }

private:
  void add(const DLTensor &tensor, bool writable, std::string name);
  [[noreturn]] void refuse(uintptr_t address, size_t bytes,
                           Access access) const;

  std::vector<Region> regions;
};

} // namespace attn::emulator

#endif // ATTN_RUNTIME_EMULATOR_GLOBALMEMORY_H
