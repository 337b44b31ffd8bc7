//===- ThreadPool.h - Parallel loops on the CPU -----------------*- C++ -*-===//

#ifndef ATTN_RUNTIME_THREADPOOL_H
#define ATTN_RUNTIME_THREADPOOL_H

#include <cstdint>
#include <functional>

namespace attn {

using RangeBody = std::function<void(int64_t begin, int64_t end)>;

/// Runs `body`, which must not throw, on disjoint ranges that cover [0, count),
/// and returns when all are done. At most `maxThreads` threads work on it, or
/// one for each core if that is 0. Each has 1 MiB of stack to spare.
void parallelFor(int64_t count, int maxThreads, const RangeBody &body);

} // namespace attn

#endif // ATTN_RUNTIME_THREADPOOL_H
