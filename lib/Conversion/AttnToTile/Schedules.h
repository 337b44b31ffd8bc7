//===- Schedules.h - The schedule of an op ----------------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_SCHEDULES_H
#define ATTN_CONVERSION_ATTNTOTILE_SCHEDULES_H

#include "attn/Dialect/Attn/Transforms/Grid/Shapes.h"
#include "attn/Target/Target.h"

namespace mlir::attn {

/// A schedule, and on a grid the shapes of its tiles.
struct Tiling : Schedule {
  BoxShapes boxes;
};

/// The target's row for what the op's regions demand, with the op's overrides.
FailureOr<Tiling> chooseSchedule(OnlineOpInterface op, const Target &target,
                                 Walk walk);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_SCHEDULES_H
