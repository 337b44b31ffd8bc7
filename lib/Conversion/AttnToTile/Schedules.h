//===- Schedules.h - The schedule of an op ----------------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_SCHEDULES_H
#define ATTN_CONVERSION_ATTNTOTILE_SCHEDULES_H

#include "attn/Dialect/Attn/IR/Attn.h"
#include "attn/Target/Target.h"

namespace mlir::attn {

/// The target's row for what the op's regions demand, with the op's overrides.
FailureOr<Schedule> chooseSchedule(OnlineOpInterface op, const Target &target,
                                   Walk walk);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_SCHEDULES_H
