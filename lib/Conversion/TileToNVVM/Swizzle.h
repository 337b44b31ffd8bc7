//===- Swizzle.h - Where the columns of a shared tile lie -------*- C++ -*-===//

#ifndef ATTN_CONVERSION_TILETONVVM_SWIZZLE_H
#define ATTN_CONVERSION_TILETONVVM_SWIZZLE_H

#include "lib/Conversion/GPUCommon/Memory.h"

#include "attn/Dialect/Tile/IR/Tile.h"

namespace mlir::attn::tile {

inline constexpr int64_t kChunksPerRow = SharedType::kRowBytes / kChunkBytes;

/// The 16-bit elements in a chunk, and in a row of a panel.
inline constexpr int64_t kChunkColumns = kChunkBytes / 2,
                         kPanelColumns = SharedType::kRowBytes / 2;

/// Where 8 columns of a shared tile lie: those of row `row + rows` and chunk
/// `chunk + chunks`. The swizzle moves chunk c of row r to c ^ (r % 8), so
/// `rows` is a multiple of 8, and `chunk` and `chunks` have no bit in common.
inline Expr swizzledOffset(SharedType type, Expr row, Expr chunk, int64_t rows,
                           int64_t chunks) {
  Expr ofLane = row * SharedType::kRowBytes + (chunk ^ row % 8) * kChunkBytes;
  return (ofLane ^ chunks % kChunksPerRow * kChunkBytes) +
         (rows * SharedType::kRowBytes +
          chunks / kChunksPerRow * type.getPanelBytes());
}

/// Of the chunk that starts at `column`: where its panel lies, and its number
/// in that panel.
inline std::pair<Expr, Expr> findChunk(SharedType type, Expr column) {
  return {column / type.getPanelColumns() * type.getPanelBytes(),
          column % type.getPanelColumns() / kChunkColumns};
}

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_SWIZZLE_H
