//===- Copies.cpp - cp.async, TMA and reductions --------------------------===//

#include "Rewriter.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn {

static LogicalResult rewrite(Rewriter &r, NVVM::CpAsyncOp op) {
  if (op.getSize() != 16)
    return r.refuse("for 16 bytes");
  return r.replaceByCall(
      "Copy", {r.sharedAddress(op.getDst()),
               LLVM::AddrSpaceCastOp::create(r, r.pointerType(), op.getSrc()),
               op.getCpSize() ? op.getCpSize() : r.constant(op.getSize())});
}

static LogicalResult rewrite(Rewriter &r, NVVM::CpAsyncCommitGroupOp) {
  return r.replaceByCall("CopyCommit");
}

static LogicalResult rewrite(Rewriter &r, NVVM::CpAsyncWaitGroupOp op) {
  return r.replaceByCall("CopyWait", r.constant(op.getN()));
}

static LogicalResult
rewrite(Rewriter &r, NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp op) {
  if (op.getMode() != NVVM::TMALoadMode::TILE || !op.getIsCTAOnly() ||
      op.getPredicate())
    return r.refuse("for a tile, within a block and with no predicate");
  return r.replaceByCall(
      "LoadBox", {r.sharedAddress(op.getDstMem()), op.getTmaDescriptor(),
                  r.constant(op.getCoordinates().size()),
                  r.pass(op.getCoordinates()), r.sharedAddress(op.getMbar())});
}

static LogicalResult rewrite(Rewriter &r,
                             NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp op) {
  if (op.getMode() != NVVM::TMAStoreMode::TILE || op.getPredicate())
    return r.refuse("for a tile, with no predicate");
  return r.replaceByCall("StoreBox", {r.sharedAddress(op.getSrcMem()),
                                      op.getTmaDescriptor(),
                                      r.constant(op.getCoordinates().size()),
                                      r.pass(op.getCoordinates())});
}

static LogicalResult rewrite(Rewriter &r, ptx::BulkCopyOp op) {
  return r.replaceByCall("BulkCopy",
                         {op.getShared(), op.getGlobal(),
                          r.constant(op.getBytes()), op.getBarrier()});
}

static LogicalResult rewrite(Rewriter &r, ptx::BulkAddOp op) {
  return r.replaceByCall(
      "BulkAdd", {op.getGlobal(), op.getShared(), r.constant(op.getBytes())});
}

static LogicalResult rewrite(Rewriter &r, ptx::RedAddOp op) {
  return r.replaceByCall("Add", {op.getGlobal(), r.pass(op.getValues()),
                                 r.constant(op.getValues().size())});
}

static LogicalResult rewrite(Rewriter &r, ptx::ZerosOp) {
  return r.replaceBy(r.call("Zeros", {}, r.getI64Type()));
}

/// The emulator has no cache.
static LogicalResult rewrite(Rewriter &r, ptx::EvictFirstOp) {
  return r.replaceBy(Value(r.materialize(0, r.getI64Type())));
}

static LogicalResult rewrite(Rewriter &r, NVVM::CpAsyncBulkCommitGroupOp) {
  return r.replaceByCall("BulkCommit");
}

static LogicalResult rewrite(Rewriter &r, NVVM::CpAsyncBulkWaitGroupOp op) {
  return r.replaceByCall("BulkWait", r.constant(op.getGroup()));
}

static LogicalResult rewrite(Rewriter &r, NVVM::FenceProxyOp op) {
  if (op.getKind() != NVVM::ProxyKind::async &&
      op.getKind() != NVVM::ProxyKind::async_shared)
    return r.refuse("for the async proxy of shared memory");
  return r.replaceByCall("ProxyFence");
}

Rewritten rewriteCopy(Rewriter &r, Operation *op) {
  return TypeSwitch<Operation *, Rewritten>(op)
      .Case<NVVM::CpAsyncBulkCommitGroupOp,
            NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp,
            NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp,
            NVVM::CpAsyncBulkWaitGroupOp, NVVM::CpAsyncCommitGroupOp,
            NVVM::CpAsyncOp, NVVM::CpAsyncWaitGroupOp, NVVM::FenceProxyOp,
            ptx::BulkAddOp, ptx::BulkCopyOp, ptx::EvictFirstOp, ptx::RedAddOp,
            ptx::ZerosOp>([&](auto op) { return rewrite(r, op); })
      .Default(std::nullopt);
}

} // namespace mlir::attn
