//===- Target.cpp - The targets, and their tile sizes ---------------------===//
//
// On Hopper a block has 227 KiB of shared memory. With q queries, k keys and
// head size d, each rounded up to 64 channels, it holds
//
//   2 * d * (q * (query stages + staged output) + 2 * k * key stages) bytes.
//
// A thread holds d/2 registers of output, k/2 of scores and k/4 of the previous
// step's weights, out of 232 or more with two warpgroups and 160 with three.
//
//===----------------------------------------------------------------------===//

#include "attn/Target/Target.h"

namespace mlir::attn {

// clang-format off
static constexpr Schedule kHopperLight[] = {
  // head, warpgroups, keys, query stages, key stages, staged, turns
  { 64, 3, 128, 2, 3, true,  true},  // 168 KiB, 128 registers
  {128, 2, 128, 2, 2, true,  true},  // 224 KiB, 160 registers
  {192, 2, 112, 1, 2, false, true},  // 216 KiB, 180 registers
  {256, 2,  80, 1, 2, false, true},  // 224 KiB, 188 registers
};
static constexpr Schedule kHopperModerate[] = {
  { 64, 2, 128, 2, 3, true,  true},  // 144 KiB, 128 registers
  {128, 2, 128, 2, 2, true,  true},  // 224 KiB, 160 registers
  {192, 2,  64, 1, 2, true,  true},  // 192 KiB, 144 registers
  {256, 2,  64, 1, 2, false, true},  // 192 KiB, 176 registers
};
static constexpr Schedule kHopperHeavy[] = {
  {128, 2,  64, 1, 2, true,  false}, // 128 KiB, 112 registers
  {256, 2,  32, 1, 2, false, false}, // 128 KiB, 152 registers
};
// clang-format on

static constexpr Target kTargets[] = {
    // 64 queries are eight AVX2 registers.
    {"cpu", "", 0, 64, 64, {}},
    {"sm_90a",
     "+ptx86",
     227 * 1024,
     1,
     16,
     {kHopperLight, kHopperModerate, kHopperHeavy}},
};

Schedule Target::getSchedule(int64_t headSize, Demand demand) const {
  return *llvm::find_if(
      schedules[static_cast<size_t>(demand)],
      [&](const Schedule &row) { return headSize <= row.headSize; });
}

const Target *lookUpTarget(StringRef name) {
  for (const Target &target : kTargets)
    if (target.name == name)
      return &target;
  return nullptr;
}

const Target *findTarget(StringRef name, Location location) {
  if (const Target *target = lookUpTarget(name))
    return target;
  InFlightDiagnostic error = emitError(location, "the target must be one of ");
  for (const Target &target : kTargets)
    error << target.name << ", ";
  error << "but is '" << name.str() << "'";
  return nullptr;
}

const Target *findGpuTarget(StringRef name, Location location) {
  const Target *target = findTarget(name, location);
  if (!target || target->isGpu())
    return target;
  emitError(location, "the target must be a GPU, but is ") << target->name;
  return nullptr;
}

} // namespace mlir::attn
