//===- Attn.h - The attn dialect --------------------------------*- C++ -*-===//

#ifndef ATTN_DIALECT_ATTN_IR_ATTN_H
#define ATTN_DIALECT_ATTN_IR_ATTN_H

#include "attn/Dialect/Attn/IR/ShapeRules.h"
#include "mlir/Bytecode/BytecodeOpInterface.h"
#include "mlir/IR/Dialect.h"
#include "mlir/IR/OpImplementation.h"
#include "mlir/Interfaces/DestinationStyleOpInterface.h"
#include "mlir/Interfaces/SideEffectInterfaces.h"

namespace mlir::attn {

/// The axes of q, k, v and out.
enum TokenAxis : uint8_t { kBatch, kHead, kToken, kChannel };

/// A gather's arrays hold their tokens before their heads. The last axis of
/// values and out is `kChannel`, and that of samples is `kSample`.
enum GatherAxis : uint8_t { kRow = 1, kRowHead, kSample };

/// For one sample of a gather.
inline constexpr int64_t kMaxTaps = 8, kMaxSampleElements = 8;

/// The second is for an op whose keys are split.
inline constexpr int64_t kMaxHeadSize = 256, kMaxWideHeadSize = 576;
inline constexpr int64_t kMaxSplits = 4096;
/// A paged `address` is asked for every so many keys.
inline constexpr int64_t kRunKeys = 16;
/// Regions index in 32 bits, and add a few positions and widths to each other.
inline constexpr int64_t kMaxLength = int64_t{1} << 29;

/// A box steps a little past the end of an axis, and must stay within 32 bits.
inline constexpr int64_t kMaxGridAxes = 3, kMaxDilation = int64_t{1} << 20;

/// One axis of an option that has a value for each, or is absent.
template <typename T>
T onAxis(std::optional<ArrayRef<T>> option, size_t axis, T otherwise = 1) {
  return option ? (*option)[axis] : otherwise;
}

/// Whether q, k and v may hold `element`.
inline bool isTokenElement(Type element) {
  return isa<BFloat16Type, Float16Type, Float32Type>(element);
}

/// May be dynamic.
inline int64_t getHeadSize(Value tokens) {
  return cast<ShapedType>(tokens.getType()).getDimSize(kChannel);
}

/// The elements that an `output` region takes at a time.
inline int64_t getOutputWidth(Region &output) {
  return static_cast<int64_t>(output.getNumArguments()) - 4;
}

/// The unit of a skip list or a table. Hardware tiles divide it.
struct TileShape {
  static constexpr int64_t kUnit = 128, kLargest = 4096;
  /// Added to a table's entry, it says that the tile needs no mask.
  static constexpr int64_t kClear = int64_t{1} << 30;

  int64_t queries = kUnit, keys = kUnit;

  static TileShape from(std::optional<ArrayAttr> sizes) {
    auto size = [&](unsigned n) {
      return cast<IntegerAttr>((*sizes)[n]).getInt();
    };
    return sizes ? TileShape{size(0), size(1)} : TileShape{};
  }
};

} // namespace mlir::attn

#include "attn/Dialect/Attn/IR/AttnDialect.h.inc"
#include "attn/Dialect/Attn/IR/AttnEnums.h.inc"
#include "attn/Dialect/Attn/IR/AttnInterfaces.h.inc"

#define GET_OP_CLASSES
#include "attn/Dialect/Attn/IR/AttnOps.h.inc"

namespace mlir::attn {

/// For code that serves attn.dense and attn.varlen alike.
template <typename Op>
inline constexpr bool kIsPacked =
    llvm::is_one_of<Op, VarlenOp, VarlenBackwardOp>::value;

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_IR_ATTN_H
