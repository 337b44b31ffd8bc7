//===- Target.cpp - The targets, and their tile sizes ---------------------===//
//
// With q queries, k keys and head size d, rounded up to 64 channels, a block
// holds
//
//   2 * d * (q * (query stages + staged output) + 2 * k * key stages) bytes
//
// of shared memory: at most 227 KiB on Hopper, and 99 KiB on SM86, SM89 and
// SM120.
//
// For each 64 queries of its warpgroup, a thread holds d/2 registers of output
// and k/2 of scores, and on Hopper k/4 of the previous step's weights. It has
// 255 on sm_89, and on Hopper 240 with two warpgroups, 160 with three or 112
// with four.
//
// Stages are powers of two: a division in the loop costs more than a third
// stage gains.
//
//===----------------------------------------------------------------------===//

#include "attn/Target/Target.h"

namespace mlir::attn {

/// A held channel costs a thread a quarter of a register.
static constexpr Schedule holding(Schedule schedule, int64_t channels,
                                  int64_t forValues = 0) {
  schedule.heldChannels = channels;
  schedule.heldChannelsForValues = forValues;
  return schedule;
}

// clang-format off
static constexpr Schedule kHopperPlain[] = {
  // head, warpgroups, queries, keys, their stages, staged output, turns, late waits
  { 64, 3, 192, 128, 2, 2, true,  true,  false}, // 136 KiB, 128 registers
  {128, 2, 128, 128, 2, 2, true,  true,  true},  // 224 KiB, 160 registers
  {192, 2, 128, 112, 1, 2, false, true,  true},  // 216 KiB, 180 registers
  {256, 2, 128,  80, 1, 2, false, true,  true},  // 224 KiB, 188 registers
};
static constexpr Schedule kHopperMask[] = {
  kHopperPlain[0],
  kHopperPlain[1],
  {192, 2, 128,  96, 1, 2, false, true,  true},  // 192 KiB, 168 registers
  {256, 2, 128,  64, 1, 2, false, true,  true},  // 192 KiB, 176 registers
};
// Longer scalar work needs the products of two other warpgroups to hide under.
static constexpr Schedule kHopperScore[] = {
  { 64, 3, 192,  96, 2, 2, true,  true,  false}, // 120 KiB, 104 registers
  {128, 3, 192,  80, 2, 2, true,  true,  false}, // 224 KiB, 124 registers
  kHopperMask[2],
  {256, 2, 128,  48, 2, 2, false, true,  true},  // 224 KiB, 164 registers
};
static constexpr Schedule kHopperTable[] = {
  { 64, 2, 128, 128, 2, 2, true,  false, false}, // 112 KiB, 128 registers
  {128, 2, 128, 128, 2, 2, true,  true,  false}, // 224 KiB, 160 registers
  {192, 2, 128,  64, 1, 2, true,  true,  true},  // 192 KiB, 144 registers
  {256, 2, 128,  64, 1, 2, false, true,  true},  // 192 KiB, 176 registers
};
// A step's early read takes up to k/2 more registers. At 128 channels, turns
// would make a bias for each pair spill.
static constexpr Schedule kHopperReads[] = {
  { 64, 3, 192,  64, 2, 4, true,  true,  false}, // 136 KiB,  80 registers
  {128, 2, 128, 128, 2, 2, true,  false, false}, // 224 KiB, 160 registers
  {256, 2, 128,  32, 1, 2, false, false, false}, // 128 KiB, 152 registers
};
// The narrowest row for reads does not divide a table's tiles, and up to 128
// channels the rows for tables have room for a read.
static constexpr Schedule kHopperTableReads[] = {
  kHopperTable[0],
  kHopperTable[1],
  kHopperReads[2],
};
// A search holds no values and no output, which leaves registers for a fourth warpgroup.
static constexpr Schedule kHopperSearch =
  { 64, 4, 256,  96, 2, 2, true,  false, false}; // 88 KiB, 48 registers

// On Blackwell a warpgroup owns 128 queries, and a thread holds k registers of
// scores and none of output. Each row of tensor memory has 512 cells, for
//
//   k + warpgroups * (d + k / 2)
//
// of scores, outputs and weights. The output is staged 64 channels at a time. A
// block of one warpgroup shares its multiprocessor if it needs only half of that
// and of shared memory.
static constexpr Schedule kBlackwellPlain[] = {
  { 64, 2, 256, 128, 2, 4, true}, // 224 KiB, 384 cells
  {128, 2, 256, 128, 1, 2, true}, // 224 KiB, 512 cells
  {192, 1, 128,  96, 1, 2, true}, // 208 KiB, 336 cells
  {256, 1, 128,  64, 1, 2, true}, // 208 KiB, 352 cells
};
static constexpr Schedule kBlackwellScore[] = {
  { 64, 2, 256,  96, 2, 4, true}, // 192 KiB, 320 cells
  {128, 2, 256,  96, 1, 2, true}, // 192 KiB, 448 cells
  {192, 2, 256,  64, 1, 2, true}, // 224 KiB, 512 cells
  kBlackwellPlain[3],
};
static constexpr Schedule kBlackwellLongScore[] = {
  { 64, 2, 256,  80, 2, 4, true}, // 176 KiB, 288 cells
  {128, 2, 256,  80, 1, 2, true}, // 176 KiB, 416 cells
  kBlackwellScore[2],
  kBlackwellScore[3],
};
static constexpr Schedule kBlackwellTable[] = {
  { 64, 1, 128, 128, 1, 2, true}, //  96 KiB, 256 cells
  {128, 1, 128,  64, 1, 2, true}, // 112 KiB, 224 cells
  kBlackwellPlain[3],
};
static constexpr Schedule kBlackwellReads[] = {
  kBlackwellTable[1],
  kBlackwellTable[2],
};

// One stage each of k and v has one of them always in flight, and leaves room for
// a second block where shared memory is larger.
static constexpr Schedule kAmperePlain[] = {
  { 64, 1, 128, 128, 1, 1}, // 48 KiB, 192 registers
  {128, 1, 128,  64, 1, 1}, // 64 KiB, 192 registers
  {256, 1,  64,  64, 1, 1}, // 96 KiB, 160 registers
};
static constexpr Schedule kAmpereScore[] = {
  { 64, 1, 128,  64, 1, 1}, // 32 KiB, 128 registers
  {128, 1, 128,  48, 1, 1}, // 56 KiB, 176 registers
  {256, 1,  64,  64, 1, 1}, // 96 KiB, 160 registers
};
static constexpr Schedule kAmpereReads[] = {
  {128, 1,  64,  64, 1, 1}, // 48 KiB,  96 registers
  {256, 1,  64,  32, 1, 1}, // 64 KiB, 144 registers
};

// A sweep by keys holds k and v, stages of q and dout, the scores' gradient (twice
// on Hopper) and, if staged, dq in f32. A thread has k * d / (64 * warpgroups)
// registers of dk and dv, and k * q / (64 * warpgroups) of scores and their
// gradient.
//
// With 64 keys for two warpgroups, those split columns instead of rows. The
// weights then go through shared memory too, and d rounds up to 128.
static constexpr Schedule kHopperKeys[] = {
  // head, warpgroups, queries, keys, their stages, staged dq, turns, late waits, fused, values first
  { 64, 2, 128, 128, 2, 1, true,  false, true, true, false}, // 194 KiB, 192 registers
  {128, 2,  64, 128, 2, 1, true,  false, true, true, true},  // 193 KiB, 208 registers
  {256, 2,  64,  64, 2, 1, false, false, true, true, true},  // 225 KiB, 192 registers
};
// These leave a region many registers, and add to dq twice as often.
static constexpr Schedule kHopperKeysLong[] = {
  { 64, 1,  64,  64, 2, 1, true,  false, false}, //  82 KiB, 128 registers
  {128, 2,  64,  64, 2, 1, true,  false, false}, // 161 KiB,  96 registers
  {256, 2,  64,  64, 2, 1, false, false, false}, // 225 KiB, 192 registers
};
// At 128 channels a learned bias spills 13 registers, and is still a third faster.
static constexpr Schedule kHopperKeysReads[] = {
  kHopperKeysLong[0],
  kHopperKeys[1],
  kHopperKeysLong[2],
};
// 64 keys of 256 channels leave no room for the 64 queries that dq needs.
static constexpr Schedule kAmpereKeys[] = {
  { 64, 1,  64,  64, 2, 1},                             // 57 KiB, 128 registers
  {128, 1,  64,  64, 1, 1},                             // 73 KiB, 192 registers
  {256, 1,  32,  64, 1, 1, false, false, false, false}, // 97 KiB, 160 registers
};
// A second warpgroup halves the additions to dq, and leaves no register for a region.
static constexpr Schedule kAmpereKeysPlain[] = {
  { 64, 2, 128, 128, 1, 1},                             // 97 KiB, 192 registers
  kAmpereKeys[1],
  holding(kAmpereKeys[2], 192, 256),                    // 97 KiB, 208 registers
};
// Blackwell's backward takes the way of Ampere. The cost of a spill is not
// measured there, so regions get the room to have none.
static constexpr Schedule kBlackwellKeysScore[] = {
  {128, 1,  32,  64, 2, 1, false, false, false, false}, // 65 KiB, 96 registers
};

// A sweep by queries holds q and dout, and stages of k and v. A thread has d/2
// registers of dq, and k of scores and their gradient.
static constexpr Schedule kHopperQueries[] = {
  {128, 2, 128, 128, 1, 2, true,  false, true}, // 224 KiB, 192 registers
  {256, 2, 128,  32, 1, 2, false, false, true}, // 192 KiB, 160 registers
};
static constexpr Schedule kHopperQueriesScore[] = {
  { 64, 3, 192,  64, 2, 2, true},  // 152 KiB,  96 registers
  {128, 2, 128,  64, 1, 2, true},  // 160 KiB, 128 registers
  {256, 2, 128,  32, 1, 2, false}, // 192 KiB, 160 registers
};
static constexpr Schedule kHopperQueriesTable[] = {
  kHopperQueriesScore[1],
  kHopperQueriesScore[2],
};
static constexpr Schedule kAmpereQueries[] = {
  {128, 1,  64,  64, 1, 2}, // 96 KiB, 128 registers
  {256, 1,  64,  32, 1, 1}, // 96 KiB, 160 registers
};
static constexpr Schedule kAmpereQueriesPlain[] = {
  kAmpereQueries[0],
  holding(kAmpereQueries[1], 192), // 96 KiB, 208 registers
};

// A split is bound by memory, and keeps 128 KiB on its way to a multiprocessor.
// Above 128 channels, two warpgroups divide the columns. Past 256, a kernel
// takes 256 of the values, unless they are in the keys. Up to there, bf16 weights
// are held twice, for their high and their low half.
static constexpr Schedule kHopperSplit[] = {
  { 64, 1,  64,  64, 1, 4}, //  72 KiB,  96 registers
  {128, 1,  64,  64, 1, 2}, //  80 KiB, 128 registers
  {256, 2,  64,  64, 1, 2}, // 177 KiB,  96 registers
  {576, 2,  64,  32, 1, 2}, // 185 KiB,  76 registers
};
static constexpr Schedule kBlackwellSplit[] = {
  { 64, 1, 128,  64, 1, 4}, //  80 KiB, 192 cells
  {128, 1, 128,  64, 1, 2}, //  96 KiB, 256 cells
  {256, 1, 128,  64, 1, 2}, // 192 KiB, 384 cells
};
static constexpr Schedule kAmpereSplit[] = {
  {128, 1,  64,  64, 1, 2}, // 80 KiB, 128 registers
  {256, 1,  64,  64, 1, 1}, // 96 KiB, 192 registers
  {576, 1,  64,  16, 1, 1}, // 98 KiB, 140 registers
};
static constexpr Schedule kHopperWide = holding({576, 2, 64, 64, 1, 2, false, false, true}, 256); // 225 KiB, 216 registers

// A small window leaves a block few steps, so several blocks must share a
// multiprocessor to hide each other's first loads. Reads take more registers.
struct SmallSchedule {
  Schedule schedule;
  int64_t residentBlocks, withReads;
};
static constexpr SmallSchedule kSmall[][3] = {
  {{{ 32, 1, 64, 112, 1, 1}, 4, 2}, {{64, 1, 64, 112, 1, 1}, 3, 2}, {{128, 1, 64, 112, 1, 1}, 2, 2}}, // Forward
  {{{ 32, 1, 64,  64, 1, 1}, 3, 2}, {{64, 1, 64,  64, 2, 1}, 2, 2}, {{128, 1, 64,  64, 1, 1}, 2, 2}}, // KeySweep
  {{{ 32, 1, 64,  64, 1, 2}, 3, 2}, {{64, 1, 64,  64, 1, 2}, 2, 2}, {{128, 1, 64,  64, 1, 2}, 2, 2}}, // QuerySweep
};

static constexpr Target kTargets[] = {
  // 64 queries are eight AVX2 registers.
  {"cpu", Generation::Cpu, "", "", 0, 64, 64, {}},
  // Code for sm_80 also runs on SM86, SM89 and, as PTX, on all that came later.
  {"sm_89", Generation::Ampere, "sm_80", "+ptx70", 99 * 1024, 1, 16,
   {{{kAmperePlain, kAmperePlain, kAmpereScore, kAmpereScore, kAmperePlain, kAmpereReads, kAmpereReads},
     {kAmpereKeysPlain, kAmpereKeys, kAmpereKeys, kAmpereKeys, kAmpereKeys, kAmpereKeys, kAmpereKeys},
     {kAmpereQueriesPlain, kAmpereQueries, kAmpereQueries, kAmpereQueries, kAmpereQueries, kAmpereQueries, kAmpereQueries},
     {kAmpereSplit, kAmpereSplit, kAmpereSplit, kAmpereSplit, kAmpereSplit, kAmpereSplit, kAmpereSplit}}}},
  // The lowering keeps 8 bytes, for a barrier of its own.
  {"sm_90a", Generation::Hopper, "sm_90a", "+ptx86", 227 * 1024 - 8, 1, 16,
   {{{kHopperPlain, kHopperMask, kHopperScore, kHopperScore, kHopperTable, kHopperReads, kHopperTableReads},
     {kHopperKeys, kHopperKeys, kHopperKeys, kHopperKeysLong, kHopperKeys, kHopperKeysReads, kHopperKeysReads},
     {kHopperQueries, kHopperQueries, kHopperQueriesScore, kHopperQueriesScore, kHopperQueriesTable, kHopperQueriesTable, kHopperQueriesTable},
     {kHopperSplit, kHopperSplit, kHopperSplit, kHopperSplit, kHopperSplit, kHopperSplit, kHopperSplit}}}},
  // It keeps 16 more, for the address of tensor memory and a barrier that frees it.
  {"sm_100a", Generation::Blackwell, "sm_100a", "+ptx86", 227 * 1024 - 24, 1, 16,
   {{{kBlackwellPlain, kBlackwellPlain, kBlackwellScore, kBlackwellLongScore, kBlackwellTable, kBlackwellReads, kBlackwellReads},
     {{{}, {}, kBlackwellKeysScore, kBlackwellKeysScore, {}, kBlackwellKeysScore, kBlackwellKeysScore}},
     {},
     {kBlackwellSplit, kBlackwellSplit, kBlackwellSplit, kBlackwellSplit, kBlackwellSplit, kBlackwellSplit, kBlackwellSplit}}}},
};
// clang-format on

Schedule Target::getSchedule(Walk walk, int64_t headSize, Demand demand) const {
  for (Schedule row :
       schedules[static_cast<size_t>(walk)][static_cast<size_t>(demand)]) {
    // Blackwell's rows for a sweep by keys keep the way of Ampere.
    if (generation != Generation::Blackwell || walk != Walk::KeySweep)
      row.generation = generation;
    if (headSize <= row.headSize)
      return row;
  }
  return getAlikeSchedule(walk, headSize, demand);
}

Schedule getAlikeSchedule(Walk walk, int64_t headSize, Demand demand) {
  return lookUpTarget("sm_89")->getSchedule(walk, headSize, demand);
}

Schedule adaptToSearch(Schedule schedule) {
  // Steps differ too much in length for warpgroups to wait for each other.
  schedule.takeTurns = false;
  // With narrow heads it reads so little that the longest items of all heads
  // may go first. Otherwise k takes the room of v.
  if (schedule.generation != Generation::Hopper || schedule.headSize > 64) {
    schedule.keyStages *= 2;
    return schedule;
  }
  if (schedule.warpgroups == 3) {
    schedule = kHopperSearch;
    schedule.generation = Generation::Hopper;
  }
  schedule.cacheBytes = int64_t{1} << 30;
  return schedule;
}

std::optional<Schedule> getWideSchedule(const Target &target,
                                        int64_t valueSize) {
  // A product has at most 256 columns.
  if (target.generation != Generation::Hopper ||
      valueSize > 256 * kHopperWide.warpgroups)
    return std::nullopt;
  Schedule schedule = kHopperWide;
  schedule.generation = target.generation;
  schedule.values = Schedule::Values::InKeys;
  return schedule;
}

std::optional<Schedule> getSmallSchedule(Walk walk, int64_t headSize,
                                         Demand demand) {
  for (SmallSchedule row : kSmall[static_cast<size_t>(walk)]) {
    if (headSize > row.schedule.headSize)
      continue;
    row.schedule.residentBlocks =
        demand == Demand::Mask ? row.residentBlocks : row.withReads;
    return row.schedule;
  }
  return std::nullopt;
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
