//===- Kernels.h - Loading and launching a module's kernels -----*- C++ -*-===//

#ifndef ATTN_RUNTIME_CUDA_KERNELS_H
#define ATTN_RUNTIME_CUDA_KERNELS_H

#include "runtime/Record.h"
#include "runtime/cuda/Driver.h"

#include <map>
#include <mutex>
#include <vector>

namespace attn::cuda {

struct LoadedKernel {
  const Kernel *kernel;
  Function function;
  /// Whether its blocks can start before the stream's previous kernel ends.
  bool overlaps;

  /// They do so only if it `follows` a kernel of the same call. Beside any
  /// other, they might crowd onto the few multiprocessors that are free.
  /// `blocks` is from 0 to INT32_MAX.
  void launch(int64_t blocks, void **parameters, Stream stream,
              bool follows) const;
};

/// In the order of the record.
using LoadedKernels = std::vector<LoadedKernel>;

/// The kernels of one record, in each context where it has run.
class KernelCache {
public:
  /// The kernels in the current context, which is on `gpu` and has `contextId`.
  const LoadedKernels &load(const Record &record, const Gpu &gpu,
                            uint64_t contextId);

private:
  std::mutex mutex;
  std::map<uint64_t, LoadedKernels> byContext;
};

} // namespace attn::cuda

#endif // ATTN_RUNTIME_CUDA_KERNELS_H
