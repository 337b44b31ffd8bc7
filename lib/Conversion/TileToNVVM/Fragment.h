//===- Fragment.h - Which thread holds which element ------------*- C++ -*-===//
//
// One layout serves the accumulator and the A operand of a product. A warp owns
// 16 rows. Of every 8 columns, lane l holds columns 2(l%4) and 2(l%4)+1, first
// of row l/4 and then of row l/4+8. A tile of one column is held by all four
// lanes of a row, and 16-bit elements are packed two to a register.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_TILETONVVM_FRAGMENT_H
#define ATTN_CONVERSION_TILETONVVM_FRAGMENT_H

#include "Kernel.h"

namespace mlir::attn::tile {

class Fragment {
public:
  explicit Fragment(RegsType type) : columns(type.getColumns()) {}

  /// The elements that a thread holds.
  int64_t size() const { return columns == 1 ? 2 : columns / 2; }

  /// Whether element `n` is in the thread's first or second row.
  int64_t half(int64_t n) const { return columns == 1 ? n : n / 2 % 2; }

  /// The element of this tile that lies at element `n` of `wider`, or is
  /// broadcast to it.
  int64_t under(const Fragment &wider, int64_t n) const {
    return columns == 1 ? wider.half(n) : n;
  }

  /// The place of element `n`, in a tile that starts at `first`. The constant
  /// is added last: otherwise LLVM hoists each element's sum of it and the lane
  /// out of the loop, into a register of its own.
  Expr row(const Kernel &kernel, Expr first, int64_t n) const {
    Emitter &e = first.getEmitter();
    return first + (e(kernel.warp) * kRowsPerWarp + e(kernel.lane) / 4) +
           8 * half(n);
  }
  Expr column(const Kernel &kernel, Expr first, int64_t n) const {
    if (columns == 1)
      return first;
    return first + first.getEmitter()(kernel.lane) % 4 * 2 +
           (n / 4 * 8 + n % 2);
  }

private:
  int64_t columns;
};

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_FRAGMENT_H
