//===- Types.cpp - Element types, and how types are spelled ---------------===//

#include "runtime/Types.h"

#include "runtime/Failure.h"

using namespace attn;

namespace {
struct NamedType {
  const char *name;
  DLDataType dtype;
};
} // namespace

static constexpr NamedType kElementTypes[] = {
    {"i1", {kBoolCode, 8, 1}},    {"i8", {kDLInt, 8, 1}},
    {"i16", {kDLInt, 16, 1}},     {"i32", {kDLInt, 32, 1}},
    {"i64", {kDLInt, 64, 1}},     {"f16", {kDLFloat, 16, 1}},
    {"bf16", {kDLBfloat, 16, 1}}, {"f32", {kDLFloat, 32, 1}},
    {"f64", {kDLFloat, 64, 1}},
};

std::optional<DLDataType> attn::parseElementType(std::string_view name) {
  for (const NamedType &type : kElementTypes)
    if (name == type.name)
      return type.dtype;
  return std::nullopt;
}

bool attn::holdsInteger(DLDataType dtype, int64_t value) {
  if (dtype.code == kBoolCode)
    return value == 0 || value == 1;
  int64_t high = value >> (dtype.bits - 1);
  return high == 0 || high == -1;
}

std::string attn::spell(DLDataType dtype) {
  for (const NamedType &type : kElementTypes)
    if (isSame(dtype, type.dtype))
      return type.name;
  if (dtype.code == kDLUInt && dtype.lanes == 1)
    return concat("ui", int{dtype.bits});
  return concat("(DLPack code ", int{dtype.code}, ", bits ", int{dtype.bits},
                ", lanes ", dtype.lanes, ")");
}

static std::string spellTensor(DLDataType dtype, int rank,
                               const int64_t *shape) {
  std::string text = "tensor<";
  for (int axis = 0; axis < rank; ++axis)
    text += shape[axis] == AttnDynamic ? "?x" : concat(shape[axis], "x");
  return text + spell(dtype) + ">";
}

std::string attn::spell(const AttnType &type) {
  return type.kind == AttnValueTensor
             ? spellTensor(type.dtype, type.rank, type.shape)
             : spell(type.dtype);
}

std::string attn::spell(const DLTensor &tensor) {
  return spellTensor(tensor.dtype, tensor.ndim, tensor.shape);
}

std::string attn::spell(DLDevice device) {
  if (device.device_type == kDLCPU)
    return "cpu";
  if (device.device_type == kDLCUDA)
    return concat("cuda:", device.device_id);
  return concat("a device of DLPack type ", int{device.device_type});
}
