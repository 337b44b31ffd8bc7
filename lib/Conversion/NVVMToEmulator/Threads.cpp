//===- Threads.cpp - Indices, lanes and barriers --------------------------===//

#include "Rewriter.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn {

static Value readIndex(Rewriter &r, StringRef name) {
  return r.call(name, {}, r.getI32Type());
}

/// A launch has one axis.
template <typename Op>
static LogicalResult replaceIndex(Rewriter &r, Op op, Value index) {
  if (op.getDimension() != gpu::Dimension::x)
    return r.refuse("along x");
  return r.replaceBy({r(index).toIndex()});
}

static LogicalResult rewrite(Rewriter &r, gpu::ThreadIdOp op) {
  return replaceIndex(r, op, readIndex(r, "ThreadIndex"));
}

static LogicalResult rewrite(Rewriter &r, gpu::BlockIdOp op) {
  return replaceIndex(r, op, readIndex(r, "BlockIndex"));
}

static LogicalResult rewrite(Rewriter &r, gpu::GridDimOp op) {
  return replaceIndex(r, op, r.gridSize());
}

static LogicalResult rewrite(Rewriter &r, NVVM::ThreadIdXOp) {
  return r.replaceBy(readIndex(r, "ThreadIndex"));
}

static LogicalResult rewrite(Rewriter &r, gpu::ReturnOp) {
  func::ReturnOp::create(r);
  return r.replaceBy();
}

static LogicalResult rewrite(Rewriter &r, NVVM::SyncWarpOp op) {
  return r.replaceByCall("SyncWarp", op.getMask());
}

static LogicalResult rewrite(Rewriter &r, NVVM::ElectSyncOp op) {
  Value mask = op.getMembermask() ? op.getMembermask() : r.constant(-1);
  return r.replaceBy({r(r.call("Elect", mask, r.getI32Type())) != 0});
}

static emulator::Shuffle modeOf(NVVM::ShflKind kind) {
  switch (kind) {
  case NVVM::ShflKind::bfly:
    return emulator::Shuffle::Butterfly;
  case NVVM::ShflKind::up:
    return emulator::Shuffle::Up;
  case NVVM::ShflKind::down:
    return emulator::Shuffle::Down;
  case NVVM::ShflKind::idx:
    return emulator::Shuffle::Index;
  }
  llvm_unreachable("every kind is listed");
}

static LogicalResult rewrite(Rewriter &r, NVVM::ShflOp op) {
  if (op.getReturnValueAndIsValid())
    return r.refuse("without its second result");
  Value bits = r.call("Shuffle",
                      {op.getThreadMask(), r.constant(modeOf(op.getKind())),
                       r.bitcast(op.getVal(), r.getI32Type()), op.getOffset(),
                       op.getMaskAndClamp()},
                      r.getI32Type());
  return r.replaceBy(r.bitcast(bits, op.getType()));
}

static emulator::Vote modeOf(NVVM::VoteSyncKind kind) {
  switch (kind) {
  case NVVM::VoteSyncKind::any:
    return emulator::Vote::Any;
  case NVVM::VoteSyncKind::all:
    return emulator::Vote::All;
  case NVVM::VoteSyncKind::ballot:
    return emulator::Vote::Ballot;
  case NVVM::VoteSyncKind::uni:
    return emulator::Vote::Uniform;
  }
  llvm_unreachable("every kind is listed");
}

static LogicalResult rewrite(Rewriter &r, NVVM::VoteSyncOp op) {
  Value predicate = LLVM::ZExtOp::create(r, r.getI32Type(), op.getPred());
  Expr outcome = r(r.call(
      "Vote", {op.getMask(), r.constant(modeOf(op.getKind())), predicate},
      r.getI32Type()));
  return r.replaceBy({op.getType().isInteger(1) ? outcome != 0 : outcome});
}

/// Without operands it is barrier 0, for the whole block.
static LogicalResult replaceBarrier(Rewriter &r, StringRef name, Value id = {},
                                    Value threads = {}) {
  return r.replaceByCall(
      name, {id ? id : r.constant(0), threads ? threads : r.constant(0)});
}

static LogicalResult rewrite(Rewriter &r, NVVM::Barrier0Op) {
  return replaceBarrier(r, "BarrierSync");
}

static LogicalResult rewrite(Rewriter &r, NVVM::BarrierOp op) {
  if (op.getReductionOp())
    return r.refuse("without a reduction");
  return replaceBarrier(r, "BarrierSync", op.getBarrierId(),
                        op.getNumberOfThreads());
}

static LogicalResult rewrite(Rewriter &r, NVVM::BarrierArriveOp op) {
  return replaceBarrier(r, "BarrierArrive", op.getBarrierId(),
                        op.getNumberOfThreads());
}

static LogicalResult replaceMbarrierOp(Rewriter &r, StringRef name,
                                       Value address, Value operand,
                                       bool isPlain = true) {
  if (!isPlain || !isShared(address))
    return r.refuse("on shared memory, and with no predicate or result");
  return r.replaceByCall(name, {r.sharedAddress(address), operand});
}

static LogicalResult rewrite(Rewriter &r, NVVM::MBarrierInitOp op) {
  return replaceMbarrierOp(r, "MbarrierInit", op.getAddr(), op.getCount(),
                           !op.getPredicate());
}

static LogicalResult rewrite(Rewriter &r, NVVM::MBarrierArriveExpectTxOp op) {
  return replaceMbarrierOp(r, "MbarrierArrive", op.getAddr(), op.getTxcount(),
                           !op.getPredicate() && !op.getRes());
}

static LogicalResult rewrite(Rewriter &r, NVVM::MBarrierTryWaitParityOp op) {
  return replaceMbarrierOp(r, "MbarrierWait", op.getAddr(), op.getPhase());
}

static LogicalResult rewrite(Rewriter &r, ptx::ArriveIfOp op) {
  r.when(r(op.getCondition()),
         [&] { r.call("MbarrierArrive", {op.getBarrier(), r.constant(0)}); });
  return r.replaceBy();
}

Rewritten rewriteThreadOp(Rewriter &r, Operation *op) {
  return TypeSwitch<Operation *, Rewritten>(op)
      .Case<gpu::BlockIdOp, gpu::GridDimOp, gpu::ReturnOp, gpu::ThreadIdOp,
            NVVM::Barrier0Op, NVVM::BarrierArriveOp, NVVM::BarrierOp,
            NVVM::ElectSyncOp, NVVM::MBarrierArriveExpectTxOp,
            NVVM::MBarrierInitOp, NVVM::MBarrierTryWaitParityOp, NVVM::ShflOp,
            NVVM::SyncWarpOp, NVVM::ThreadIdXOp, NVVM::VoteSyncOp,
            ptx::ArriveIfOp>([&](auto op) { return rewrite(r, op); })
      // These steer code generation, or concern a block's cluster.
      .Case<NVVM::FenceMbarrierInitOp, NVVM::SetMaxRegisterOp, ptx::PinOp>(
          [&](Operation *op) { return r.replaceBy(op->getOperands()); })
      .Default(std::nullopt);
}

} // namespace mlir::attn
