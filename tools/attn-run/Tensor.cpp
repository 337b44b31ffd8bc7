//===- Tensor.cpp - A value in host memory --------------------------------===//

#include "tools/attn-run/Tensor.h"

#include "tools/common/Tool.h"

#include <cmath>
#include <cstring>
#include <numeric>

using namespace attn;
using namespace attn::tools;

namespace {

/// A 16-bit floating-point format, for which C++17 has no type.
struct HalfFormat {
  int fractionBits;
  int minExponent;

  int infinity() const { return 0x7fff >> fractionBits << fractionBits; }

  double decode(uint16_t bits) const {
    int magnitude = bits & 0x7fff;
    // Above the subnormals, what is left after this includes the leading 1.
    int binade = std::max((magnitude >> fractionBits) - 1, 0);
    double value = std::ldexp(magnitude - (binade << fractionBits),
                              binade + minExponent - fractionBits);
    if (magnitude >= infinity())
      value = magnitude == infinity() ? INFINITY : NAN;
    return bits >> 15 ? -value : value;
  }

  uint16_t encode(double value) const {
    if (std::isnan(value))
      return infinity() | 1 << (fractionBits - 1);
    int magnitude = infinity();
    if (std::isfinite(value)) {
      int exponent = std::max(std::ilogb(value), minExponent);
      double significand =
          std::nearbyint(std::ldexp(std::abs(value), fractionBits - exponent));
      magnitude =
          std::min(magnitude, ((exponent - minExponent) << fractionBits) +
                                  static_cast<int>(significand));
    }
    return std::signbit(value) ? magnitude | 0x8000 : magnitude;
  }
};

} // namespace

static HalfFormat halfFormat(DLDataType dtype) {
  return dtype.code == kDLBfloat ? HalfFormat{7, -126} : HalfFormat{10, -14};
}

template <typename T>
static T read(const char *from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
static void write(char *to, T value) {
  std::memcpy(to, &value, sizeof value);
}

int64_t tools::countElements(const AttnType &type) {
  constexpr int64_t limit = int64_t{1} << 48;
  int64_t count = 1;
  for (int axis = 0; axis < type.rank; ++axis)
    if (__builtin_mul_overflow(count, std::max<int64_t>(type.shape[axis], 1),
                               &count) ||
        count > limit)
      refuse(spell(type), " has more than 2^48 elements");
  return isEmpty(type.shape, type.rank) ? 0 : count;
}

Tensor::Tensor(const AttnType &type)
    : declared(type), count(countElements(type)) {
  bytes.resize(count * bytesOf(type.dtype));
}

double Tensor::real(int64_t index) const {
  if (declared.dtype.bits == 16)
    return halfFormat(declared.dtype).decode(read<uint16_t>(at(index)));
  return declared.dtype.bits == 32 ? read<float>(at(index))
                                   : read<double>(at(index));
}

bool Tensor::setReal(int64_t index, double value) {
  if (declared.dtype.bits == 16)
    write(at(index), halfFormat(declared.dtype).encode(value));
  else if (declared.dtype.bits == 32)
    write(at(index), static_cast<float>(value));
  else
    write(at(index), value);
  return std::isfinite(real(index)) == std::isfinite(value);
}

int64_t Tensor::integer(int64_t index) const {
  switch (declared.dtype.bits) {
  case 8:
    return read<int8_t>(at(index));
  case 16:
    return read<int16_t>(at(index));
  case 32:
    return read<int32_t>(at(index));
  default:
    return read<int64_t>(at(index));
  }
}

uint64_t Tensor::natural(int64_t index) const {
  uint64_t value = 0;
  std::memcpy(&value, at(index), bytesOf(declared.dtype));
  return value;
}

bool Tensor::setInteger(int64_t index, int64_t value) {
  // Every supported host is little-endian.
  std::memcpy(at(index), &value, bytesOf(declared.dtype));
  return holdsInteger(declared.dtype, value);
}

/// Calls `visit(index, byteOffset)` for each element in row-major order.
template <typename Visit>
static void forEachOffset(const Tensor &tensor, const Strides &strides,
                          Visit visit) {
  const AttnType &type = tensor.type();
  std::array<int64_t, AttnMaxRank> position{};
  int64_t offset = 0;
  for (int64_t index = 0; index < tensor.size(); ++index) {
    visit(index, offset * bytesOf(type.dtype));
    for (int axis = type.rank - 1; axis >= 0; --axis) {
      offset += strides[axis];
      if (++position[axis] < type.shape[axis])
        break;
      offset -= strides[axis] * type.shape[axis];
      position[axis] = 0;
    }
  }
}

void Tensor::gather(const char *memory, const Strides &strides) {
  forEachOffset(*this, strides, [&](int64_t index, size_t offset) {
    std::memcpy(at(index), memory + offset, bytesOf(declared.dtype));
  });
}

void Tensor::scatter(char *memory, const Strides &strides) const {
  forEachOffset(*this, strides, [&](int64_t index, size_t offset) {
    std::memcpy(memory + offset, at(index), bytesOf(declared.dtype));
  });
}

std::string Tensor::spellElement(int64_t index) const {
  if (declared.dtype.code == kDLUInt)
    return concat(natural(index));
  return isFloat(declared.dtype) ? concat(real(index)) : concat(integer(index));
}

std::string Tensor::spellIndex(int64_t index) const {
  std::vector<int> axes = rowMajorOrder(declared.rank);
  Strides strides = denseStrides(declared, axes);
  auto coordinate = [&](int axis) {
    return index / strides[axis] % declared.shape[axis];
  };
  return "[" + join(axes, ", ", coordinate) + "]";
}

Strides tools::denseStrides(const AttnType &type,
                            const std::vector<int> &order) {
  Strides strides{};
  int64_t stride = 1;
  for (auto axis = order.rbegin(); axis != order.rend(); ++axis) {
    strides[*axis] = stride;
    stride *= type.shape[*axis];
  }
  return strides;
}

std::vector<int> tools::rowMajorOrder(int rank) {
  std::vector<int> order(rank);
  std::iota(order.begin(), order.end(), 0);
  return order;
}
