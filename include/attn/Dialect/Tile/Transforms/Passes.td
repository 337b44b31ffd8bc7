//===- Passes.td - Passes on the tile dialect --------------*- tablegen -*-===//

#ifndef ATTN_DIALECT_TILE_TRANSFORMS_PASSES_TD
#define ATTN_DIALECT_TILE_TRANSFORMS_PASSES_TD

include "mlir/Pass/PassBase.td"

def PipelinePass : Pass<"tile-pipeline"> {
  let summary = "Internal: overlap loads, products and the work between them";
  let description = [{
    Each `tile.load` becomes a ring that is filled, acquired and released, and each
    `tile.matmul` a start and a wait. In a loop, the wait comes as late as may be.

    A loop that has two products, ends in the second and provably runs is rotated:
    a step starts its first product together with the previous step's second, so
    its scalar work runs under that one. If the loop is the only one of a
    `tile.items`, the same is done across items, and an item's epilogue runs after
    the next item's first product has started.

    Where a `tile.map` follows products, its first read that depends on the column and
    on no input moves into a map of its own, before they start.
  }];
  let dependentDialects = [
    "arith::ArithDialect", "gpu::GPUDialect", "memref::MemRefDialect",
    "scf::SCFDialect"];
}

def PrefetchPass : Pass<"tile-prefetch"> {
  let summary = "Internal: load tiles ahead, where all warps are alike";
  let description = [{
    The counterpart of `--tile-pipeline` for targets without a producer. Each
    `tile.load` becomes a ring. In a loop, each acquisition is followed by the fill
    that its barrier has made room for, so a step has one barrier for each load and
    no other. A step that holds several tiles at once acquires them with one barrier,
    and with one stage refills them after the first that follows their last use.
  }];
  let dependentDialects = ["arith::ArithDialect"];
}

def UseTmemPass : Pass<"tile-use-tmem"> {
  let summary = "Internal: keep products in tensor memory";
  let description = [{
    The counterpart of `--tile-pipeline` for targets with tensor memory. Each
    `tile.load` becomes a ring, and each `tile.matmul` a `tile.issue` into a ring of
    its own. A left operand in registers is put in another.

    A product that a loop adds to, from zeros, stays where it is until the loop ends,
    and its `tile.adjust_rows` becomes a `tile.rescale`. It is then fetched, finished
    and stored 64 columns at a time. Any other product is fetched at once, so the
    warpgroups can take turns at one slot.
  }];
  let dependentDialects = [
    "arith::ArithDialect", "gpu::GPUDialect", "memref::MemRefDialect",
    "scf::SCFDialect"];
}

def SpecializeWarpsPass : Pass<"tile-specialize-warps"> {
  let summary = "Internal: split a tile program into a producer and consumers";
  let description = [{
    The producer keeps the fills, and the consumers the tiles. Each computes the
    scalars that it needs, but the producer sends the result of an atomic op or a
    `tile.relay`. With `tile.take_turns`, each run of starts waits for its turn. A
    kernel that only collects and stores stays as it is.

    Each `tile.issue` gets a role of its own, with the shared tiles that it reads.
    It so runs as far ahead of the others as its rings allow.
  }];
  let dependentDialects = ["ub::UBDialect"];
}

def AllocatePass : Pass<"tile-allocate"> {
  let summary = "Internal: place rings in shared and tensor memory";
  let options = [
    Option<"capacity", "capacity", "int64_t", "232448",
           "The bytes of shared memory that a block may use">];
}

#endif // ATTN_DIALECT_TILE_TRANSFORMS_PASSES_TD
