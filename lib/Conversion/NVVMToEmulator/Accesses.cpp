//===- Accesses.cpp - Checked loads, stores and atomics -------------------===//

#include "Rewriter.h"
#include "lib/Conversion/HostToLLVM/Calls.h"

#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Interfaces/DataLayoutInterfaces.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn {

using emulator::Access;

static int64_t bytesOf(Type type) {
  return static_cast<int64_t>(DataLayout().getTypeSize(type));
}

bool isShared(Value pointer) {
  return cast<LLVM::LLVMPointerType>(pointer.getType()).getAddressSpace() ==
         static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared);
}

/// Whether `memory` is the thread's own.
static bool isOnStack(Value memory) {
  Operation *source = memory.getDefiningOp();
  if (isa_and_present<ViewLikeOpInterface, LLVM::GEPOp>(source))
    return isOnStack(source->getOperand(0));
  return isa_and_present<memref::AllocaOp, LLVM::AllocaOp>(source);
}

static LogicalResult check(Rewriter &r, OpOperand &pointer, Type type,
                           Access access) {
  Value address = pointer.get();
  if (isOnStack(address))
    return success();
  if (!llvm::is_contained({1, 2, 4, 8, 16}, bytesOf(type)))
    return r.refuse("for 1, 2, 4, 8 or 16 bytes");
  Value bytes = r.constant(bytesOf(type));
  if (isShared(address))
    pointer.set(r.call("Shared",
                       {r.sharedAddress(address), bytes, r.constant(access)},
                       r.pointerType()));
  else
    r.call("Global",
           {LLVM::PtrToIntOp::create(r, r.getI64Type(), address), bytes,
            r.constant(access), LLVM::ZeroOp::create(r, r.pointerType())});
  return success();
}

/// A plain kernel reads an element for each multiplication, so the op keeps an
/// emulator::Window of its own, and calls only for an address outside that.
static void checkElement(Rewriter &r, Expr address, int64_t bytes,
                         Access access) {
  Value window =
      r.atStart([&] { return packIntoSlots(r, {r.i64(0), r.i64(0)}); });
  auto field = [&](size_t n) {
    return r(
        LLVM::LoadOp::create(r, r.getI64Type(), slotAddress(r, window, n)));
  };
  Expr offset = address - field(0);
  Value outside =
      arith::CmpIOp::create(r, arith::CmpIPredicate::uge, offset, field(1));
  r.when(r(outside), [&] {
    r.call("Global", {address, r.constant(bytes), r.constant(access), window});
  });
}

/// A write past one axis may land in the next row, or in the workspace's next
/// buffer. A read may go past: that of an empty tensor is clamped to index 0.
static void checkIndices(Rewriter &r, ValueRange indices, ValueRange sizes) {
  for (size_t axis : llvm::seq(indices.size())) {
    Expr index = r(indices[axis]), size = r(sizes[axis]);
    r.when(index < 0 || index >= size, [&] {
      r.call("RefuseIndex", {r.constant(axis), index.to(r.getI64Type()),
                             size.to(r.getI64Type())});
    });
  }
}

template <typename Op>
static LogicalResult check(Rewriter &r, Op op, Access access) {
  auto type = cast<MemRefType>(op.getMemref().getType());
  if (type.getMemorySpace())
    return r.refuse("on a memref with no memory space");
  if (isOnStack(op.getMemref()))
    return success();
  if (!isa<ComplexType, FloatType, IndexType, IntegerType, VectorType>(
          type.getElementType()))
    return r.refuse("on a memref of numbers or vectors");
  auto layout = memref::ExtractStridedMetadataOp::create(r, op.getMemref());
  if (access == Access::Write)
    checkIndices(r, op.getIndices(), layout.getSizes());
  Expr offset = r(layout.getOffset());
  for (auto [index, stride] : llvm::zip(op.getIndices(), layout.getStrides()))
    offset = offset + r(index) * stride;
  Expr base =
      r(memref::ExtractAlignedPointerAsIndexOp::create(r, op.getMemref()));
  int64_t bytes = bytesOf(type.getElementType());
  checkElement(r, (base + offset * bytes).to(r.getI64Type()), bytes, access);
  return success();
}

/// The only global of a kernel is its dynamic shared memory.
static LogicalResult rewrite(Rewriter &r, LLVM::AddressOfOp op) {
  if (!isShared(op))
    return r.refuse("on shared memory");
  return r.replaceBy({LLVM::IntToPtrOp::create(
      r, op.getType(), r.constant(emulator::kSharedBase))});
}

Rewritten rewriteAccess(Rewriter &r, Operation *op) {
  return TypeSwitch<Operation *, Rewritten>(op)
      .Case([&](memref::LoadOp op) { return check(r, op, Access::Read); })
      .Case<memref::StoreOp, memref::AtomicRMWOp>(
          [&](auto op) { return check(r, op, Access::Write); })
      .Case([&](LLVM::LoadOp op) {
        return check(r, op.getAddrMutable(), op.getType(), Access::Read);
      })
      .Case([&](LLVM::StoreOp op) {
        return check(r, op.getAddrMutable(), op.getValue().getType(),
                     Access::Write);
      })
      .Case([&](LLVM::AtomicRMWOp op) {
        return check(r, op.getPtrMutable(), op.getType(),
                     isShared(op.getPtr()) ? Access::Update : Access::Write);
      })
      .Case([&](LLVM::AddressOfOp op) { return rewrite(r, op); })
      .Default(std::nullopt);
}

} // namespace mlir::attn
