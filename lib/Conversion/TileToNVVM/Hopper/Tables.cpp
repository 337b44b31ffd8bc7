//===- Tables.cpp - Fetching a table before the producer reads it ---------===//
//
// The first copies wait for a table of pages, which the producer reads only
// after some hundred instructions. Loads by the idle consumers hide part of
// that wait. A prefetch, or a load before the block's first barrier, hides
// less.
//
//===----------------------------------------------------------------------===//

#include "Hopper.h"
#include "lib/Conversion/GPUCommon/Memory.h"

#include "mlir/Dialect/MemRef/IR/MemRef.h"

namespace mlir::attn::tile {

/// What one access brings into the cache.
static constexpr int64_t kSectorBytes = 32;

/// Loads a byte from that sector of `array`, if it has one, and drops it.
static void touch(Value array, Expr sector) {
  Emitter &e = sector.getEmitter();
  auto layout = memref::ExtractStridedMetadataOp::create(e, array);
  Expr last = e.index(0), isEmpty = e.i1(false);
  for (auto [size, stride] :
       llvm::zip(e.all(layout.getSizes()), layout.getStrides())) {
    last = last + (size - 1) * stride;
    isEmpty = isEmpty || size == 0;
  }
  int64_t bytes =
      cast<MemRefType>(array.getType()).getElementTypeBitWidth() / 8;
  Expr offset = sector * kSectorBytes;
  e.when(!isEmpty && offset <= last * bytes, [&] {
    Expr first = globalAddress(e, array, e.index(0));
    LLVM::LoadOp::create(e, e.getI8Type(), globalPointer(first + offset),
                         /*alignment=*/1, /*isVolatile=*/true);
  });
}

void touchTables(Emitter &e, const Kernel &kernel, Region &producer) {
  gpu::GPUFuncOp function = kernel.function;
  SetVector<Value> tables;
  producer.walk([&](memref::LoadOp read) {
    if (llvm::is_contained(function.getArguments(), Value(read.getMemRef())))
      tables.insert(read.getMemRef());
  });
  Expr block = e(gpu::BlockIdOp::create(e, gpu::Dimension::x));
  Expr sector = block * (kernel.warpgroups * kWarpgroupThreads) +
                (e(kernel.thread) - kWarpgroupThreads).toIndex();
  for (Value table : tables)
    touch(table, sector);
}

} // namespace mlir::attn::tile
