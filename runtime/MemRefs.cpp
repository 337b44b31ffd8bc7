//===- MemRefs.cpp - Calls through MLIR's C interface ---------------------===//
//
// A descriptor is words of 8 bytes: the allocation, the data, an offset in
// elements, the sizes and the strides.
//
//===----------------------------------------------------------------------===//

#include "runtime/Error.h"
#include "runtime/Record.h"
#include "runtime/Types.h"

#include <cstdlib>
#include <memory>

using namespace attn;

using Buffer = std::unique_ptr<void, decltype(&std::free)>;

static Buffer allocate(size_t bytes) {
  constexpr size_t unit = AttnWorkspaceAlignment;
  Buffer buffer(std::aligned_alloc(unit, (bytes / unit + 1) * unit), std::free);
  if (!buffer)
    throw std::bad_alloc();
  return buffer;
}

static size_t bytesOf(const AttnType &type) {
  size_t bytes = bytesOf(type.dtype);
  for (int axis = 0; axis < type.rank; ++axis)
    if (__builtin_mul_overflow(bytes, type.shape[axis], &bytes))
      throw std::bad_alloc();
  return bytes;
}

static DLTensor readDescriptor(const void *descriptor, const AttnType &type) {
  auto *words = static_cast<int64_t *>(const_cast<void *>(descriptor));
  char *data = reinterpret_cast<char *>(words[1]) +
               words[2] * static_cast<int64_t>(bytesOf(type.dtype));
  return {data,      {kDLCPU, 0},           type.rank, type.dtype,
          words + 3, words + 3 + type.rank, 0};
}

/// Returns the place of the next one.
static int64_t *writeDescriptor(int64_t *words, const DLTensor &tensor) {
  words[0] = words[1] = reinterpret_cast<int64_t>(tensor.data);
  words[2] = 0;
  int64_t *sizes = words + 3, *strides = sizes + tensor.ndim, stride = 1;
  for (int axis = tensor.ndim - 1; axis >= 0; --axis) {
    sizes[axis] = tensor.shape[axis];
    strides[axis] = stride;
    stride *= sizes[axis];
  }
  return strides + tensor.ndim;
}

static AttnValue readScalar(const void *scalar, const AttnType &type) {
  AttnValue value{type.kind, {}};
  bool isWide = type.dtype.bits == 64;
  if (type.kind == AttnValueFloat)
    value.as.real = isWide ? *static_cast<const double *>(scalar)
                           : *static_cast<const float *>(scalar);
  else if (type.dtype.code == kBoolCode)
    value.as.integer = *static_cast<const uint8_t *>(scalar) & 1;
  else
    value.as.integer = isWide ? *static_cast<const int64_t *>(scalar)
                              : *static_cast<const int32_t *>(scalar);
  return value;
}

static void callWithMemRefs(const AttnEntry &entry,
                            const void *const *arguments, void *results) {
  std::vector<DLTensor> tensors(entry.inputs.size());
  std::vector<AttnValue> inputs;
  for (const AttnType &type : entry.inputs) {
    size_t n = inputs.size();
    requireNonNull(arguments[n], "an argument");
    if (type.kind == AttnValueTensor)
      tensors[n] = readDescriptor(arguments[n], type);
    inputs.push_back(type.kind == AttnValueTensor
                         ? AttnValue{type.kind, {&tensors[n]}}
                         : readScalar(arguments[n], type));
  }
  AttnCall call{};
  call.size = sizeof call;
  call.inputs = inputs.data();
  call.numInputs = inputs.size();

  std::vector<AttnType> types(entry.outputs.size());
  check(attnEntryOutputTypes(&entry, &call, types.data()));
  std::vector<Buffer> buffers;
  std::vector<DLTensor> outputs;
  for (AttnType &type : types) {
    buffers.push_back(allocate(bytesOf(type)));
    outputs.push_back(rowMajorTensor(type, buffers.back().get()));
  }
  call.outputs = outputs.data();
  call.numOutputs = outputs.size();
  check(attnEntryWorkspaceBytes(&entry, &call, &call.workspaceBytes));
  Buffer workspace = allocate(call.workspaceBytes);
  call.workspace = workspace.get();
  check(attnEntryLaunch(&entry, &call));

  auto *words = static_cast<int64_t *>(results);
  for (size_t n = 0; n < outputs.size(); ++n) {
    outputs[n].data = buffers[n].release();
    words = writeDescriptor(words, outputs[n]);
  }
}

AttnError *attnEntryCallWithMemRefs(const AttnEntry *entry,
                                    const void *const *arguments,
                                    void *results) {
  return guard([&] {
    requireNonNull(entry, "entry");
    requireNonNull(static_cast<const void *>(arguments), "arguments");
    requireNonNull(results, "results");
    callWithMemRefs(*entry, arguments, results);
  });
}
