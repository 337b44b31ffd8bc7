//===- Module.h - A loaded module -------------------------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_MODULE_H
#define ATTN_RUNTIME_MODULE_H

#include "runtime/Record.h"
#include "runtime/cuda/Kernels.h"

#include <deque>

namespace attn {

/// A module's code for one target.
struct Part {
  Record record;
  mutable cuda::KernelCache kernelCache;

  bool runsOn(DLDevice device) const;
};

} // namespace attn

struct AttnModule {
  /// The entries that callers see. Each part has its own code for them.
  const std::vector<AttnEntry> &entries() const {
    return parts.front().record.entries;
  }

  /// The best of the parts that `device` runs. Fails if there is none.
  const attn::Part &partFor(DLDevice device) const;

  /// Never empty.
  std::deque<attn::Part> parts;
  void (*release)(void *) = nullptr;
  void *owner = nullptr;
};

namespace attn {

/// attnModuleCreate, for callers that want a Failure.
AttnModule *createModule(const void *const *table, void (*release)(void *),
                         void *owner);

} // namespace attn

#endif // ATTN_RUNTIME_MODULE_H
