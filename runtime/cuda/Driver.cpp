//===- Driver.cpp - The CUDA driver, opened at first use ------------------===//

#include "runtime/cuda/Driver.h"

#include "runtime/Failure.h"

#include <array>
#include <dlfcn.h>
#include <vector>

using namespace attn;
using namespace attn::cuda;

// Values of CUdevice_attribute.
static constexpr int kMultiprocessorCount = 16;
static constexpr int kComputeCapabilityMajor = 75;
static constexpr int kComputeCapabilityMinor = 76;
static constexpr int kMaxSharedBytesPerBlock = 97;

static const DriverFunction<int *> getDeviceCount("cuDeviceGetCount");
static const DriverFunction<Device *, int> getDevice("cuDeviceGet");
static const DriverFunction<char *, int, Device> getName("cuDeviceGetName");
static const DriverFunction<int *, int, Device>
    getAttribute("cuDeviceGetAttribute");

static std::string describe(void *library, Result result) {
  auto ask = [&](const char *name) {
    using Describe = Result (*)(Result, const char **);
    auto function = reinterpret_cast<Describe>(dlsym(library, name));
    const char *text = nullptr;
    if (function && function(result, &text) == kSuccess && text)
      return std::string(text);
    return concat("error ", result);
  };
  return concat(ask("cuGetErrorString"), " (", ask("cuGetErrorName"), ")");
}

namespace {

struct Library {
  void *handle = nullptr;
  /// Why the driver cannot be used; empty if it can.
  std::string problem;
};

} // namespace

static Library openLibrary() {
  void *handle = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!handle)
    return {nullptr, concat("no CUDA driver was found: ", dlerror())};
  auto init = reinterpret_cast<Result (*)(unsigned)>(dlsym(handle, "cuInit"));
  if (!init)
    return {nullptr, "libcuda.so.1 is not a CUDA driver: it lacks cuInit"};
  if (Result result = init(0); result != kSuccess)
    return {nullptr,
            "the CUDA driver cannot start: " + describe(handle, result)};
  return {handle, ""};
}

static void *library() {
  static const Library &opened = *new Library(openLibrary());
  if (!opened.handle)
    fail(AttnErrorDevice, opened.problem);
  return opened.handle;
}

void *cuda::findSymbol(const char *name) {
  void *symbol = dlsym(library(), name);
  if (!symbol)
    fail(AttnErrorDevice, "the CUDA driver is too old: it lacks ", name);
  return symbol;
}

void cuda::failWith(Result result, const std::string &what) {
  fail(AttnErrorDevice, what, " failed: ", describe(library(), result));
}

static Gpu queryGpu(int ordinal) {
  Gpu gpu{};
  gpu.ordinal = ordinal;
  getDevice(&gpu.handle, ordinal);
  std::array<char, 256> name{};
  getName(name.data(), name.size() - 1, gpu.handle);
  gpu.name = name.data();
  getAttribute(&gpu.major, kComputeCapabilityMajor, gpu.handle);
  getAttribute(&gpu.minor, kComputeCapabilityMinor, gpu.handle);
  getAttribute(&gpu.multiprocessors, kMultiprocessorCount, gpu.handle);
  getAttribute(&gpu.sharedBytes, kMaxSharedBytesPerBlock, gpu.handle);
  return gpu;
}

static std::vector<Gpu> queryGpus() {
  int count = 0;
  getDeviceCount(&count);
  std::vector<Gpu> found;
  found.reserve(count);
  for (int ordinal = 0; ordinal < count; ++ordinal)
    found.push_back(queryGpu(ordinal));
  return found;
}

/// Never destroyed: a thread may still be in a call while the process exits.
static const std::vector<Gpu> &gpus() {
  static const auto &all = *new std::vector<Gpu>(queryGpus());
  return all;
}

int cuda::countGpus() { return static_cast<int>(gpus().size()); }

const Gpu &cuda::findGpu(int ordinal) {
  if (ordinal < 0 || ordinal >= countGpus())
    fail(AttnErrorDevice, "there is no device cuda:", ordinal,
         "; the driver reports ", countGpus());
  return gpus()[ordinal];
}
