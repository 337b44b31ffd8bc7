//===- Blackwell.cpp - Kernels of TMA and tcgen05 -------------------------===//

#include "Blackwell.h"
#include "lib/Conversion/GPUCommon/Memory.h"
#include "lib/Conversion/GPUCommon/Warp.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

/// An allocation is a power of two, and at least this many cells a row.
static constexpr int64_t kFewestCells = 32;

std::unique_ptr<Kernel> createBlackwellKernel(gpu::GPUFuncOp function) {
  return std::make_unique<BlackwellKernel>(function);
}

Value tmemPointer(Expr address) {
  Emitter &e = address.getEmitter();
  auto space = static_cast<unsigned>(NVVM::NVVMMemorySpace::Tensor);
  return LLVM::IntToPtrOp::create(
      e, LLVM::LLVMPointerType::get(e.getContext(), space), Value(address));
}

static void fenceBefore(Emitter &e) {
  NVVM::Tcgen05FenceOp::create(e, NVVM::Tcgen05FenceKind::BEFORE_THREAD_SYNC);
}

static void fenceAfter(Emitter &e) {
  NVVM::Tcgen05FenceOp::create(e, NVVM::Tcgen05FenceKind::AFTER_THREAD_SYNC);
}

void takeOver(Expr barrier, Expr parity) {
  waitFor(barrier, parity);
  fenceAfter(barrier.getEmitter());
}

void handOver(Expr barrier, Expr lane) {
  Emitter &e = barrier.getEmitter();
  fenceBefore(e);
  reconverge(e);
  ptx::ArriveIfOp::create(e, lane == 0, barrier);
}

void commit(Expr barrier) {
  NVVM::Tcgen05CommitOp::create(barrier.getEmitter(), sharedPointer(barrier),
                                /*multicastMask=*/Value());
}

static bool isInIssuer(Operation *op) {
  auto roles = op->getParentOfType<RolesOp>();
  return roles && llvm::any_of(roles.getIssuers(), [&](Region &issuer) {
           return issuer.findAncestorOpInRegion(*op);
         });
}

bool BlackwellKernel::supports(Operation *op) const {
  if (auto roles = dyn_cast<RolesOp>(op))
    return warpgroups <= 2 && roles.getIssuers().size() < kWarpsPerGroup &&
           llvm::hasSingleElement(op->getBlock()->getOps<RolesOp>());
  if (auto ring = dyn_cast<RingOp>(op); ring && ring.getCells() > 0)
    return ring.getType().getDepth() == warpgroups;
  // Only an issuer holds shared tiles, and it holds no other.
  bool issues = isa<AcquireOp, IssueOp, ReleaseOp>(op);
  return fitsRoles(op) && !isa<AccumulateOp, ShareOp, StartOp, WaitOp>(op) &&
         (isa<ReceiveOp>(op) || issues == isInIssuer(op));
}

std::pair<int, int> BlackwellKernel::getRegisters() const {
  return warpgroups == 1 ? std::pair(40, 216) : std::pair(40, 232);
}

std::pair<int64_t, int64_t> BlackwellKernel::getArrivals(RingOp ring) const {
  if (ring.getCells() > 0)
    return llvm::any_of(ring->getUsers(), llvm::IsaPred<PutOp>)
               ? std::pair<int64_t, int64_t>(kWarpsPerGroup, 1)
               : std::pair<int64_t, int64_t>(1, kWarpsPerGroup);
  // Each role takes from a ring in one place.
  int64_t releases = 0;
  for (Operation *user : ring->getUsers())
    if (!isa<FillOp, SendOp>(user))
      releases += isInIssuer(user) ? 1 : getWarps();
  return {1, std::max<int64_t>(releases, 1)};
}

Slot BlackwellKernel::getTmemSlot(Value ring, Expr group, Expr count) const {
  auto op = ring.getDefiningOp<RingOp>();
  int64_t stride = op.getOverlaid() ? 0 : op.getType().getTmemSlot().getCells();
  Slot slot(*this, ring, group);
  slot.data = group * stride + tmem + op.getSlotsAttr().getInt();
  slot.lap = count % 2;
  return slot;
}

// The first warp that computes allocates tensor memory, and frees it once all
// that use it have arrived at a barrier.
void BlackwellKernel::surround(Emitter &e) {
  int64_t cells = kFewestCells;
  for (RingOp ring : function.getOps<RingOp>())
    while (ring.getCells() > 0 &&
           cells < ring.getSlotsAttr().getInt() + ring.getCells())
      cells *= 2;
  SmallVector<RolesOp, 1> roles(function.getOps<RolesOp>());
  if (roles.empty())
    return;
  MutableArrayRef<Region> issuers = roles[0].getIssuers();
  Expr done = e(shared) + sharedBytes;
  Value address = sharedPointer(done + kBarrierBytes);
  sharedBytes += 2 * kBarrierBytes;

  e.when(e(thread) == 0, [&] {
    initializeBarrier(done, getWarps() + static_cast<int64_t>(issuers.size()));
  });
  e.when(e(warp) == 0, [&] {
    NVVM::Tcgen05AllocOp::create(e, address, e.i32(cells));
    NVVM::Tcgen05RelinquishAllocPermitOp::create(e);
  });
  fenceBefore(e);
  HopperKernel::surround(e);
  fenceAfter(e);
  tmem = uniform(e(LLVM::LoadOp::create(e, e.getI32Type(), address)));

  // An issuer stays until its commits have landed in shared memory.
  for (Region &issuer : issuers) {
    e.setInsertionPointToEnd(&issuer.front());
    e.when(isElected(e), [&] { commit(done); });
    waitFor(done, e.i32(0));
  }
  e.setInsertionPointToEnd(&roles[0].getConsumers().front());
  handOver(done, e(lane));
  e.when(e(warp) == 0, [&] {
    takeOver(done, e.i32(0));
    NVVM::Tcgen05DeallocOp::create(e, tmemPointer(e(tmem)), e.i32(cells));
  });
}

void BlackwellKernel::populate(RewritePatternSet &patterns,
                               const TypeConverter &converter) {
  HopperKernel::populate(patterns, converter);
  populateIssuePatterns(patterns, converter, *this);
  populateTransferPatterns(patterns, converter, *this);
}

} // namespace mlir::attn::tile
