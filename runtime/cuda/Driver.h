//===- Driver.h - The CUDA driver, opened at first use ----------*- C++ -*-===//
//
// The driver's ABI is stable, so the few declarations that are needed stand
// here, and the project builds and loads without CUDA.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_RUNTIME_CUDA_DRIVER_H
#define ATTN_RUNTIME_CUDA_DRIVER_H

#include <atomic>
#include <cstdint>
#include <string>

namespace attn::cuda {

using Result = int;
using Device = int;
using Context = struct OpaqueContext *;
using Module = struct OpaqueModule *;
using Function = struct OpaqueFunction *;
using Stream = void *;

inline constexpr Result kSuccess = 0;

/// The driver's function `name`. Fails if there is no working driver.
void *findSymbol(const char *name);

/// Fails with the driver's words for `result`.
[[noreturn]] void failWith(Result result, const std::string &what);

/// A function of the driver, looked up when it is first called.
template <typename... Args>
class DriverFunction {
public:
  constexpr explicit DriverFunction(const char *name) : name(name) {}

  /// Returns the driver's status.
  Result attempt(Args... args) const {
    void *found = address.load(std::memory_order_acquire);
    if (!found)
      address = found = findSymbol(name);
    return reinterpret_cast<Result (*)(Args...)>(found)(args...);
  }

  /// Fails unless the driver reports success.
  void operator()(Args... args) const {
    if (Result result = attempt(args...); result != kSuccess)
      failWith(result, name);
  }

private:
  const char *name;
  mutable std::atomic<void *> address = nullptr;
};

struct Gpu {
  int ordinal;
  Device handle;
  std::string name;
  int major, minor;
  int multiprocessors;
  /// The most shared memory that a block can ask for.
  int sharedBytes;

  int capability() const { return 10 * major + minor; }
};

/// Both fail, with the reason, if there is no working driver.
int countGpus();
const Gpu &findGpu(int ordinal);

} // namespace attn::cuda

#endif // ATTN_RUNTIME_CUDA_DRIVER_H
