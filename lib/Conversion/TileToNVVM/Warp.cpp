//===- Warp.cpp - Lanes, and addresses ------------------------------------===//

#include "Warp.h"
#include "Kernel.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn::tile {

static Expr shuffle(Expr value, NVVM::ShflKind kind, int64_t argument) {
  Emitter &e = value.getEmitter();
  return e(NVVM::ShflOp::create(e, value.getType(), e.i32(-1), value,
                                e.i32(argument), e.i32(kWarpThreads - 1), kind,
                                UnitAttr()));
}

Expr exchange(Expr value, int64_t bits) {
  return shuffle(value, NVVM::ShflKind::bfly, bits);
}

Expr uniform(Expr value) { return shuffle(value, NVVM::ShflKind::idx, 0); }

void reconverge(Emitter &e) { NVVM::SyncWarpOp::create(e, e.i32(-1)); }

SmallVector<Value> pin(Emitter &e, ValueRange registers) {
  return ptx::PinOp::create(e, registers.getTypes(), registers).getResults();
}

static Value pointer(Expr address, NVVM::NVVMMemorySpace space) {
  Emitter &e = address.getEmitter();
  return LLVM::IntToPtrOp::create(
      e,
      LLVM::LLVMPointerType::get(e.getContext(), static_cast<unsigned>(space)),
      Value(address));
}

Value sharedPointer(Expr address) {
  return pointer(address, NVVM::NVVMMemorySpace::Shared);
}

Value globalPointer(Expr address) {
  return pointer(address.to(address.getEmitter().getI64Type()),
                 NVVM::NVVMMemorySpace::Global);
}

Expr globalAddress(Emitter &e, Value memory, ArrayRef<Expr> at) {
  auto layout = memref::ExtractStridedMetadataOp::create(e, memory);
  Expr offset = e(layout.getOffset());
  for (auto [index, stride] : llvm::zip(at.drop_back(), layout.getStrides()))
    offset = offset + index.toIndex() * stride;
  return e(memref::ExtractAlignedPointerAsIndexOp::create(e, memory)) +
         (offset + at.back().toIndex()) * 2;
}

Expr swizzledOffset(SharedType type, Expr row, Expr chunk, int64_t rows,
                    int64_t chunks) {
  constexpr int64_t kChunksPerRow = SharedType::kRowBytes / kChunkBytes;
  Expr ofLane = row * SharedType::kRowBytes + (chunk ^ row % 8) * kChunkBytes;
  return (ofLane ^ chunks % kChunksPerRow * kChunkBytes) +
         (rows * SharedType::kRowBytes +
          chunks / kChunksPerRow * type.getPanelBytes());
}

} // namespace mlir::attn::tile
