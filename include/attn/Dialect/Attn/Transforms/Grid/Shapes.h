//===- Shapes.h - The shapes of boxes that fit a window ---------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_TRANSFORMS_GRID_SHAPES_H
#define ATTN_DIALECT_ATTN_TRANSFORMS_GRID_SHAPES_H

#include "attn/Dialect/Attn/Transforms/Grid/Box.h"

namespace mlir::attn {

/// Both are empty where there is no grid.
struct BoxShapes {
  Sides queries, keys;
  /// About how many keys are visited for each query, with some added for the
  /// cost of steps and masks.
  double cost = 0;
};

/// Where the boxes of keys start.
enum class KeyBoxes : uint8_t { AtCorner, OnLattice };

/// The cheapest boxes of so many tokens, judged by what `visit` gives in the
/// middle of a large grid.
BoxShapes chooseBoxes(OnlineOpInterface op, int64_t queries, int64_t keys,
                      KeyBoxes start);

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_TRANSFORMS_GRID_SHAPES_H
