//===- Tensor.h - A value in host memory ------------------------*- C++ -*-===//

#ifndef ATTN_TOOLS_RUN_TENSOR_H
#define ATTN_TOOLS_RUN_TENSOR_H

#include "runtime/Types.h"

#include <array>
#include <string>
#include <vector>

namespace attn::tools {

using Strides = std::array<int64_t, AttnMaxRank>;

/// A row-major tensor. A scalar argument is one of rank 0.
class Tensor {
public:
  explicit Tensor(const AttnType &type);

  const AttnType &type() const { return declared; }
  int64_t size() const { return count; }

  char *at(int64_t index) { return &bytes[index * bytesOf(declared.dtype)]; }
  const char *at(int64_t index) const {
    return &bytes[index * bytesOf(declared.dtype)];
  }

  /// For floating-point types. Setting rounds once, to the nearest even, and
  /// returns false if a finite value overflows.
  double real(int64_t index) const;
  bool setReal(int64_t index, double value);

  /// For signed integers and booleans. Setting returns false if the type lacks
  /// the value.
  int64_t integer(int64_t index) const;
  bool setInteger(int64_t index, int64_t value);

  /// For unsigned integers, which only a .npy file has.
  uint64_t natural(int64_t index) const;

  /// Copy all elements between this tensor and `memory` with `strides`.
  void gather(const char *memory, const Strides &strides);
  void scatter(char *memory, const Strides &strides) const;

  std::string spellElement(int64_t index) const;
  /// The coordinates of an element, as in "[0, 3, 17]".
  std::string spellIndex(int64_t index) const;

  std::string bytes;

private:
  AttnType declared;
  int64_t count;
};

/// The elements of `type`. Fails if no memory could hold them.
int64_t countElements(const AttnType &type);

/// Dense strides for `type`, with its axes stored in `order`, outermost first.
Strides denseStrides(const AttnType &type, const std::vector<int> &order);

/// The order of a row-major tensor: 0, 1, ..., rank - 1.
std::vector<int> rowMajorOrder(int rank);

} // namespace attn::tools

#endif // ATTN_TOOLS_RUN_TENSOR_H
