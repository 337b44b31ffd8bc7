//===- Tcgen05.cpp - The operands of tcgen05's instructions ---------------===//

#include "runtime/emulator/Block.h"
#include "runtime/emulator/Descriptor.h"

#include <cstring>

using namespace attn;
using namespace attn::emulator;

using Role = TensorMemory::Role;

namespace {

/// What a lane brings to an instruction of its warp.
struct Operands {
  uint32_t address;
  uint32_t *registers = nullptr;
};

} // namespace

/// Runs `body` once for the warp, whose lanes must all give one address.
template <typename Body>
static void uniformly(Thread *self, Place place, Operands mine, Body body) {
  execute(self, place, [&] {
    together(*self, &mine, [&](Lanes<Operands> lanes) {
      for (int lane = 1; lane < kLanes; ++lane)
        if (lanes[lane].address != lanes[0].address)
          fault("divergent warp: lanes 0 and ", lane, " give other addresses");
      body(lanes);
    });
  });
}

void emulator::attnEmuTmemAllocate(Thread *self, Place place, uint32_t to,
                                   uint32_t columns) {
  uniformly(self, place, {to}, [&](Lanes<Operands>) {
    uint32_t address = self->block->tensorMemory.allocate(columns, place);
    std::memcpy(
        self->block->shared.write(to, sizeof address, self->warp->agent),
        &address, sizeof address);
  });
}

void emulator::attnEmuTmemFree(Thread *self, Place place, uint32_t address,
                               uint32_t columns) {
  uniformly(self, place, {address}, [&](Lanes<Operands>) {
    self->block->tensorMemory.free(address, columns, self->warp->agent);
  });
}

void emulator::attnEmuTmemRelinquish(Thread *self, Place place) {
  execute(self, place, [&] {
    together(*self, [&] { self->block->tensorMemory.relinquish(); });
  });
}

void emulator::attnEmuTmemFenceBefore(Thread *self, Place place) {
  execute(self, place, [&] { self->warp->agent.fenceBeforeSync(); });
}

void emulator::attnEmuTmemFenceAfter(Thread *self, Place place) {
  execute(self, place, [&] { self->warp->agent.fenceAfterSync(); });
}

//===----------------------------------------------------------------------===//
// Loads and stores
//===----------------------------------------------------------------------===//

namespace {

struct Cell {
  uint32_t lane, column;
};

/// What a warp moves between its registers and TMEM.
struct Move {
  Role role;
  Shape shape;
  uint32_t address, offset, count;

  uint32_t countLanes() const {
    return shape == Shape::S32x32 ? kLanes : kRows;
  }

  /// Where register `n` of the warp's thread `t` is, from the address on.
  Cell locate(uint32_t t, uint32_t n) const {
    switch (shape) {
    case Shape::S32x32:
      return {t, n};
    case Shape::S16x64:
      return {t / 4 + t % 2 * 8, n * 2 + t / 2 % 2};
    case Shape::S16x128:
      return {t / 4 + n % 2 * 8, n / 2 * 4 + t % 4};
    case Shape::S16x256:
      return {t / 4 + n / 2 % 2 * 8, n / 4 * 8 + t % 4 * 2 + n % 2};
    case Shape::S16x32Twice:
      return {t % kRows, t / kRows * offset + n};
    }
    __builtin_unreachable();
  }
};

} // namespace

static Role roleOf(Access access) {
  return access == Access::Read ? Role::Load : Role::Store;
}

static void start(const Thread &self, const Move &move) {
  uint32_t lane = laneOf(move.address), lanes = move.countLanes();
  uint32_t own = self.warp->index % kWarpsPerGroup * kLanes;
  if (lane < own || lane + lanes > own + kLanes)
    fault("another warp's lanes: it touches lanes ", lane, " to ",
          lane + lanes - 1, " of TMEM, but warp ", self.warp->index,
          " has lanes ", own, " to ", own + kLanes - 1);
  if (lane % kRows != 0)
    fault("misaligned address: ", kRows, " lanes of TMEM start at lane ", lane);

  const Agent &warp = self.warp->agent;
  uint32_t bands = (lanes == kLanes ? 0b11 : 0b1) << lane / kRows;
  auto use = [&](uint32_t offset, uint32_t columns) {
    Region region{bands, columnOf(move.address) + offset, columns};
    self.block->tensorMemory.start(
        {move.role, region, self.place, warp.getNumber()}, warp);
  };
  if (move.shape != Shape::S16x32Twice)
    return use(0, move.count * kLanes / lanes);
  use(0, move.count);
  use(move.offset, move.count);
}

static void transfer(TensorMemory &memory, const Move &move, int t,
                     uint32_t *registers) {
  for (uint32_t n = 0; n < move.count; ++n) {
    auto [lane, column] = move.locate(t, n);
    lane += laneOf(move.address);
    column += columnOf(move.address);
    float &cell = (*memory.at(lane / kRows, column))[lane % kRows];
    if (move.role == Role::Load)
      registers[n] = bitCast<uint32_t>(cell);
    else
      cell = bitCast<float>(registers[n]);
  }
}

/// The bits move at once: the manual lets a thread use a load's registers
/// before its wait, and whatever could tell that a store is early is a fault.
void emulator::attnEmuTmemMove(Thread *self, Place place, Access access,
                               Shape shape, uint32_t address, uint32_t offset,
                               uint32_t *registers, uint32_t count) {
  uniformly(self, place, {address, registers}, [&](Lanes<Operands> lanes) {
    Move move{roleOf(access), shape, address, offset, count};
    start(*self, move);
    for (int t = 0; t < kLanes; ++t)
      transfer(self->block->tensorMemory, move, t, lanes[t].registers);
  });
}

void emulator::attnEmuTmemWait(Thread *self, Place place, Access access) {
  execute(self, place, [&] {
    together(*self, [&] {
      self->block->tensorMemory.finish(roleOf(access), self->warp->agent);
    });
  });
}

//===----------------------------------------------------------------------===//
// Products
//===----------------------------------------------------------------------===//

static Descriptor decodeOperand(uint64_t bits) {
  constexpr uint64_t kFields = 0xC000'3FFF'3FFF'3FFF, kVersion = 1ULL << 46;
  if (uint64_t other = (bits & ~kFields) ^ kVersion)
    fault("a shared descriptor is modelled only with bit 46 set, and no more ",
          "than an address, two offsets and a plain swizzle, but bit ",
          __builtin_ctzll(other), " differs");
  return Descriptor(bits);
}

namespace {

/// An instruction descriptor of kind f16.
struct Instruction {
  explicit Instruction(uint32_t bits)
      : element(bits >> 7 & 1 ? Element::BF16 : Element::F16),
        aMajor(bits >> 15 & 1 ? Major::MN : Major::K),
        bMajor(bits >> 16 & 1 ? Major::MN : Major::K),
        rows((bits >> 24 & 0x1F) * 16), columns((bits >> 17 & 0x3F) * 8) {
    constexpr uint32_t kFields = 0x1F7F'8080, kSumsInF32 = 1 << 4;
    uint32_t bLikeA = (bits >> 7 & 1) << 10;
    if (uint32_t other = (bits & ~kFields) ^ kSumsInF32 ^ bLikeA)
      fault("an instruction descriptor is modelled only for a plain product ",
            "of two f16 or two bf16 into f32, but bit ", __builtin_ctz(other),
            " differs");
    if ((rows != 64 && rows != 128) || columns == 0 || columns > kMaxColumns ||
        columns % (rows / 8) != 0)
      fault("an instruction descriptor has an M of 64 or 128, and an N up to ",
            kMaxColumns, " that is a multiple of M / 8, not ", rows, " and ",
            columns);
  }

  /// 64 rows take half of each warp's lanes, and the address says which half.
  Region locate(uint32_t address, uint32_t count) const {
    uint32_t lane = laneOf(address);
    if (lane != 0 && (lane != kRows || rows != 64))
      fault("misaligned address: a matrix of ", rows, " rows starts at lane ",
            lane, " of TMEM");
    return {rows == 64 ? 0x55U << lane / kRows : 0xFF, columnOf(address),
            count};
  }

  Element element;
  Major aMajor, bMajor;
  uint32_t rows, columns;
};

} // namespace

void emulator::attnEmuTmemProduct(Thread *self, Place place,
                                  uint32_t accumulator, uint64_t a,
                                  int32_t aIsShared, uint64_t b,
                                  uint32_t instruction, int32_t accumulates) {
  execute(self, place, [&] {
    Instruction decoded(instruction);
    auto [element, aMajor, bMajor, rows, columns] = decoded;
    TmemProduct product{
        element,
        aMajor,
        bMajor,
        accumulates != 0,
        decoded.locate(accumulator, columns),
        {},
        {},
        decodeOperand(b).chunks(bMajor, 0, static_cast<int>(columns))};
    if (aIsShared) {
      for (int row = 0; row < static_cast<int>(rows); row += kRows)
        for (uint32_t chunk : decodeOperand(a).chunks(aMajor, row, kRows))
          product.aChunks.push_back(chunk);
    } else {
      product.a = decoded.locate(a, kInner / 2);
      if (aMajor != Major::K || product.a.bands != product.accumulator.bands)
        fault("an A in TMEM is not transposed, and is in its accumulator's "
              "lanes");
    }
    self->block->tensorCore.issue(*self, std::move(product));
  });
}

void emulator::attnEmuTmemCommit(Thread *self, Place place, uint32_t mbarrier) {
  execute(self, place, [&] {
    self->block->tensorCore.commit(*self,
                                   self->block->barriers.find(*self, mbarrier));
  });
}
