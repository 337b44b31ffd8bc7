//===- Warp.cpp - Lanes, and addresses ------------------------------------===//

#include "Warp.h"
#include "Kernel.h"

#include "attn/Dialect/Ptx/IR/Ptx.h"
#include "mlir/Dialect/LLVMIR/NVVMDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn::tile {

static Expr shuffle(Expr value, NVVM::ShflKind kind, Term argument) {
  Emitter &e = value.getEmitter();
  return e(NVVM::ShflOp::create(e, value.getType(), e.i32(-1), value,
                                e.materialize(argument, e.getI32Type()),
                                e.i32(kWarpThreads - 1), kind, UnitAttr()));
}

Expr exchange(Expr value, int64_t bits) {
  return shuffle(value, NVVM::ShflKind::bfly, bits);
}

Expr fromLane(Expr value, Expr lane) {
  return shuffle(value, NVVM::ShflKind::idx, lane);
}

Expr uniform(Expr value) { return shuffle(value, NVVM::ShflKind::idx, 0); }

Expr inAnyLane(Expr condition) {
  Emitter &e = condition.getEmitter();
  return e(NVVM::VoteSyncOp::create(e, e.getI1Type(), e.i32(-1), condition,
                                    NVVM::VoteSyncKind::any));
}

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

Exprs loadVector(Emitter &e, Value pointer, int64_t count) {
  Value data = LLVM::LoadOp::create(e, VectorType::get(count, e.getF32Type()),
                                    pointer, 4 * count);
  return llvm::map_to_vector(llvm::seq(count), [&](int64_t n) {
    return e(LLVM::ExtractElementOp::create(e, data, e.i32(n)));
  });
}

void storeVector(Emitter &e, Value pointer, ValueRange registers) {
  auto count = static_cast<int64_t>(registers.size());
  Value data =
      LLVM::PoisonOp::create(e, VectorType::get(count, registers[0].getType()));
  for (int64_t n : llvm::seq(count))
    data = LLVM::InsertElementOp::create(e, data, registers[n], e.i32(n));
  LLVM::StoreOp::create(e, data, pointer, 4 * count);
}

Expr globalAddress(Emitter &e, Value memory, ArrayRef<Expr> at) {
  auto layout = memref::ExtractStridedMetadataOp::create(e, memory);
  Expr offset = e(layout.getOffset());
  for (auto [index, stride] : llvm::zip(at.drop_back(), layout.getStrides()))
    offset = offset + index.toIndex() * stride;
  int64_t bytes =
      cast<MemRefType>(memory.getType()).getElementTypeBitWidth() / 8;
  return e(memref::ExtractAlignedPointerAsIndexOp::create(e, memory)) +
         (offset + at.back().toIndex()) * bytes;
}

Expr swizzledOffset(SharedType type, Expr row, Expr chunk, int64_t rows,
                    int64_t chunks) {
  constexpr int64_t kChunksPerRow = SharedType::kRowBytes / kChunkBytes;
  Expr ofLane = row * SharedType::kRowBytes + (chunk ^ row % 8) * kChunkBytes;
  return (ofLane ^ chunks % kChunksPerRow * kChunkBytes) +
         (rows * SharedType::kRowBytes +
          chunks / kChunksPerRow * type.getPanelBytes());
}

std::pair<Expr, Expr> findChunk(SharedType type, Expr column) {
  return {column / type.getPanelColumns() * type.getPanelBytes(),
          column % type.getPanelColumns() / kChunkColumns};
}

} // namespace mlir::attn::tile
