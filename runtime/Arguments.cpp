//===- Arguments.cpp - Checking and packing a call's arguments ------------===//

#include "runtime/Arguments.h"

#include "runtime/Failure.h"
#include "runtime/Types.h"

#include <cstring>

using namespace attn;

/// The address that a query gives to a tensor that has none yet.
static constexpr uintptr_t kAlignedAddress = AttnWorkspaceAlignment;

/// The slots of a tensor before its sizes: two addresses and an offset.
static constexpr int kHeaderSlots = 3;

static size_t slotsOfTensor(size_t rank) { return kHeaderSlots + 2 * rank; }

static size_t slotsOf(const AttnType &type) {
  return type.kind == AttnValueTensor ? slotsOfTensor(type.rank) : 1;
}

static size_t slotsOf(const AttnEntry &entry) {
  size_t count = slotsOfTensor(1); // The workspace.
  for (const auto *types : {&entry.inputs, &entry.outputs})
    for (const AttnType &type : *types)
      count += slotsOf(type);
  return count;
}

std::ostream &attn::operator<<(std::ostream &stream, Place place) {
  return stream << place.role << ' ' << place.index;
}

static std::string describe(const AttnValue &value) {
  switch (value.kind) {
  case AttnValueTensor:
    return value.as.tensor ? "a tensor" : "a null tensor";
  case AttnValueInteger:
    return concat("the integer ", value.as.integer);
  case AttnValueFloat:
    return concat("the float ", value.as.real);
  }
  return concat("of the unknown kind ", static_cast<int>(value.kind));
}

static void checkTensor(const DLTensor &tensor, const AttnType &type,
                        Place place) {
  if (tensor.ndim != type.rank)
    fail(AttnErrorValue, place, " must have rank ", type.rank, ", as ",
         spell(type), ", but has rank ", tensor.ndim);
  if (tensor.ndim > 0 && !tensor.shape)
    fail(AttnErrorValue, place, " has a null shape");
  if (!isSame(tensor.dtype, type.dtype))
    fail(AttnErrorType, place, " must have element type ", spell(type.dtype),
         ", but has ", spell(tensor.dtype));

  int64_t bytes = static_cast<int64_t>(bytesOf(type.dtype));
  for (int axis = 0; axis < type.rank; ++axis) {
    int64_t size = tensor.shape[axis];
    if (size < 0)
      fail(AttnErrorValue, place, " has the negative size ", size, " on axis ",
           axis);
    if (type.shape[axis] != AttnDynamic && size != type.shape[axis])
      fail(AttnErrorValue, place, " must have size ", type.shape[axis],
           " on axis ", axis, ", as ", spell(type), ", but is ", spell(tensor));
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes))
      fail(AttnErrorValue, place, " must be smaller than 2^63 bytes, but is ",
           spell(tensor));
  }
}

template <typename T>
static int64_t inLowBytes(T value) {
  int64_t slot = 0;
  std::memcpy(&slot, &value, sizeof value);
  return slot;
}

static int64_t packInteger(int64_t value, DLDataType dtype, Place place) {
  if (!holdsInteger(dtype, value))
    fail(AttnErrorValue, place, " must fit ", spell(dtype), ", but is ", value);
  return value;
}

static int64_t packFloat(double value, DLDataType dtype) {
  return dtype.bits == 32 ? inLowBytes(static_cast<float>(value))
                          : inLowBytes(value);
}

void attn::checkCount(size_t count, size_t expected, const char *role) {
  if (count != expected)
    fail(AttnErrorValue, "needs ", expected, " ", role,
         expected == 1 ? "" : "s", ", but got ", count);
}

Arguments::Arguments(const AttnEntry &entry, const AttnCall &call)
    : entry(entry), call(call), storage(slotsOf(entry)), next(storage.data()) {}

void Arguments::addTensor(const DLTensor &tensor) {
  bool empty = isEmpty(tensor.shape, tensor.ndim);
  anyEmpty |= empty;
  next[0] = next[1] =
      static_cast<int64_t>(empty ? kAlignedAddress : addressOf(tensor));
  next[2] = 0;
  int64_t *sizes = next + kHeaderSlots;
  int64_t *strides = sizes + tensor.ndim;
  int64_t rowMajorStride = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    sizes[axis] = tensor.shape[axis];
    int64_t stride = tensor.strides ? tensor.strides[axis] : rowMajorStride;
    strides[axis] = empty || sizes[axis] == 1 ? 0 : stride;
    rowMajorStride *= sizes[axis];
  }
  next += slotsOfTensor(tensor.ndim);
}

void Arguments::addInputs() {
  checkCount(call.inputs ? call.numInputs : 0, entry.inputs.size(), "input");
  for (size_t i = 0; i < entry.inputs.size(); ++i) {
    const AttnType &type = entry.inputs[i];
    const AttnValue &value = call.inputs[i];
    Place place{"input", i};
    auto is = [&](AttnValueKind wanted, AttnValueKind given) {
      return type.kind == wanted && value.kind == given;
    };
    if (is(AttnValueTensor, AttnValueTensor) && value.as.tensor) {
      checkTensor(*value.as.tensor, type, place);
      addTensor(*value.as.tensor);
    } else if (is(AttnValueInteger, AttnValueInteger)) {
      *next++ = packInteger(value.as.integer, type.dtype, place);
    } else if (is(AttnValueFloat, AttnValueFloat)) {
      *next++ = packFloat(value.as.real, type.dtype);
    } else if (is(AttnValueFloat, AttnValueInteger)) {
      *next++ = packFloat(static_cast<double>(value.as.integer), type.dtype);
    } else {
      fail(AttnErrorType, place, " must be ", spell(type), ", but is ",
           describe(value));
    }
  }
}

void Arguments::addOutputs(const int64_t *sizes) {
  if (call.outputs)
    checkCount(call.numOutputs, entry.outputs.size(), "output");
  for (size_t i = 0; i < entry.outputs.size(); ++i) {
    AttnType type = takeSizes(entry.outputs[i], sizes);
    DLTensor rowMajor = rowMajorTensor(type, nullptr);
    rowMajor.byte_offset = kAlignedAddress;
    const DLTensor &tensor = call.outputs ? call.outputs[i] : rowMajor;
    checkTensor(tensor, type, {"output", i});
    addTensor(tensor);
  }
}

void Arguments::addWorkspace(void *data, int64_t bytes) {
  auto address = reinterpret_cast<int64_t>(data);
  for (int64_t slot : {address, address, int64_t{0}, bytes, int64_t{1}})
    *next++ = slot;
}

void Arguments::pointEmptyTensorsAt(void *address) {
  int64_t *slot = storage.data();
  for (const auto *types : {&entry.inputs, &entry.outputs}) {
    for (const AttnType &type : *types) {
      if (type.rank > 0 && isEmpty(slot + kHeaderSlots, type.rank))
        slot[0] = slot[1] = reinterpret_cast<int64_t>(address);
      slot += slotsOf(type);
    }
  }
}

AttnType attn::takeSizes(AttnType output, const int64_t *&sizes) {
  for (int axis = 0; axis < output.rank; ++axis)
    if ((output.shape[axis] = *sizes++) < 0)
      fail(AttnErrorValue, "these inputs give an output the negative size ",
           output.shape[axis], " on axis ", axis);
  return output;
}

std::string attn::describeInputs(const AttnCall &call) {
  std::vector<AttnValue> values(call.inputs, call.inputs + call.numInputs);
  return join(values, ", ", [](const AttnValue &value) {
    if (value.kind == AttnValueTensor)
      return spell(*value.as.tensor);
    return value.kind == AttnValueInteger ? concat(value.as.integer)
                                          : concat(value.as.real);
  });
}
