//===- Squares.cpp - Operands from shared memory, by ldmatrix -------------===//

#include "Squares.h"
#include "Swizzle.h"
#include "lib/Conversion/GPUCommon/Mma.h"

#include "mlir/Dialect/LLVMIR/NVVMDialect.h"

namespace mlir::attn::tile {

// An A operand takes its quarters down, then across. So does a B, whose
// registers then pair up by 8 columns. Either takes them across first if it is
// transposed.
SquareReader::SquareReader(Expr lane, Expr address, SharedType type, Use use)
    : address(address), type(type), use(use) {
  bool across = use == AsTransposedA || use == AsTransposedB;
  row = across ? lane % 8 + lane / 16 * 8 : lane % 16;
  chunk = across ? lane / 8 % 2 : lane / 16;
}

SquareReader SquareReader::from(Expr column) const {
  auto [panel, first] = findChunk(type, column);
  SquareReader moved = *this;
  moved.address = address + panel;
  moved.chunk = chunk + first;
  return moved;
}

SmallVector<Value> SquareReader::read(int64_t firstRow,
                                      int64_t firstColumn) const {
  Emitter &e = address.getEmitter();
  Type four = LLVM::LLVMStructType::getLiteral(
      e.getContext(), SmallVector<Type>(4, e.getI32Type()));
  Value pointer =
      sharedPointer(address + swizzledOffset(type, row, chunk, firstRow,
                                             firstColumn / kChunkColumns));
  return unpackFour(e, NVVM::LdMatrixOp::create(
                           e, four, pointer, 4,
                           use == AsB || use == AsTransposedA
                               ? NVVM::MMALayout::col
                               : NVVM::MMALayout::row,
                           NVVM::LdStMatrixShapeAttr::get(e.getContext(), 8, 8),
                           NVVM::LdStMatrixEltType::B16));
}

SquareReader readOwnRows(Expr lane, Expr address, SharedType tile,
                         const Fragment &result) {
  Expr first = result.firstRowOfWarp(lane.getEmitter());
  return {lane, first * SharedType::kRowBytes + address, tile,
          SquareReader::AsA};
}

LeftOperand::LeftOperand(Emitter &e, const Kernel &kernel, Value tile,
                         ValueRange lowered, const Fragment &result,
                         int64_t held) {
  if (auto regs = dyn_cast<RegsType>(tile.getType())) {
    registers = lowered;
    columns = regs.getColumns();
    return;
  }
  auto type = cast<SharedType>(tile.getType());
  columns = std::min(held, type.getColumns()) / kInnerStep * kInnerStep;
  if (columns == 0)
    return;
  OpBuilder::InsertionGuard guard(e);
  e.setInsertionPointAfterValue(tile);
  SquareReader reader =
      readOwnRows(kernel.pinnedLane(e), e(lowered.front()), type, result);
  for (int64_t band : llvm::seq(result.getBands()))
    for (int64_t column = 0; column < columns; column += kInnerStep)
      registers.append(reader.read(band * kBandRows, column));
}

ArrayRef<Value> LeftOperand::find(int64_t band, int64_t column) const {
  if (column >= columns)
    return {};
  return ArrayRef(registers).slice((band * columns + column) / 4, 4);
}

} // namespace mlir::attn::tile
