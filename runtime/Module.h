//===- Module.h - A loaded module -------------------------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_MODULE_H
#define ATTN_RUNTIME_MODULE_H

#include "runtime/Record.h"
#include "runtime/cuda/Kernels.h"

struct AttnModule {
  attn::Record record;
  mutable attn::cuda::KernelCache kernelCache;
  void (*release)(void *) = nullptr;
  void *owner = nullptr;
};

namespace attn {

/// attnModuleCreate, for callers that want a Failure.
AttnModule *createModule(const void *const *table, void (*release)(void *),
                         void *owner);

} // namespace attn

#endif // ATTN_RUNTIME_MODULE_H
