//===- WarpMatrices.cpp - ldmatrix, stmatrix and mma.sync -----------------===//

#include "runtime/emulator/Block.h"
#include "runtime/emulator/Fragments.h"

#include <cstring>
#include <memory>

using namespace attn;
using namespace attn::emulator;

namespace {

/// One register of every lane.
using Register = std::array<uint32_t, kLanes>;

/// Row by row, its pairs of elements are in the order of the lanes that hold
/// them, so its bytes are those of a Register.
constexpr int kSide = 8;
using Matrix = std::array<std::array<uint16_t, kSide>, kSide>;

} // namespace

static Matrix orient(const Matrix &matrix, const MatrixStep &step) {
  if (!step.transposed)
    return matrix;
  Matrix transposed;
  for (int row = 0; row < kSide; ++row)
    for (int column = 0; column < kSide; ++column)
      transposed[column][row] = matrix[row][column];
  return transposed;
}

/// Lane 8m + r gives the address of row r of matrix m.
static uint32_t addressOf(const Register *file, const MatrixStep &step,
                          uint32_t matrix, int row) {
  return file[step.operands[0]][kSide * matrix + row];
}

static void load(SharedMemory &shared, const Agent &warp, Register *file,
                 const MatrixStep &step) {
  for (uint32_t m = 0; m < step.count; ++m) {
    Matrix matrix;
    for (int row = 0; row < kSide; ++row)
      std::memcpy(&matrix[row],
                  shared.read(addressOf(file, step, m, row), kChunkBytes, warp),
                  kChunkBytes);
    file[step.result + m] = bitCast<Register>(orient(matrix, step));
  }
}

static void store(SharedMemory &shared, const Agent &warp, const Register *file,
                  const MatrixStep &step) {
  for (uint32_t m = 0; m < step.count; ++m) {
    Matrix matrix = orient(bitCast<Matrix>(file[step.operands[1 + m]]), step);
    for (int row = 0; row < kSide; ++row)
      std::memcpy(
          shared.write(addressOf(file, step, m, row), kChunkBytes, warp),
          &matrix[row], kChunkBytes);
  }
}

static void multiply(Register *file, const MatrixStep &step) {
  constexpr int kColumns = 8;
  const uint32_t *aAt = step.operands, *bAt = aAt + 4, *cAt = bAt + 2;
  LeftOperand a;
  uint32_t b[kColumns][kInner / 2];
  Column sums[kColumns];
  // Unrolled, every position is a constant.
#pragma GCC unroll 32
  for (int lane = 0; lane < kLanes; ++lane) {
    for (int n = 0; n < 4; ++n) {
      pairOf(a, lane, n) = file[aAt[n]][lane];
      sumOf(sums, lane, n) = bitCast<float>(file[cAt[n]][lane]);
    }
    // A group holds a column of B, and the second register is 8 rows down.
    for (int n = 0; n < 2; ++n)
      b[lane / 4][lane % 4 + 4 * n] = file[bAt[n]][lane];
  }
  multiplyAdd(step.element, a, b, Major::K, sums, kColumns);
  Register *d = file + step.result;
#pragma GCC unroll 32
  for (int lane = 0; lane < kLanes; ++lane)
    for (int n = 0; n < 4; ++n)
      d[n][lane] = bitCast<uint32_t>(sumOf(sums, lane, n));
}

static void runStep(Thread &self, Lanes<uint32_t> lanes, Register *file,
                    const MatrixStep &step) {
  switch (step.kind) {
  case MatrixStep::Get:
    for (int lane = 0; lane < kLanes; ++lane)
      file[step.result][lane] = (&lanes[lane])[step.operands[0]];
    return;
  case MatrixStep::Put:
    for (int lane = 0; lane < kLanes; ++lane)
      (&lanes[lane])[step.result] = file[step.operands[0]][lane];
    return;
  case MatrixStep::Load:
    return load(self.block->shared, self.warp->agent, file, step);
  case MatrixStep::Store:
    return store(self.block->shared, self.warp->agent, file, step);
  case MatrixStep::Multiply:
    return multiply(file, step);
  }
}

void emulator::attnEmuMatrixSteps(Thread *self, Place place,
                                  const MatrixStep *steps, int32_t count,
                                  int32_t registers, uint32_t *slots) {
  execute(self, place, [&] {
    together(*self, slots, [&](Lanes<uint32_t> lanes) {
      std::unique_ptr<Register[]> file(new Register[registers]);
      for (int32_t n = 0; n < count; ++n)
        runStep(*self, lanes, file.get(), steps[n]);
    });
  });
}
