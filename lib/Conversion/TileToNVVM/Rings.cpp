//===- Rings.cpp - Rings as TMA copies and mbarriers ----------------------===//
//
// A slot's `full` barrier completes a phase when the producer's data has
// landed, and its `empty` barrier when every warp that computes has released
// it.
//
//===----------------------------------------------------------------------===//

#include "Kernel.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

static constexpr int64_t kBarrierBytes = 8;

/// How long a waiting thread may sleep before it looks again, in nanoseconds.
static constexpr int64_t kWaitHint = 10'000'000;

namespace {

/// The addresses of one slot, and the parity of the lap that reaches it.
struct Slot {
  Slot(Emitter &e, const Kernel &kernel, RingOp ring, Expr count) {
    int64_t depth = ring.getType().getDepth();
    Expr index = count % depth, shared = e(kernel.shared);
    data = shared + static_cast<int64_t>(*ring.getSlots()) +
           index * ring.getType().getSlotBytes();
    full = shared + static_cast<int64_t>(*ring.getBarriers()) +
           index * kBarrierBytes;
    empty = full + depth * kBarrierBytes;
    lap = count / depth % 2;
  }

  Expr data, full, empty, lap;
};

} // namespace

static Slot advance(Emitter &e, const Kernel &kernel, Value ring) {
  Value cursor = kernel.cursors.lookup(ring);
  Expr count = e(LLVM::LoadOp::create(e, e.getI32Type(), cursor));
  LLVM::StoreOp::create(e, count + 1, cursor);
  return {e, kernel, ring.getDefiningOp<RingOp>(), count};
}

static void waitFor(Emitter &e, Expr barrier, Expr parity) {
  NVVM::MBarrierTryWaitParityOp::create(e, sharedPointer(barrier), parity,
                                        e.i32(kWaitHint));
}

static Slot nextFreeSlot(Emitter &e, const Kernel &kernel, Value ring) {
  Slot slot = advance(e, kernel, ring);
  // A new barrier counts the phase before its first as complete.
  waitFor(e, slot.empty, slot.lap ^ 1);
  return slot;
}

static Slot nextFullSlot(Emitter &e, const Kernel &kernel, Value ring) {
  Slot slot = advance(e, kernel, ring);
  waitFor(e, slot.full, slot.lap);
  return slot;
}

static void release(Emitter &e, const Kernel &kernel, Value empty) {
  ptx::ArriveIfOp::create(e, e(kernel.lane) == 0, empty);
}

void initializeRings(Kernel &kernel, RolesOp roles) {
  Emitter e(roles);
  auto rings = llvm::to_vector(kernel.function.getOps<RingOp>());
  for (RingOp ring : rings) {
    Value cursor =
        LLVM::AllocaOp::create(e, LLVM::LLVMPointerType::get(e.getContext()),
                               e.getI32Type(), e.i32(1));
    LLVM::StoreOp::create(e, e.i32(0), cursor);
    kernel.cursors[ring] = cursor;
  }
  e.when(e(kernel.thread) == 0, [&] {
    for (RingOp ring : rings) {
      for (int64_t index : llvm::seq(ring.getType().getDepth())) {
        Slot slot(e, kernel, ring, e.i32(index));
        NVVM::MBarrierInitOp::create(e, sharedPointer(slot.full), e.i32(1),
                                     Value());
        NVVM::MBarrierInitOp::create(e, sharedPointer(slot.empty),
                                     e.i32(kernel.warpgroups * kWarpsPerGroup),
                                     Value());
      }
    }
    NVVM::FenceMbarrierInitOp::create(e);
  });
  NVVM::Barrier0Op::create(e);
}

namespace {

struct LowerRing : KernelPattern<RingOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &, RingOp, Adaptor) const override {
    return Lowered(1);
  }
};

struct LowerFill : KernelPattern<FillOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, FillOp op, Adaptor) const override {
    auto type = cast<SharedType>(op.getRing().getType().getSlot());
    Value map = kernel.getTensorMap(op.getSource(), type.getRows());
    Slot slot = nextFreeSlot(e, kernel, op.getRing());
    Value full = sharedPointer(slot.full);
    NVVM::MBarrierArriveExpectTxOp::create(
        e, Type(), full, e.i32(type.getBytes()), NVVM::MemScopeKind::CTA,
        /*relaxed=*/false, /*predicate=*/Value());
    for (int64_t panel : llvm::seq(type.getNumPanels())) {
      SmallVector<Value> corner =
          llvm::to_vector_of<Value>(llvm::reverse(op.getIndices()));
      corner.front() = e(corner.front()) + panel * type.getPanelColumns();
      NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp::create(
          e, sharedPointer(slot.data + panel * type.getPanelBytes()), map,
          corner, full,
          /*im2colOffsets=*/ValueRange(), /*multicastMask=*/Value(),
          /*l2CacheHint=*/Value(), NVVM::TMALoadMode::TILE, /*isCTAOnly=*/true,
          /*group=*/nullptr, /*predicate=*/Value());
    }
    return {};
  }
};

struct LowerAcquire : KernelPattern<AcquireOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, AcquireOp op, Adaptor) const override {
    Slot slot = nextFullSlot(e, kernel, op.getRing());
    return {{slot.data, slot.empty}};
  }
};

struct LowerRelease : KernelPattern<ReleaseOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ReleaseOp, Adaptor operands) const override {
    release(e, kernel, operands.getTile().back());
    return {};
  }
};

struct LowerSend : KernelPattern<SendOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, SendOp op, Adaptor) const override {
    Slot slot = nextFreeSlot(e, kernel, op.getRing());
    LLVM::StoreOp::create(e, op.getValue(), sharedPointer(slot.data));
    ptx::ArriveIfOp::create(e, e.i1(true), slot.full);
    return {};
  }
};

struct LowerReceive : KernelPattern<ReceiveOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ReceiveOp op, Adaptor) const override {
    Slot slot = nextFullSlot(e, kernel, op.getRing());
    // The lane that releases the slot is the one whose read is used.
    Expr value = uniform(
        e(LLVM::LoadOp::create(e, e.getI32Type(), sharedPointer(slot.data))));
    release(e, kernel, slot.empty);
    return {{value}};
  }
};

} // namespace

void populateRingPatterns(RewritePatternSet &patterns,
                          const TypeConverter &converter, Kernel &kernel) {
  patterns.add<LowerAcquire, LowerFill, LowerReceive, LowerRelease, LowerRing,
               LowerSend>(converter, kernel);
}

} // namespace mlir::attn::tile
