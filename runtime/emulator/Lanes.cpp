//===- Lanes.cpp - Instructions that move data among lanes ----------------===//

#include "runtime/emulator/Block.h"

using namespace attn;
using namespace attn::emulator;

static void requireWholeWarp(uint32_t mask) {
  if (~mask)
    fault("only a mask of the whole warp is modelled, not ", mask);
}

void emulator::attnEmuSyncWarp(Thread *self, Place place, uint32_t mask) {
  execute(self, place, [&] {
    requireWholeWarp(mask);
    together(*self, [] {});
  });
}

int32_t emulator::attnEmuElect(Thread *self, Place place, uint32_t mask) {
  attnEmuSyncWarp(self, place, mask);
  return self->lane() == self->block->leader;
}

/// The lane that `lane` reads. `c` holds the last lane of a segment in its low
/// byte, and in the next the bits that number the segments.
static int findSource(Shuffle mode, int lane, int b, int c) {
  int segmentBits = c >> 8 & (kLanes - 1), first = lane & segmentBits;
  int limit = first | (c & (kLanes - 1) & ~segmentBits);
  b &= kLanes - 1;
  if (mode == Shuffle::Up)
    return lane - b >= limit ? lane - b : lane;
  int source = mode == Shuffle::Down        ? lane + b
               : mode == Shuffle::Butterfly ? lane ^ b
                                            : first | (b & ~segmentBits);
  return source <= limit ? source : lane;
}

uint32_t emulator::attnEmuShuffle(Thread *self, Place place, uint32_t mask,
                                  Shuffle mode, uint32_t value, int32_t b,
                                  int32_t c) {
  struct Operands {
    uint32_t value;
    int source;
    uint32_t result;
  } mine{value, findSource(mode, self->lane(), b, c), 0};
  execute(self, place, [&] {
    requireWholeWarp(mask);
    together(*self, &mine, [](Lanes<Operands> lanes) {
      for (int lane = 0; lane < kLanes; ++lane)
        lanes[lane].result = lanes[lanes[lane].source].value;
    });
  });
  return mine.result;
}

uint32_t emulator::attnEmuVote(Thread *self, Place place, uint32_t mask,
                               Vote mode, int32_t predicate) {
  uint32_t ballot = predicate ? self->laneBit() : 0;
  execute(self, place, [&] {
    requireWholeWarp(mask);
    together(*self, &ballot, [](Lanes<uint32_t> lanes) {
      for (int lane = 1; lane < kLanes; ++lane)
        lanes[0] |= lanes[lane];
      for (int lane = 1; lane < kLanes; ++lane)
        lanes[lane] = lanes[0];
    });
  });
  if (mode == Vote::Ballot)
    return ballot;
  if (mode == Vote::Any)
    return ballot != 0;
  return ballot == mask || (mode == Vote::Uniform && ballot == 0);
}
