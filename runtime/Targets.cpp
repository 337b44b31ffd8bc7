//===- Targets.cpp - Which processor runs which target --------------------===//

#include "runtime/Targets.h"

#include "runtime/Error.h"
#include "runtime/Types.h"
#include "runtime/cuda/Driver.h"

using namespace attn;

static constexpr Target kTargets[] = {
    {"cpu", kDLCPU, 0, 0},
    {"sm_90a", kDLCUDA, 9, 0},
};

static std::string targetNames() {
  return join(kTargets, ", ", [](const Target &target) { return target.name; });
}

static bool runsOn(const Target &target, const cuda::Gpu &gpu) {
  return target.deviceType == kDLCUDA && target.major == gpu.major &&
         target.minor == gpu.minor;
}

static std::string describe(const cuda::Gpu &gpu) {
  return concat("cuda:", gpu.ordinal, " (", gpu.name,
                ") has compute capability ", gpu.major, ".", gpu.minor);
}

const Target &attn::findTarget(std::string_view name) {
  for (const Target &target : kTargets)
    if (name == target.name)
      return target;
  fail(AttnErrorModule, "the module was compiled for ", name,
       ", but this release runs only ", targetNames());
}

static bool cpuSupports(std::string_view level) {
#ifdef __x86_64__
  if (level == "x86-64")
    return true;
  if (level == "x86-64-v3")
    return __builtin_cpu_supports("x86-64-v3");
  if (level == "x86-64-v4")
    return __builtin_cpu_supports("x86-64-v4");
#endif
  return level == "generic";
}

void attn::requireCpuLevel(std::string_view level) {
  if (!cpuSupports(level))
    fail(AttnErrorModule, "the module was compiled for another CPU: it needs ",
         level, ", which this one lacks");
}

void attn::requireGpu(const Target &target, int ordinal) {
  const cuda::Gpu &gpu = cuda::findGpu(ordinal);
  if (!runsOn(target, gpu))
    fail(AttnErrorModule,
         "the module was compiled for another GPU: ", target.name,
         " needs compute capability ", target.major, ".", target.minor,
         ", but ", describe(gpu));
}

DLDevice attn::owningDevice(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost)
    return {kDLCPU, 0};
  if (device.device_type == kDLCUDAManaged)
    return {kDLCUDA, device.device_id};
  return device;
}

static const char *targetOf(DLDevice device) {
  if (device.device_type == kDLCPU)
    return "cpu";
  if (device.device_type != kDLCUDA)
    fail(AttnErrorValue, "tensors must be on the CPU or a CUDA device, not on ",
         spell(device));
  const cuda::Gpu &gpu = cuda::findGpu(device.device_id);
  for (const Target &target : kTargets)
    if (runsOn(target, gpu))
      return target.name;
  fail(AttnErrorDevice, describe(gpu), ", which none of the targets (",
       targetNames(), ") serves");
}

AttnError *attnDeviceTarget(DLDevice device, const char **target) {
  return guard([&] {
    requireNonNull(target, "target");
    *target = targetOf(owningDevice(device));
  });
}

int32_t attnDeviceCount(void) {
  int32_t count = 0;
  attnErrorDestroy(guard([&] { count = cuda::countGpus(); }));
  return count;
}
