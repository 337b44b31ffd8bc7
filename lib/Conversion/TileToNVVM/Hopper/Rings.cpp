//===- Rings.cpp - Rings as TMA copies and mbarriers ----------------------===//
//
// A slot's `full` barrier completes a phase when the producer's data has
// landed, and its `empty` barrier when every warp that computes has released
// it.
//
//===----------------------------------------------------------------------===//

#include "Copies.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

Slot::Slot(const Kernel &kernel, Value ring, Expr count)
    : data(kernel.slotAddress(ring, count)) {
  auto op = ring.getDefiningOp<RingOp>();
  int64_t depth = op.getType().getDepth();
  full = count.getEmitter()(kernel.shared) + op.getBarriersAttr().getInt() +
         count % depth * kBarrierBytes;
  empty = full + depth * kBarrierBytes;
  lap = count / depth % 2;
}

static Slot nextFreeSlot(Emitter &e, const Kernel &kernel, Value ring) {
  Slot slot(kernel, ring, kernel.advance(e, ring, /*filling=*/true));
  waitFor(slot.empty, slot.lap ^ 1);
  return slot;
}

static Slot nextFullSlot(Emitter &e, const Kernel &kernel, Value ring) {
  Slot slot(kernel, ring, kernel.advance(e, ring, /*filling=*/false));
  waitFor(slot.full, slot.lap);
  return slot;
}

bool isReleasedByLanes(Type slot) {
  auto tile = dyn_cast<SharedType>(slot);
  return tile ? !tile.hasPanels() : slot.isInteger();
}

namespace {

struct LowerFill : HopperPattern<FillOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, FillOp op, Adaptor) const override {
    SharedType type = op.getTileType();
    Slot slot = nextFreeSlot(e, kernel, op.getRing());
    Value full = sharedPointer(slot.full);
    NVVM::MBarrierArriveExpectTxOp::create(
        e, Type(), full, e.i32(type.getBytes()), NVVM::MemScopeKind::CTA,
        /*relaxed=*/false, /*predicate=*/Value());
    if (!type.hasPanels()) {
      Expr source = globalAddress(e, op.getSource(), e.all(op.getIndices()));
      ptx::BulkCopyOp::create(e, slot.data, source.to(e.getI64Type()),
                              slot.full, type.getBytes());
      return {};
    }
    copyIn(kernel, op, slot.data, slot.full);
    return {};
  }
};

struct LowerAcquire : HopperPattern<AcquireOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, AcquireOp op, Adaptor) const override {
    Slot slot = nextFullSlot(e, kernel, op.getRing());
    return {{slot.data, slot.empty}};
  }
};

struct LowerRelease : HopperPattern<ReleaseOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ReleaseOp op, Adaptor operands) const override {
    bool byLanes = isReleasedByLanes(op.getTile().getType());
    // A share has just ordered the lanes' reads before the next copy; anything
    // else has not.
    if (byLanes && !isa_and_nonnull<ShareOp>(op->getPrevNode()))
      fenceProxy(e);
    ptx::ArriveIfOp::create(e, byLanes ? e.i1(true) : e(kernel.lane) == 0,
                            operands.getTile().back());
    return {};
  }
};

struct LowerSend : HopperPattern<SendOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, SendOp op, Adaptor) const override {
    Slot slot = nextFreeSlot(e, kernel, op.getRing());
    LLVM::StoreOp::create(e, op.getValue(), sharedPointer(slot.data));
    ptx::ArriveIfOp::create(e, e.i1(true), slot.full);
    return {};
  }
};

struct LowerReceive : HopperPattern<ReceiveOp> {
  using KernelPattern::KernelPattern;

  Lowered lower(Emitter &e, ReceiveOp op, Adaptor) const override {
    Slot slot = nextFullSlot(e, kernel, op.getRing());
    Expr value = uniform(
        e(LLVM::LoadOp::create(e, e.getI32Type(), sharedPointer(slot.data))));
    ptx::ArriveIfOp::create(e, e.i1(true), slot.empty);
    return {{value}};
  }
};

} // namespace

void populateRingPatterns(RewritePatternSet &patterns,
                          const TypeConverter &converter,
                          HopperKernel &kernel) {
  patterns.add<LowerAcquire, LowerFill, LowerReceive, LowerRelease, LowerSend>(
      converter, kernel);
}

} // namespace mlir::attn::tile
