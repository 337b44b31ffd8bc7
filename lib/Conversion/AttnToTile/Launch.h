//===- Launch.h - Kernels that run a tile program on each item --*- C++ -*-===//

#ifndef ATTN_CONVERSION_ATTNTOTILE_LAUNCH_H
#define ATTN_CONVERSION_ATTNTOTILE_LAUNCH_H

#include "WorkOrder.h"

namespace mlir::attn {

/// On the host: launches `program` for each item of `order`.
void launchItems(Emitter &e, const Target &target, const Schedule &schedule,
                 StringRef purpose, const WorkOrder &order,
                 function_ref<void(const QueryBlock &)> program);

/// Likewise with a block for each item, as suits a program that loads no tile.
void launchBlocks(Emitter &e, const Schedule &schedule, StringRef purpose,
                  const WorkOrder &order,
                  function_ref<void(const QueryBlock &)> program);

} // namespace mlir::attn

#endif // ATTN_CONVERSION_ATTNTOTILE_LAUNCH_H
