//===- Ampere.h - Kernels of cp.async and mma.sync --------------*- C++ -*-===//
//
// All warps are alike.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_TILETONVVM_AMPERE_AMPERE_H
#define ATTN_CONVERSION_TILETONVVM_AMPERE_AMPERE_H

#include "../Kernel.h"

namespace mlir::attn::tile::ampere {

/// Starts this thread's copies into the tile at `address`.
void copyIn(const Kernel &kernel, FillOp op, Expr address);

void populateProductPatterns(RewritePatternSet &patterns,
                             const TypeConverter &converter, Kernel &kernel);
void populateRingPatterns(RewritePatternSet &patterns,
                          const TypeConverter &converter, Kernel &kernel);

} // namespace mlir::attn::tile::ampere

#endif // ATTN_CONVERSION_TILETONVVM_AMPERE_AMPERE_H
