//===- Attn.h - The attn dialect --------------------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_ATTN_H
#define ATTN_DIALECT_ATTN_IR_ATTN_H

#include "attn/Dialect/Attn/IR/ShapeRules.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::attn {

/// Internal. The unit of a skip list or a table, which hardware tiles divide.
struct TileShape {
  static constexpr int64_t kUnit = 128, kLargest = 4096;
  /// Added to a table's entry, it says that the tile needs no mask.
  static constexpr int64_t kClear = int64_t{1} << 30;

  int64_t queries = kUnit, keys = kUnit;

  static TileShape from(std::optional<ArrayAttr> sizes) {
    auto size = [&](unsigned n) {
      return cast<IntegerAttr>((*sizes)[n]).getInt();
    };
    return sizes ? TileShape{size(0), size(1)} : TileShape{};
  }
};

} // namespace mlir::attn

#include "attn/Dialect/Attn/IR/AttnDialect.h.inc"
#include "attn/Dialect/Attn/IR/AttnEnums.h.inc"
#include "attn/Dialect/Attn/IR/AttnInterfaces.h.inc"

#define GET_OP_CLASSES
#include "attn/Dialect/Attn/IR/AttnOps.h.inc"

#endif // ATTN_DIALECT_ATTN_IR_ATTN_H
