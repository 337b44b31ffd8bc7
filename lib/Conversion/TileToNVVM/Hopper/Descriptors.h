//===- Descriptors.h - How a product finds a shared tile --------*- C++ -*-===//

#ifndef ATTN_CONVERSION_TILETONVVM_HOPPER_DESCRIPTORS_H
#define ATTN_CONVERSION_TILETONVVM_HOPPER_DESCRIPTORS_H

#include "../Kernel.h"
#include "../Swizzle.h"

#include "mlir/Dialect/Arith/IR/Arith.h"

namespace mlir::attn::tile {

/// The matrix descriptors of a shared tile. Their fields count 16 bytes.
class Descriptors {
public:
  /// `innerIsRows` says whether the product sums over the tile's rows. On the
  /// other axis, the operand starts at `first`. `fixed` are bits that the
  /// instruction wants set.
  Descriptors(SharedType type, Expr address, bool innerIsRows, Expr first,
              int64_t fixed = 0)
      : type(type), innerIsRows(innerIsRows), fixed(fixed) {
    Expr offset = innerIsRows ? findChunk(type, first).first
                              : first * SharedType::kRowBytes;
    start = (offset + address) % kAddressRange / 16;
  }

  Value at(int64_t step) const {
    int64_t inner = step * kInnerStep, panelColumns = type.getPanelColumns();
    int64_t offset = innerIsRows ? inner * SharedType::kRowBytes
                                 : inner / panelColumns * type.getPanelBytes() +
                                       inner % panelColumns * 2;
    // Only an operand that is read across its panels uses the leading offset.
    int64_t leading = innerIsRows ? type.getPanelBytes() : 16;
    int64_t eightRows = 8 * SharedType::kRowBytes;
    Emitter &e = start.getEmitter();
    Value low = start + (offset / 16 + (leading / 16 << 16));
    return e(arith::ExtUIOp::create(e, e.getI64Type(), low)) ||
           (fixed | kSwizzle128 | eightRows / 16 << 32);
  }

private:
  static constexpr int64_t kAddressRange = 1 << 18;
  static constexpr int64_t kSwizzle128 = int64_t{1} << 62;

  SharedType type;
  Expr start;
  bool innerIsRows;
  int64_t fixed;
};

} // namespace mlir::attn::tile

#endif // ATTN_CONVERSION_TILETONVVM_HOPPER_DESCRIPTORS_H
