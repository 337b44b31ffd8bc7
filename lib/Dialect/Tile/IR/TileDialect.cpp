//===- TileDialect.cpp - The tile dialect and its types -------------------===//

#include "attn/Dialect/Tile/IR/Tile.h"

#include "mlir/IR/DialectImplementation.h"
#include "llvm/ADT/TypeSwitch.h"

namespace mlir::attn::tile {

/// `128x64xbf16`
static ParseResult parseMatrix(AsmParser &parser, int64_t &rows,
                               int64_t &columns, Type &element) {
  SmallVector<int64_t> shape;
  SMLoc location = parser.getCurrentLocation();
  if (parser.parseDimensionList(shape, /*allowDynamic=*/false) ||
      parser.parseType(element))
    return failure();
  if (shape.size() != 2 || shape[0] < 1 || shape[1] < 1 ||
      !(isa<BFloat16Type, Float16Type, Float32Type>(element) ||
        element.isSignlessInteger(32)))
    return parser.emitError(location,
                            "a tile has two positive sizes, and holds "
                            "bf16, f16, f32 or i32");
  rows = shape[0];
  columns = shape[1];
  return success();
}

static void printMatrix(AsmPrinter &printer, int64_t rows, int64_t columns,
                        Type element) {
  printer << rows << 'x' << columns << 'x' << element;
}

LogicalResult RingType::verify(function_ref<InFlightDiagnostic()> emitError,
                               int64_t depth, Type slot) {
  if (depth < 1 || depth > 8 ||
      !(isa<SharedType, TmemType>(slot) || slot.isSignlessInteger(32)))
    return emitError() << "a ring holds 1 to 8 tiles in memory or i32s, not "
                       << depth << " of " << slot;
  if (auto tile = dyn_cast<TmemType>(slot);
      tile && (tile.getRows() != TmemType::kRows ||
               tile.getColumns() % 16 != 0 || tile.getColumns() > 256))
    return emitError() << "a slot in tensor memory has 128 rows and up to 256 "
                          "columns, a multiple of 16, not "
                       << slot;
  return success();
}

int64_t RingType::getSlotBytes() const {
  auto tile = dyn_cast<SharedType>(getSlot());
  return tile ? tile.getBytes() : 8;
}

} // namespace mlir::attn::tile

#include "attn/Dialect/Tile/IR/TileDialect.cpp.inc"
#include "attn/Dialect/Tile/IR/TileEnums.cpp.inc"

#define GET_TYPEDEF_CLASSES
#include "attn/Dialect/Tile/IR/TileTypes.cpp.inc"

#define GET_OP_CLASSES
#include "attn/Dialect/Tile/IR/TileOps.cpp.inc"

void mlir::attn::tile::TileDialect::initialize() {
  addTypes<
#define GET_TYPEDEF_LIST
#include "attn/Dialect/Tile/IR/TileTypes.cpp.inc"
      >();
  addOperations<
#define GET_OP_LIST
#include "attn/Dialect/Tile/IR/TileOps.cpp.inc"
      >();
}
