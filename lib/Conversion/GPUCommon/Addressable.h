//===- Addressable.h - Tensors that the copy engine can address -*- C++ -*-===//
//
// tile.load and tile.store need a last stride of 1, and rows aligned to 16
// bytes. Strides are known only at run time, so the host decides there whether
// to use a tensor in place or a copy of it.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_CONVERSION_GPUCOMMON_ADDRESSABLE_H
#define ATTN_CONVERSION_GPUCOMMON_ADDRESSABLE_H

#include "attn/Support/Expr.h"

namespace mlir::attn {

class Addressable {
public:
  static Addressable forReading(Emitter &e, Value tokens);

  /// For reads of 16 bytes, which may run on past a row's end.
  static Addressable forReadingChunks(Emitter &e, Value tokens);

  /// Call `writeBack` after the writes. With `parts`, batch b is the sum of
  /// that many, which are written from `b * parts` on.
  static Addressable forWriting(Emitter &e, Value tokens, Expr parts = {});
  void writeBack(Emitter &e) const;

  operator Value() const { return view; }

private:
  Addressable(Emitter &e, Value tokens, bool mayBeInPlace, Expr parts = {});

  static Addressable read(Emitter &e, Value tokens, bool mayBeInPlace);

  Value original, view;
  Expr parts, inPlace;
};

} // namespace mlir::attn

#endif // ATTN_CONVERSION_GPUCOMMON_ADDRESSABLE_H
