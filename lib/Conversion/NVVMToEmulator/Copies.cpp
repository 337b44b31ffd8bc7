//===- Copies.cpp - cp.async, TMA, ldmatrix and stmatrix ------------------===//

#include "Rewriter.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn {

static LogicalResult replaceByCall(Rewriter &r, StringRef name,
                                   ValueRange arguments = {}) {
  r.call(name, arguments);
  return r.replaceBy();
}

static LogicalResult rewrite(Rewriter &r, NVVM::CpAsyncOp op) {
  if (op.getSize() != 16)
    return r.refuse("for 16 bytes");
  return replaceByCall(
      r, "Copy",
      {r.sharedAddress(op.getDst()),
       LLVM::AddrSpaceCastOp::create(r, r.pointerType(), op.getSrc()),
       op.getCpSize() ? op.getCpSize() : r.constant(op.getSize())});
}

static LogicalResult rewrite(Rewriter &r, NVVM::CpAsyncCommitGroupOp) {
  return replaceByCall(r, "CopyCommit");
}

static LogicalResult rewrite(Rewriter &r, NVVM::CpAsyncWaitGroupOp op) {
  return replaceByCall(r, "CopyWait", r.constant(op.getN()));
}

static LogicalResult
rewrite(Rewriter &r, NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp op) {
  if (op.getMode() != NVVM::TMALoadMode::TILE || !op.getIsCTAOnly() ||
      op.getPredicate())
    return r.refuse("for a tile, within a block and with no predicate");
  return replaceByCall(r, "LoadBox",
                       {r.sharedAddress(op.getDstMem()), op.getTmaDescriptor(),
                        r.constant(op.getCoordinates().size()),
                        r.pass(op.getCoordinates()),
                        r.sharedAddress(op.getMbar())});
}

static LogicalResult rewrite(Rewriter &r,
                             NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp op) {
  if (op.getMode() != NVVM::TMAStoreMode::TILE || op.getPredicate())
    return r.refuse("for a tile, with no predicate");
  return replaceByCall(r, "StoreBox",
                       {r.sharedAddress(op.getSrcMem()), op.getTmaDescriptor(),
                        r.constant(op.getCoordinates().size()),
                        r.pass(op.getCoordinates())});
}

static LogicalResult rewrite(Rewriter &r, NVVM::CpAsyncBulkCommitGroupOp) {
  return replaceByCall(r, "BulkCommit");
}

static LogicalResult rewrite(Rewriter &r, NVVM::CpAsyncBulkWaitGroupOp op) {
  return replaceByCall(r, "BulkWait", r.constant(op.getGroup()));
}

static LogicalResult rewrite(Rewriter &r, NVVM::FenceProxyOp op) {
  if (op.getKind() != NVVM::ProxyKind::async &&
      op.getKind() != NVVM::ProxyKind::async_shared)
    return r.refuse("for the async proxy of shared memory");
  return replaceByCall(r, "ProxyFence");
}

template <typename Op>
static LogicalResult moveMatrices(Rewriter &r, Op op, StringRef name,
                                  size_t count, Value registers) {
  if (op.getShape().getM() != 8 || op.getShape().getN() != 8 ||
      op.getEltType() != NVVM::LdStMatrixEltType::B16)
    return r.refuse("for m8n8 and b16");
  r.call(name, {r.sharedAddress(op.getPtr()), r.constant(count),
                r.constant(op.getLayout() == NVVM::MMALayout::col), registers});
  return success();
}

static LogicalResult rewrite(Rewriter &r, NVVM::LdMatrixOp op) {
  Value registers = r.pass({});
  if (failed(moveMatrices(r, op, "LoadMatrices", op.getNum(), registers)))
    return failure();
  return r.replaceBy(r.loadAll(op.getType(), registers, 0));
}

static LogicalResult rewrite(Rewriter &r, NVVM::StMatrixOp op) {
  if (failed(moveMatrices(r, op, "StoreMatrices", op.getSources().size(),
                          r.pass(op.getSources()))))
    return failure();
  return r.replaceBy();
}

Rewritten rewriteCopy(Rewriter &r, Operation *op) {
  return TypeSwitch<Operation *, Rewritten>(op)
      .Case<NVVM::CpAsyncBulkCommitGroupOp,
            NVVM::CpAsyncBulkTensorGlobalToSharedClusterOp,
            NVVM::CpAsyncBulkTensorSharedCTAToGlobalOp,
            NVVM::CpAsyncBulkWaitGroupOp, NVVM::CpAsyncCommitGroupOp,
            NVVM::CpAsyncOp, NVVM::CpAsyncWaitGroupOp, NVVM::FenceProxyOp,
            NVVM::LdMatrixOp, NVVM::StMatrixOp>(
          [&](auto op) { return rewrite(r, op); })
      .Default(std::nullopt);
}

} // namespace mlir::attn
