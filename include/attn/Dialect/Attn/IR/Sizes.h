//===- Sizes.h - The axes and limits of the ops -----------------*- C++ -*-===//
//
// For the compiler's own code: unlike Attn.h, this is not installed.
//
//===----------------------------------------------------------------------===//

#ifndef ATTN_DIALECT_ATTN_IR_SIZES_H
#define ATTN_DIALECT_ATTN_IR_SIZES_H

#include "attn/Dialect/Attn/IR/Attn.h"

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

/// For code that serves attn.dense and attn.varlen alike.
template <typename Op>
inline constexpr bool kIsPacked =
    llvm::is_one_of<Op, VarlenOp, VarlenBackwardOp>::value;

} // namespace mlir::attn

#endif // ATTN_DIALECT_ATTN_IR_SIZES_H
