//===- Targets.cpp - Which processor runs which target --------------------===//

#include "runtime/Targets.h"

#include "runtime/Error.h"
#include "runtime/Types.h"
#include "runtime/cuda/Driver.h"

#include <climits>

using namespace attn;

static constexpr int kAnyLater = INT_MAX;

static constexpr Target kTargets[] = {
    {"cpu", kDLCPU, 0, 0, 0},
    {"sm_89", kDLCUDA, 80, kAnyLater, 8},
    {"sm_90a", kDLCUDA, 90, 90, 9},
    {"sm_100a", kDLCUDA, 100, 100, 10, /*isDefault=*/false},
};

static std::string targetNames() {
  return join(kTargets, ", ", [](const Target &target) { return target.name; });
}

static std::string spellCapability(int capability) {
  return concat(capability / 10, ".", capability % 10);
}

static std::string describe(const cuda::Gpu &gpu) {
  return concat("cuda:", gpu.ordinal, " (", gpu.name,
                ") has compute capability ", spellCapability(gpu.capability()));
}

bool Target::runsOn(DLDevice device) const {
  if (device.device_type != deviceType)
    return false;
  if (deviceType == kDLCPU)
    return true;
  int capability = cuda::findGpu(device.device_id).capability();
  return oldest <= capability && capability <= newest;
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

static std::string describeNeed(const Target *target) {
  if (target->deviceType == kDLCPU)
    return concat(target->name, " needs the CPU");
  return concat(target->name, " needs compute capability ",
                spellCapability(target->oldest),
                target->newest == kAnyLater ? " or later" : "");
}

void attn::failToServe(DLDevice device,
                       const std::vector<const Target *> &targets) {
  std::string needs = join(targets, " and ", describeNeed);
  if (device.device_type == kDLCUDA)
    fail(AttnErrorModule, "the module was compiled for another GPU: ", needs,
         ", but ", describe(cuda::findGpu(device.device_id)));
  fail(AttnErrorValue, "the module has no target for tensors on ",
       spell(device), ": ", needs);
}

DLDevice attn::owningDevice(DLDevice device) {
  if (device.device_type == kDLCPU || device.device_type == kDLCUDAHost)
    return {kDLCPU, 0};
  if (device.device_type == kDLCUDAManaged)
    return {kDLCUDA, device.device_id};
  return device;
}

static const Target &bestTarget(DLDevice device) {
  const Target *best = nullptr;
  for (const Target &target : kTargets)
    if (target.isDefault && target.runsOn(device) &&
        (!best || target.isBetterThan(*best)))
      best = &target;
  if (best)
    return *best;
  if (device.device_type != kDLCUDA)
    fail(AttnErrorValue, "tensors must be on the CPU or a CUDA device, not on ",
         spell(device));
  fail(AttnErrorDevice, describe(cuda::findGpu(device.device_id)),
       ", which none of the targets (", targetNames(), ") serves");
}

AttnError *attnDeviceTarget(DLDevice device, const char **target) {
  return guard([&] {
    requireNonNull(target, "target");
    *target = bestTarget(owningDevice(device)).name;
  });
}

int32_t attnDeviceRuns(DLDevice device, const char *target) {
  bool runs = false;
  attnErrorDestroy(guard([&] {
    runs = target && findTarget(target).runsOn(owningDevice(device));
  }));
  return runs;
}

int32_t attnDeviceCount(void) {
  int32_t count = 0;
  attnErrorDestroy(guard([&] { count = cuda::countGpus(); }));
  return count;
}
