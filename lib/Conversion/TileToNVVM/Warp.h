//===- Warp.h - Lanes, and addresses ----------------------------*- C++ -*-===//

#ifndef ATTN_CONVERSION_TILETONVVM_WARP_H
#define ATTN_CONVERSION_TILETONVVM_WARP_H

#include "attn/Dialect/Tile/IR/Tile.h"
#include "attn/Support/Expr.h"

namespace mlir::attn::tile {

/// Exchanges `value` with the lane whose number differs by `bits`.
Expr exchange(Expr value, int64_t bits);

Expr fromLane(Expr value, Expr lane);

/// Lane 0's `value`. It also tells ptxas that the warp agrees on it.
Expr uniform(Expr value);

/// Whether `condition` holds in some lane of the warp.
Expr inAnyLane(Expr condition);

/// Ends code in which the lanes of a warp branch apart. If they might reach the
/// head of a loop that way, ptxas uses no uniform register in all of the loop.
void reconverge(Emitter &e);

/// The same registers, which LLVM computes above here and uses below.
SmallVector<Value> pin(Emitter &e, ValueRange registers);

Value sharedPointer(Expr address);
Value globalPointer(Expr address);

/// One access of several 32-bit registers, aligned to its size. What is loaded
/// is f32.
Exprs loadVector(Emitter &e, Value pointer, int64_t count);
void storeVector(Emitter &e, Value pointer, ValueRange registers);

/// The address, as an index, of an element. `at` has all its indices.
Expr globalAddress(Emitter &e, Value memory, ArrayRef<Expr> at);

/// Where 8 columns of a shared tile lie: those of row `row + rows` and chunk
/// `chunk + chunks`. The swizzle moves chunk c of row r to c ^ (r % 8), so
/// `rows` is a multiple of 8, and `chunk` and `chunks` have no bit in common.
Expr swizzledOffset(SharedType type, Expr row, Expr chunk, int64_t rows,
                    int64_t chunks);

/// Of the chunk that starts at `column`: where its panel lies, and its number
/// in that panel.
std::pair<Expr, Expr> findChunk(SharedType type, Expr column);

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_WARP_H
