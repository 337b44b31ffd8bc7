//===- Context.h - Choosing the CUDA context of a call ----------*- C++ -*-===//

#ifndef ATTN_RUNTIME_CUDA_CONTEXT_H
#define ATTN_RUNTIME_CUDA_CONTEXT_H

#include <cstdint>

namespace attn::cuda {

/// Makes a context of one GPU current for a scope: the thread's own if it is on
/// that GPU, and otherwise the GPU's primary context, which is the one that
/// PyTorch and the CUDA runtime use.
class ContextScope {
public:
  explicit ContextScope(int ordinal);
  ContextScope(const ContextScope &) = delete;
  ~ContextScope();

  /// Unlike a context's address, this is never reused for another.
  uint64_t id() const { return contextId; }

private:
  unsigned long long contextId = 0;
  bool pushed = false;
};

} // namespace attn::cuda

#endif // ATTN_RUNTIME_CUDA_CONTEXT_H
