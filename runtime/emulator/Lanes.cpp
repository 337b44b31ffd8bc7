//===- Lanes.cpp - Instructions that move data among lanes ----------------===//

#include "runtime/emulator/Block.h"

#include <cstring>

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

//===----------------------------------------------------------------------===//
// ldmatrix and stmatrix
//
// Lane 8m + r gives the address of row r of matrix m. Register m of each lane
// holds two elements of that matrix, in the order of the lanes.
//===----------------------------------------------------------------------===//

namespace {

constexpr int kSide = 8;

struct Matrix {
  Matrix transposed() const {
    Matrix result;
    for (int row = 0; row < kSide; ++row)
      for (int column = 0; column < kSide; ++column)
        result.rows[column][row] = rows[row][column];
    return result;
  }

  uint16_t *pairOf(int lane) { return &rows[lane / 4][lane % 4 * 2]; }

  std::array<std::array<uint16_t, kSide>, kSide> rows;
};

struct MatrixOperands {
  uint32_t address;
  uint32_t *registers;
};

} // namespace

void emulator::attnEmuLoadMatrices(Thread *self, Place place, uint32_t address,
                                   int32_t count, int32_t transposed,
                                   uint32_t *registers) {
  MatrixOperands mine{address, registers};
  auto load = [&](Lanes<MatrixOperands> lanes) {
    SharedMemory &shared = self->block->shared;
    for (int m = 0; m < count; ++m) {
      Matrix matrix;
      for (int row = 0; row < kSide; ++row)
        std::memcpy(&matrix.rows[row],
                    shared.read(lanes[kSide * m + row].address, kChunkBytes),
                    kChunkBytes);
      if (transposed)
        matrix = matrix.transposed();
      for (int lane = 0; lane < kLanes; ++lane)
        std::memcpy(&lanes[lane].registers[m], matrix.pairOf(lane),
                    sizeof(uint32_t));
    }
  };
  execute(self, place, [&] { together(*self, &mine, load); });
}

void emulator::attnEmuStoreMatrices(Thread *self, Place place, uint32_t address,
                                    int32_t count, int32_t transposed,
                                    uint32_t *registers) {
  MatrixOperands mine{address, registers};
  auto store = [&](Lanes<MatrixOperands> lanes) {
    SharedMemory &shared = self->block->shared;
    for (int m = 0; m < count; ++m) {
      Matrix matrix;
      for (int lane = 0; lane < kLanes; ++lane)
        std::memcpy(matrix.pairOf(lane), &lanes[lane].registers[m],
                    sizeof(uint32_t));
      if (transposed)
        matrix = matrix.transposed();
      for (int row = 0; row < kSide; ++row)
        std::memcpy(shared.write(lanes[kSide * m + row].address, kChunkBytes,
                                 self->warp->index),
                    &matrix.rows[row], kChunkBytes);
    }
  };
  execute(self, place, [&] { together(*self, &mine, store); });
}
