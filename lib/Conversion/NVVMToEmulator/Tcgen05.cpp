//===- Tcgen05.cpp - TMEM, and the products on it -------------------------===//

#include "Rewriter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn {

using emulator::Access;

/// Of the registers on a thread's stack.
static constexpr unsigned kAlignment = 4;

/// replaceByCall, unless the op spans a pair of blocks.
static LogicalResult replaceInBlock(Rewriter &r, NVVM::CTAGroupKind group,
                                    StringRef name, ValueRange arguments = {}) {
  if (group != NVVM::CTAGroupKind::CTA_1)
    return r.refuse("within one block");
  return r.replaceByCall(name, arguments);
}

static LogicalResult rewrite(Rewriter &r, NVVM::Tcgen05AllocOp op) {
  if (!isShared(op.getAddr()))
    return r.refuse("with a pointer to shared memory");
  return replaceInBlock(r, op.getGroup(), "TmemAllocate",
                        {r.sharedAddress(op.getAddr()), op.getNCols()});
}

static LogicalResult rewrite(Rewriter &r, NVVM::Tcgen05DeallocOp op) {
  return replaceInBlock(r, op.getGroup(), "TmemFree",
                        {r.sharedAddress(op.getTaddr()), op.getNCols()});
}

static LogicalResult rewrite(Rewriter &r,
                             NVVM::Tcgen05RelinquishAllocPermitOp op) {
  return replaceInBlock(r, op.getGroup(), "TmemRelinquish");
}

static emulator::Shape shapeOf(NVVM::Tcgen05LdStShape shape) {
  switch (shape) {
  case NVVM::Tcgen05LdStShape::SHAPE_32X32B:
    return emulator::Shape::S32x32;
  case NVVM::Tcgen05LdStShape::SHAPE_16X64B:
    return emulator::Shape::S16x64;
  case NVVM::Tcgen05LdStShape::SHAPE_16X128B:
    return emulator::Shape::S16x128;
  case NVVM::Tcgen05LdStShape::SHAPE_16X256B:
    return emulator::Shape::S16x256;
  case NVVM::Tcgen05LdStShape::SHAPE_16X32BX2:
    return emulator::Shape::S16x32Twice;
  }
  llvm_unreachable("every shape is listed");
}

static size_t countRegisters(Type type) {
  auto vector = dyn_cast<VectorType>(type);
  return vector ? vector.getNumElements() : 1;
}

template <typename Op>
static void callMove(Rewriter &r, Op op, Access access, Value registers,
                     size_t count) {
  Value offset =
      op.getOffset() ? r(op.getOffset()).to(r.getI32Type()) : r(r.constant(0));
  r.call("TmemMove", {r.constant(access), r.constant(shapeOf(op.getShape())),
                      r.sharedAddress(op.getTmemAddr()), offset, registers,
                      r.constant(count)});
}

static LogicalResult rewrite(Rewriter &r, NVVM::Tcgen05LdOp op) {
  if (op.getPack())
    return r.refuse("without packing");
  size_t count = countRegisters(op.getType());
  Value registers = r.allocate(count);
  callMove(r, op, Access::Read, registers, count);
  return r.replaceBy(
      {LLVM::LoadOp::create(r, op.getType(), registers, kAlignment)});
}

static LogicalResult rewrite(Rewriter &r, NVVM::Tcgen05StOp op) {
  if (op.getUnpack())
    return r.refuse("without unpacking");
  size_t count = countRegisters(op.getVal().getType());
  Value registers = r.allocate(count);
  LLVM::StoreOp::create(r, op.getVal(), registers, kAlignment);
  callMove(r, op, Access::Write, registers, count);
  return r.replaceBy();
}

static LogicalResult rewrite(Rewriter &r, NVVM::Tcgen05WaitOp op) {
  bool loads = op.getKind() == NVVM::Tcgen05WaitKind::LOAD;
  return r.replaceByCall("TmemWait",
                         r.constant(loads ? Access::Read : Access::Write));
}

static LogicalResult rewrite(Rewriter &r, NVVM::Tcgen05FenceOp op) {
  bool before = op.getKind() == NVVM::Tcgen05FenceKind::BEFORE_THREAD_SYNC;
  return r.replaceByCall(before ? "TmemFenceBefore" : "TmemFenceAfter");
}

static LogicalResult rewrite(Rewriter &r, NVVM::Tcgen05MMAOp op) {
  if (op.getKind() != NVVM::Tcgen05MMAKind::F16 ||
      op.getCollectorOp() != NVVM::Tcgen05MMACollectorOp::DISCARD ||
      op.getAShift() || op.getScaleInputD() || op.getDisableOutputLane())
    return r.refuse("for kind f16, with no collector, shift, scale or mask");
  Value a = op.getMatrixA();
  bool aIsShared = a.getType().isInteger();
  if (!aIsShared)
    a = LLVM::ZExtOp::create(r, r.getI64Type(), r.sharedAddress(a));
  return replaceInBlock(
      r, op.getCtaGroup(), "TmemProduct",
      {r.sharedAddress(op.getMatrixD()), a, r.constant(aIsShared),
       op.getMatrixB(), op.getIdesc(),
       LLVM::ZExtOp::create(r, r.getI32Type(), op.getEnableInputD())});
}

static LogicalResult rewrite(Rewriter &r, NVVM::Tcgen05CommitOp op) {
  if (!isShared(op.getAddr()) || op.getMulticastMask())
    return r.refuse("with a pointer to shared memory, and no multicast");
  return replaceInBlock(r, op.getGroup(), "TmemCommit",
                        r.sharedAddress(op.getAddr()));
}

Rewritten rewriteTcgen05(Rewriter &r, Operation *op) {
  return TypeSwitch<Operation *, Rewritten>(op)
      .Case<NVVM::Tcgen05AllocOp, NVVM::Tcgen05CommitOp, NVVM::Tcgen05DeallocOp,
            NVVM::Tcgen05FenceOp, NVVM::Tcgen05LdOp, NVVM::Tcgen05MMAOp,
            NVVM::Tcgen05RelinquishAllocPermitOp, NVVM::Tcgen05StOp,
            NVVM::Tcgen05WaitOp>([&](auto op) { return rewrite(r, op); })
      .Default(std::nullopt);
}

} // namespace mlir::attn
