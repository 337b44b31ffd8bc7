//===- Kernels.cpp - Loading and launching a module's kernels -------------===//

#include "runtime/cuda/Kernels.h"

#include "runtime/Failure.h"

#include <array>

using namespace attn;
using namespace attn::cuda;

// Values of CUfunction_attribute, CUjit_option, CUstreamCaptureMode and
// CUlaunchAttributeID.
static constexpr int kMaxDynamicSharedBytes = 8;
static constexpr int kErrorLog = 5;
static constexpr int kErrorLogBytes = 6;
static constexpr int kRelaxedCapture = 2;
static constexpr int kProgrammaticSerialization = 6;

/// Before CUDA 12.3, a graph has no edge for a launch that overlaps.
static constexpr int kFirstOverlappingDriver = 12030;

namespace {

/// CUlaunchAttribute.
struct LaunchAttribute {
  int id;
  alignas(8) std::array<int, 16> value;
};

/// CUlaunchConfig.
struct LaunchConfig {
  std::array<unsigned, 3> grid, block;
  unsigned sharedBytes;
  Stream stream;
  const LaunchAttribute *attributes;
  unsigned numAttributes;
};

} // namespace

static const DriverFunction<int *>
    exchangeCaptureMode("cuThreadExchangeStreamCaptureMode");
static const DriverFunction<Module *, const void *, unsigned, int *, void **>
    loadModule("cuModuleLoadDataEx");
static const DriverFunction<Function *, Module, const char *>
    getFunction("cuModuleGetFunction");
static const DriverFunction<Function, int, int>
    setAttribute("cuFuncSetAttribute");
static const DriverFunction<const LaunchConfig *, Function, void **, void **>
    launchKernel("cuLaunchKernelEx");
static const DriverFunction<int *> getVersion("cuDriverGetVersion");

namespace {

/// While a stream is being captured, the driver refuses calls that a replay
/// would miss, and spoils the capture. Loading code is not missed, since it
/// stays loaded.
class RelaxedCapture {
public:
  RelaxedCapture() { exchangeCaptureMode(&mode); }
  RelaxedCapture(const RelaxedCapture &) = delete;
  ~RelaxedCapture() { exchangeCaptureMode.attempt(&mode); }

private:
  int mode = kRelaxedCapture;
};

} // namespace

/// Code is never unloaded, since nothing tells when the last graph that holds
/// one of its kernels is gone. So that opening a module again and again costs
/// no more memory, equal images share one copy in each context.
static Module loadImage(std::string_view image, uint64_t contextId) {
  static std::mutex mutex;
  static auto &loaded = *new std::map<std::pair<uint64_t, std::string>, Module>;

  std::lock_guard lock(mutex);
  auto [found, isNew] = loaded.try_emplace({contextId, std::string(image)});
  Module &module = found->second;
  if (module)
    return module;

  std::array<char, 2048> log{};
  std::array options{kErrorLog, kErrorLogBytes};
  std::array<void *, 2> values{log.data(),
                               reinterpret_cast<void *>(log.size() - 1)};
  // The key is a copy that is aligned, ends in a zero and outlives the module.
  Result result =
      loadModule.attempt(&module, found->first.second.c_str(), options.size(),
                         options.data(), values.data());
  if (result == kSuccess)
    return module;
  loaded.erase(found);
  failWith(result, log[0] ? concat("loading the kernels (", log.data(), ")")
                          : "loading the kernels");
}

static Module loadBestImage(const Record &record, const Gpu &gpu,
                            uint64_t contextId) {
  if (record.cubin.empty() || gpu.major != record.target->cubinMajor)
    return loadImage(record.ptx, contextId);
  try {
    return loadImage(record.cubin, contextId);
  } catch (const Failure &) {
    // A driver that is older than the assembler may still compile the PTX.
    if (record.ptx.empty())
      throw;
    return loadImage(record.ptx, contextId);
  }
}

static void checkSharedMemory(const Record &record, const Gpu &gpu) {
  for (const Kernel &kernel : record.kernels)
    if (kernel.sharedBytes > static_cast<unsigned>(gpu.sharedBytes))
      fail(AttnErrorDevice, "kernel ", kernel.name, " needs ",
           kernel.sharedBytes,
           " bytes of shared memory, but cuda:", gpu.ordinal, " (", gpu.name,
           ") gives a block at most ", gpu.sharedBytes);
}

static LoadedKernels loadKernels(const Record &record, const Gpu &gpu,
                                 uint64_t contextId) {
  LoadedKernels kernels;
  if (record.kernels.empty())
    return kernels;
  checkSharedMemory(record, gpu);
  int version = 0;
  getVersion(&version);
  RelaxedCapture relaxed;
  Module module = loadBestImage(record, gpu, contextId);
  for (const Kernel &kernel : record.kernels) {
    Function function = nullptr;
    Result result = getFunction.attempt(&function, module, kernel.name.c_str());
    if (result == kSuccess && kernel.sharedBytes > 0)
      result = setAttribute.attempt(function, kMaxDynamicSharedBytes,
                                    static_cast<int>(kernel.sharedBytes));
    if (result != kSuccess)
      failWith(result, concat("loading kernel ", kernel.name, " with ",
                              kernel.sharedBytes, " bytes of shared memory"));
    kernels.push_back({&kernel, function,
                       kernel.overlaps && version >= kFirstOverlappingDriver});
  }
  return kernels;
}

const LoadedKernels &KernelCache::load(const Record &record, const Gpu &gpu,
                                       uint64_t contextId) {
  std::lock_guard lock(mutex);
  auto found = byContext.find(contextId);
  if (found == byContext.end())
    found =
        byContext.emplace(contextId, loadKernels(record, gpu, contextId)).first;
  return found->second;
}

void LoadedKernel::launch(int64_t blocks, void **parameters, Stream stream,
                          bool follows) const {
  if (blocks == 0)
    return;
  LaunchAttribute early{kProgrammaticSerialization, {1}};
  LaunchConfig config{{static_cast<unsigned>(blocks), 1, 1},
                      {kernel->threads, 1, 1},
                      kernel->sharedBytes,
                      stream,
                      &early,
                      overlaps && follows ? 1U : 0U};
  Result result = launchKernel.attempt(&config, function, parameters, nullptr);
  if (result != kSuccess)
    failWith(result, concat("launching ", kernel->name, " on ", blocks,
                            " blocks of ", kernel->threads, " threads"));
}
