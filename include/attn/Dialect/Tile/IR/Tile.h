//===- Tile.h - The tile dialect --------------------------------*- C++ -*-===//
//
// Internal: it may change in any release.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_TILE_IR_TILE_H
#define ATTN_DIALECT_TILE_IR_TILE_H

#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

#include "attn/Dialect/Tile/IR/TileDialect.h.inc"
#include "attn/Dialect/Tile/IR/TileEnums.h.inc"

#define GET_TYPEDEF_CLASSES
#include "attn/Dialect/Tile/IR/TileTypes.h.inc"

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/TileOps.h.inc"

namespace mlir::attn::tile {

inline constexpr int64_t kWarpgroupThreads = 128;

/// Items are counted in 32 bits, and each block counts once past the last.
inline constexpr int64_t kMaxItems = int64_t{1} << 30;

/// The attributes of a tile program's function.
inline constexpr StringLiteral kWarpgroupsAttr = "tile.warpgroups";
inline constexpr StringLiteral kTakeTurnsAttr = "tile.take_turns";
inline constexpr StringLiteral kLateWaitsAttr = "tile.late_waits";
inline constexpr StringLiteral kStreamsAttr = "tile.streams";
inline constexpr StringLiteral kAlikeAttr = "tile.alike";
inline constexpr StringLiteral kResidentBlocksAttr = "tile.resident_blocks";
inline constexpr StringLiteral kSharedBytesAttr = "tile.shared_bytes";

inline bool isTileProgram(gpu::GPUFuncOp kernel) {
  return kernel->hasAttrOfType<IntegerAttr>(kWarpgroupsAttr);
}

/// Of a tile program.
inline int64_t getWarpgroups(gpu::GPUFuncOp kernel) {
  return kernel->getAttrOfType<IntegerAttr>(kWarpgroupsAttr).getInt();
}

/// Whether a value of `type` is held by the warpgroups that compute.
inline bool isTile(Type type) {
  return isa<RegsType, SharedType, PendingType>(type);
}

/// Whether `op` works on tensor memory.
inline bool usesTmem(Operation *op) {
  return isa<FetchOp, IssueOp, PutOp, RescaleOp>(op);
}

/// The tile in registers that `type` is, or will be; or null.
inline RegsType getRegsType(Type type) {
  auto pending = dyn_cast<PendingType>(type);
  return pending ? pending.getResult() : dyn_cast<RegsType>(type);
}

/// What a tile in registers becomes in shared memory.
inline SharedType getSharedType(RegsType type) {
  return SharedType::get(type.getContext(), type.getRows(), type.getColumns(),
                         type.getElement());
}

/// The arguments of the body of a tile.map of `inputs`.
SmallVector<Type> getBodyTypes(MLIRContext *context, TypeRange inputs);

} // namespace mlir::attn::tile

#endif // ATTN_DIALECT_TILE_IR_TILE_H
